//! Where each GPU and network card sits: its CPUs, its memory and the bridges above it.
//!
//! `sysfs` reads this machine's cards and `described` those in hwloc's XML. `names` says what a
//! card is called, `kfd` reads what AMD's driver knows, and `path` says how two cards are joined.

mod described;
mod kfd;
mod names;
mod path;
mod sysfs;

pub(super) use described::describe;
pub use path::{Path, PciPath};

pub use super::cards::{FarEnd, GpuLink, Kind, Map, Network, PciCard};
use super::pci::{PciAddress, PciId, Vendor};
use super::{Sysroot, Topology};
use crate::settings::Settings;

/// The high byte of the class of every network controller.
const NETWORK_BASE_CLASS: u16 = 0x02;
/// Old InfiniBand cards call themselves serial bus controllers.
const OLD_INFINIBAND_CLASS: u16 = 0x0c06;
const WIRELESS_CLASS: u16 = 0x0280;
const GIGABIT_MB_S: f64 = 125.0;

impl Map {
    /// This machine's cards. It loads no driver, so their NVLinks are not known.
    pub(crate) fn read(topology: &Topology, settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        Self::new(sysfs::cards(topology, &root), kfd::xgmi_links(&root))
    }

    fn new(mut cards: Vec<PciCard>, gpu_links: Vec<GpuLink>) -> Self {
        cards.sort_by(|first, second| {
            (first.kind, &first.address).cmp(&(second.kind, &second.address))
        });
        Self { cards, gpu_links }
    }

    /// Whether a network card is too slow to be meant for jobs' data: it has a gigabit at most, or
    /// under half the rate of another. A fabric that is down still counts as that other.
    pub fn is_for_management(&self, nic: &PciCard) -> bool {
        let is_for_jobs = |card: &&PciCard| {
            card.network
                .as_ref()
                .is_some_and(|own| own.has_rdma || (own.port.is_some() && !own.is_down))
        };
        let fastest = self.cards.iter().filter(is_for_jobs).filter_map(PciCard::network_mb_s);
        let fastest_mb_s = fastest.fold(0.0, f64::max);
        nic.network_mb_s().is_some_and(|mb_s| mb_s <= GIGABIT_MB_S || 2.0 * mb_s < fastest_mb_s)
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

    /// What a network card carries on paper: its port's rate or its PCIe link's, whichever is
    /// lower.
    fn network_mb_s(&self) -> Option<f64> {
        self.network.as_ref()?.port_mb_s.into_iter().chain(self.link_mb_s).reduce(f64::min)
    }

    /// Sorts one vendor's GPUs as its driver numbers them. Only AMD's departs from the addresses.
    pub fn place_in_driver(&self) -> (usize, &PciAddress) {
        (self.kfd_nodes.iter().copied().min().unwrap_or(usize::MAX), &self.address)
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
