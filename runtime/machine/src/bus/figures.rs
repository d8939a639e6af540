//! What is known of one device's link. These types are stored: see `docs/formats.md`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curve::{Curve, Estimate};
use super::sweep::Effort;
use crate::api::Memory;
use crate::topology::pci::Pcie;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    /// From the host to the device.
    Up,
    Down,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    /// The OS index, which a cgroup does not renumber.
    pub numa_node: usize,
    pub direction: Direction,
    pub memory: Memory,
    /// Why the thread or the buffer was not on that node.
    pub unbound: Option<String>,
    pub curve: Curve,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extras {
    /// Up and down at once from pinned memory, summed.
    pub both_ways_mb_s: Estimate,
    pub within_device_mb_s: Estimate,
    /// Mapping a buffer for reading. `None` is a zero-copy map, which has no rate.
    pub map_mb_s: Option<Estimate>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub effort: Effort,
    /// Seconds since 1970.
    pub measured_at: u64,
    /// The narrowest link on the way, under load.
    pub pcie: Option<Pcie>,
    pub launch_us: Option<Estimate>,
    /// The pinned upload rate while all devices uploaded at once.
    pub together_mb_s: Option<Estimate>,
    /// What to bear in mind about these figures.
    pub notes: Vec<String>,
    pub extras: Option<Extras>,
    pub transfers: Vec<Transfer>,
}

impl Figures {
    pub fn transfer(
        &self,
        numa_node: usize,
        direction: Direction,
        memory: Memory,
    ) -> Option<&Transfer> {
        self.transfers.iter().find(|own| {
            (own.numa_node, own.direction, own.memory) == (numa_node, direction, memory)
        })
    }

    /// From the NUMA node that does best.
    pub fn best(&self, direction: Direction, memory: Memory) -> Option<&Transfer> {
        let alike =
            self.transfers.iter().filter(|own| (own.direction, own.memory) == (direction, memory));
        alike.max_by(|a, b| {
            a.curve.bandwidth_mb_s().median.total_cmp(&b.curve.bandwidth_mb_s().median)
        })
    }

    /// The faster direction's pinned rate, as a share of what the PCIe link carries on paper.
    pub fn pcie_share(&self) -> Option<f64> {
        let [up, down] =
            [Direction::Up, Direction::Down].map(|way| self.best_mb_s(way, Memory::Pinned));
        Some(up?.max(down?) / self.pcie?.capacity_mb_s())
    }

    /// Whether uploads slowed by more than a fifth when all devices ran at once.
    pub fn shares_a_link(&self) -> Option<bool> {
        Some(self.together_mb_s?.median < 0.8 * self.best_mb_s(Direction::Up, Memory::Pinned)?)
    }

    pub fn best_mb_s(&self, direction: Direction, memory: Memory) -> Option<f64> {
        self.best(direction, memory).map(|transfer| transfer.curve.bandwidth_mb_s().median)
    }
}
