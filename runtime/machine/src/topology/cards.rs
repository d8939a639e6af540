//! The cards on the PCI bus and the links between them, as plain data.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pci::{Form, PciAddress, PciId, Pcie};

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
    /// The numbers that AMD's kernel driver gives it, one for each of its partitions.
    pub kfd_nodes: Vec<usize>,
    pub network: Option<Network>,
}

/// What matters in choosing a network card.
#[derive(Clone, Debug)]
pub struct Network {
    /// The name by which communication libraries select it, such as `mlx5_0:1` or `eth0`.
    pub port: Option<String>,
    /// That port's rate, which only sysfs tells.
    pub port_mb_s: Option<f64>,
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
