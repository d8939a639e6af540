//! The results of measuring. These types are stored as they are: see `docs/formats.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curve::Curve;
use super::estimate::Estimate;
use super::plan::Effort;
use crate::api::Memory;
use crate::topology::pci::Pcie;

/// A device shares a link if it keeps less than this share of its upload rate while all upload.
const UNSHARED_RATE_SHARE: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From the host to the device.
    Up,
    /// From the device to the host.
    Down,
}

/// The copies in one direction between one NUMA node and a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    /// The node's OS index, which unlike its logical index is the same inside a cgroup.
    pub numa_node: usize,
    pub direction: Direction,
    pub memory: Memory,
    /// Why the thread or the buffer was not on that node.
    pub unbound: Option<String>,
    pub curve: Curve,
}

impl Transfer {
    pub fn bandwidth_mb_s(&self) -> f64 {
        self.curve.bandwidth_mb_s().median
    }
}

/// The copies from one NUMA node to another, or within one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostCopy {
    /// The OS index of the source's node.
    pub from: usize,
    /// The OS index of the target's node.
    pub to: usize,
    /// Why the thread or a buffer was not where it belonged.
    pub unbound: Option<String>,
    pub curve: Curve,
}

// The rates of a device that are measured at one size only.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extras {
    /// The sum of the rates up and down, when both run at once from pinned memory.
    pub both_ways_mb_s: Estimate,
    /// The two parts of that sum. Older records have only the sum.
    pub both_ways_up_mb_s: Option<Estimate>,
    pub both_ways_down_mb_s: Option<Estimate>,
    pub within_device_mb_s: Estimate,
    /// The rate of mapping a buffer for reading. A mapping that copies nothing has none, and CUDA
    /// has no mapping.
    pub map_mb_s: Option<Estimate>,
}

/// Everything that was measured on one device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub effort: Effort,
    /// In seconds since 1970.
    pub measured_at: u64,
    /// The narrowest PCIe link on the way, under load.
    pub pcie: Option<Pcie>,
    /// The time that a kernel which does nothing takes.
    pub launch_us: Option<Estimate>,
    /// The pinned upload rate while all devices uploaded at once.
    pub together_mb_s: Option<Estimate>,
    /// Whether another program was seen on the card, so that an idle one may be faster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beside_other_work: bool,
    /// What to bear in mind about these figures.
    pub notes: Vec<String>,
    /// The OS indexes of the NUMA nodes that are a GPU's memory. Copies with those may not have
    /// left the card, so they are never taken for the host's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gpu_memory_nodes: Vec<usize>,
    pub extras: Option<Extras>,
    pub transfers: Vec<Transfer>,
}

impl Figures {
    pub(super) fn empty(effort: Effort, measured_at: u64) -> Self {
        Self {
            effort,
            measured_at,
            pcie: None,
            launch_us: None,
            together_mb_s: None,
            beside_other_work: false,
            notes: Vec::new(),
            gpu_memory_nodes: Vec::new(),
            extras: None,
            transfers: Vec::new(),
        }
    }

    /// Takes over the history of the figures that these replace, if both were taken alike. A
    /// thorough run copies larger sizes.
    pub(crate) fn follow(&mut self, old: &Self) {
        let is_alike = (self.effort == Effort::Thorough) == (old.effort == Effort::Thorough);
        if !is_alike || self.beside_other_work || old.beside_other_work {
            return;
        }
        for new in &mut self.transfers {
            if let Some(old) = old.transfer(new.numa_node, new.direction, new.memory) {
                new.curve.follow(&old.curve);
            }
        }
    }

    /// The transfer to or from the NUMA node with this OS index.
    pub fn transfer(
        &self,
        numa_node: usize,
        direction: Direction,
        memory: Memory,
    ) -> Option<&Transfer> {
        self.on_each_node(direction, memory).find(|transfer| transfer.numa_node == numa_node)
    }

    /// The transfer to or from the host's NUMA node that has the highest bandwidth.
    pub fn best(&self, direction: Direction, memory: Memory) -> Option<&Transfer> {
        self.on_host_nodes(direction, memory)
            .max_by(|first, second| first.bandwidth_mb_s().total_cmp(&second.bandwidth_mb_s()))
    }

    pub fn best_mb_s(&self, direction: Direction, memory: Memory) -> Option<f64> {
        self.best(direction, memory).map(Transfer::bandwidth_mb_s)
    }

    pub fn on_host_nodes(
        &self,
        direction: Direction,
        memory: Memory,
    ) -> impl Iterator<Item = &Transfer> {
        self.on_each_node(direction, memory).filter(|transfer| !self.is_with_gpu_memory(transfer))
    }

    pub fn is_with_gpu_memory(&self, transfer: &Transfer) -> bool {
        self.gpu_memory_nodes.contains(&transfer.numa_node)
    }

    fn on_each_node(
        &self,
        direction: Direction,
        memory: Memory,
    ) -> impl Iterator<Item = &Transfer> {
        self.transfers
            .iter()
            .filter(move |transfer| transfer.direction == direction && transfer.memory == memory)
    }

    /// The faster direction's pinned rate, as a share of what the PCIe link carries on paper.
    pub fn pcie_share(&self) -> Option<f64> {
        let up = self.best_mb_s(Direction::Up, Memory::Pinned)?;
        let down = self.best_mb_s(Direction::Down, Memory::Pinned)?;
        Some(up.max(down) / self.pcie?.capacity_mb_s())
    }

    /// Its PCIe link, unless the copies are so fast that they must take another path.
    pub fn pcie_in_use(&self) -> Option<Pcie> {
        let fastest = self.transfers.iter().filter(|transfer| !self.is_with_gpu_memory(transfer));
        let fastest_mb_s = fastest.map(Transfer::bandwidth_mb_s).fold(0.0, f64::max);
        self.pcie.filter(|pcie| pcie.could_carry(fastest_mb_s))
    }

    /// Whether its uploads slowed markedly when all devices uploaded at once, if that was tried.
    pub fn shares_a_link(&self) -> Option<bool> {
        let alone_mb_s = self.best_mb_s(Direction::Up, Memory::Pinned)?;
        Some(self.together_mb_s?.median < UNSHARED_RATE_SHARE * alone_mb_s)
    }
}
