//! Where each GPU and network card sits: its CPUs, its memory and the bridges above it.
//!
//! `sysfs` reads this machine's cards and `described` those in hwloc's XML. `names` says what a
//! card is called, `xgmi` reads AMD's links between GPUs, and `path` says how two cards are joined.

mod described;
mod names;
mod path;
mod sysfs;
mod xgmi;

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use described::describe;
pub use path::{Path, PciPath};

use super::pci::{Form, PciAddress, PciId, Pcie, Vendor};
use super::{Origin, Sysroot, Topology};
use crate::settings::Settings;

/// The high byte of the class of every network controller.
const NETWORK_BASE_CLASS: u16 = 0x02;
/// Old InfiniBand cards call themselves serial bus controllers.
const OLD_INFINIBAND_CLASS: u16 = 0x0c06;
const WIRELESS_CLASS: u16 = 0x0280;

#[derive(Clone, Debug, Default)]
pub struct Map {
    /// In the order of their kinds, and then of their addresses.
    pub cards: Vec<PciCard>,
    pub gpu_links: Vec<GpuLink>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Gpu,
    Accelerator,
    Nic,
    NvSwitch,
}

/// One function of a card on the PCI bus. Its numbers are the operating system's.
#[derive(Clone, Debug)]
pub struct PciCard {
    pub address: PciAddress,
    pub kind: Kind,
    pub id: PciId,
    /// Its maker and model, if the list of PCI IDs or the XML knows them.
    pub product: Option<String>,
    /// Such as `nvidia0`, or `mlx5_0` and `ib0`.
    pub system_names: Vec<String>,
    pub cpus: Vec<usize>,
    /// Every NUMA node that is local to those CPUs, other GPUs' memory included.
    pub numa_nodes: Vec<usize>,
    /// The NUMA node that is its own memory, where hwloc tells it.
    pub own_memory_node: Option<usize>,
    /// A name that the cards under one host bridge share.
    pub host_bridge: String,
    /// The bridges above it from the root port down, without those within the card.
    pub bridges: Vec<PciAddress>,
    /// The narrowest hop to the host, with its lanes as they are now and its best generation.
    pub pcie: Option<Pcie>,
    /// What that link carries one way, on paper.
    pub link_mb_s: Option<f64>,
    pub virtual_functions: usize,
    /// Only a GPU or an accelerator has one.
    pub form: Option<Form>,
    /// The file in `/dev` that a program opens to use this GPU, if the system tells it.
    pub device_file: Option<PathBuf>,
    /// Whether that file is absent or closed to this process, so that drivers skip the GPU.
    pub is_shut_off: bool,
    pub network: Option<Network>,
}

/// What matters in choosing a network card.
#[derive(Clone, Debug)]
pub struct Network {
    /// The name by which communication libraries select it, such as `mlx5_0:1` or `eth0`.
    pub port: Option<String>,
    pub has_rdma: bool,
    pub is_wireless: bool,
    pub is_down: bool,
}

/// The connections from one GPU that bypass PCIe, and lead to the same place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuLink {
    pub from: PciAddress,
    pub to: FarEnd,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FarEnd {
    /// This many NVLinks lead to that GPU.
    NvLinks(PciAddress, usize),
    /// This many NVLinks lead to switches.
    NvSwitch(usize),
    Xgmi(PciAddress),
}

impl Map {
    /// It loads no driver, so NVLinks are known only from XML. Those of this machine can be added.
    pub fn read(topology: &Topology, settings: &Settings) -> Self {
        let mut map = if topology.origin == Origin::OtherMachine {
            topology.described_map.clone()
        } else {
            let root = Sysroot::new(settings);
            Self { cards: sysfs::cards(topology, &root), gpu_links: xgmi::links(&root) }
        };
        map.cards.sort_by(|first, second| {
            (first.kind, &first.address).cmp(&(second.kind, &second.address))
        });
        map
    }
}

impl PciCard {
    pub fn computes(&self) -> bool {
        matches!(self.kind, Kind::Gpu | Kind::Accelerator)
    }

    /// Only NVIDIA's driver makes NUMA nodes of a GPU's memory, and XML may have lost the IDs.
    pub fn vendor(&self) -> Vendor {
        if self.own_memory_node.is_some() { Vendor::Nvidia } else { self.id.vendor() }
    }

    /// The product's name, or else its IDs.
    pub fn name(&self) -> String {
        self.product.clone().unwrap_or_else(|| names::by_ids(self.id))
    }

    /// The PCIe switches above it, from the top. Each shows as two bridges, and is known by the
    /// upper one.
    pub fn switches(&self) -> impl Iterator<Item = &PciAddress> {
        self.bridges.iter().skip(1).step_by(2)
    }

    /// The NUMA nodes near it that a program's data can be put on.
    pub fn host_nodes(&self, topology: &Topology) -> Vec<usize> {
        let is_in_a_gpu = |os_index| {
            topology.numa_nodes.iter().any(|node| node.os_index == os_index && node.is_gpu_memory)
        };
        self.numa_nodes.iter().copied().filter(|&node| !is_in_a_gpu(node)).collect()
    }
}

fn is_network(class: u16) -> bool {
    class >> 8 == NETWORK_BASE_CLASS || class == OLD_INFINIBAND_CLASS
}

/// An accelerator of a maker of GPUs is a GPU without a display, as AMD's Instinct cards are.
fn kind_of_computing_card(id: PciId) -> Kind {
    if id.vendor() == Vendor::Other { Kind::Accelerator } else { Kind::Gpu }
}
