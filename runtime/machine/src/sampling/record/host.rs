//! The record of one host, and the ways to look things up in it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, AttemptOutcome};
use super::burn_in::CardBurnIn;
use super::device::{DeviceIdentity, DevicePair, DeviceRecord, Presence};
use super::foreign::ForeignEntries;
use crate::api::Api;
use crate::bus::HostCopy;
use crate::health::Port;
use crate::inventory::{Machine, Node, View};
use crate::topology::Hardware;
use crate::topology::pci::PciAddress;

/// Everything that was measured on a host. Its fields are the keys of the current format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub host: String,
    /// A random number that changes with every measurement, so that a process that waited for the
    /// lock can tell that there was one. It is 0 until the first.
    pub run: u32,
    /// The date of the latest measurement, in seconds since 1970.
    pub measured_at: u64,
    /// The MPI or Slurm launch that made the latest measurement.
    pub(crate) launch: Option<String>,
    /// The rank within that launch.
    pub(crate) rank: Option<usize>,
    /// Whether the latest measurement left some devices as they were.
    #[serde(default)]
    pub(crate) partial: bool,
    /// The OS index of `NUMA 0`, `NUMA 1` and so on.
    pub numa_nodes: Vec<usize>,
    /// The GPUs on the bus that were there to compute, and that no driver showed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cards_out_of_reach: Vec<PciAddress>,
    pub hardware: Hardware,
    pub last_attempt: Option<Attempt>,
    /// Those that were memory nodes come first, in StarPU's order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub device_pairs: Vec<DevicePair>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_copies: Vec<HostCopy>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub burn_ins: Vec<CardBurnIn>,
    #[serde(skip)]
    pub(super) foreign: ForeignEntries,
}

impl Record {
    /// The record of a host on which nothing has been measured.
    pub(crate) fn empty(host: &str, hardware: &Hardware) -> Self {
        Self { host: host.into(), hardware: hardware.clone(), ..Self::default() }
    }

    /// Whether it has no figure, as when it only tells of an attempt that failed.
    pub fn is_unmeasured(&self) -> bool {
        self.run == 0 && self.devices.is_empty()
    }

    /// Whether it was made on this hardware. The size of the memory does not count, because it
    /// shifts with what the kernel reserves.
    pub fn is_for(&self, hardware: &Hardware) -> bool {
        Hardware { memory_bytes: hardware.memory_bytes, ..self.hardware.clone() } == *hardware
    }

    /// The last attempt to calibrate, if it failed.
    pub fn failed_attempt(&self) -> Option<&Attempt> {
        self.last_attempt.as_ref().filter(|attempt| attempt.outcome == AttemptOutcome::Failed)
    }

    /// The entry for one of `machine`'s views.
    pub fn device(&self, view: &View, machine: &Machine) -> Option<&DeviceRecord> {
        let identity = DeviceIdentity::of(view, machine);
        self.devices.iter().find(|device| device.identity() == identity)
    }

    /// The entry for the card of one of `machine`'s views, even if another driver version made it.
    pub fn same_card(&self, view: &View, machine: &Machine) -> Option<&DeviceRecord> {
        let identity = DeviceIdentity::of(view, machine);
        self.devices.iter().find(|device| device.identity().is_same_card(&identity))
    }

    /// The copies from one of `machine`'s views to another.
    pub fn pair(&self, from: &View, to: &View, machine: &Machine) -> Option<&DevicePair> {
        self.pair_between(&DeviceIdentity::of(from, machine), &DeviceIdentity::of(to, machine))
    }

    /// The copies between the cards of two views, even if another driver version made them.
    pub fn same_pair(&self, from: &View, to: &View, machine: &Machine) -> Option<&DevicePair> {
        let [from, to] = [from, to].map(|view| DeviceIdentity::of(view, machine));
        self.device_pairs
            .iter()
            .find(|pair| pair.from.is_same_card(&from) && pair.to.is_same_card(&to))
    }

    pub fn pair_between(&self, from: &DeviceIdentity, to: &DeviceIdentity) -> Option<&DevicePair> {
        self.device_pairs.iter().find(|pair| pair.from == *from && pair.to == *to)
    }

    /// The copies between the NUMA nodes that have these OS indexes.
    pub fn host_copy(&self, from: usize, to: usize) -> Option<&HostCopy> {
        self.host_copies.iter().find(|copy| copy.from == from && copy.to == to)
    }

    /// The devices that are not gone, numbered within each API in the order of their entries.
    pub fn present(&self) -> Vec<(Node, &DeviceRecord)> {
        let mut next_ordinals = BTreeMap::<Api, usize>::new();
        let mut present = Vec::new();
        for device in self.devices.iter().filter(|device| device.presence != Presence::Gone) {
            let ordinal = next_ordinals.entry(device.api).or_default();
            present.push((Node::Device(device.api, *ordinal), device));
            *ordinal += 1;
        }
        present
    }

    /// The devices that are memory nodes of `machine` and have an entry, numbered as it has them.
    pub(super) fn present_on(&self, machine: &Machine) -> Vec<(Node, &DeviceRecord)> {
        let devices = machine.device_nodes().into_iter();
        devices
            .filter_map(|device| Some((device.node, self.device(device.view, machine)?)))
            .collect()
    }

    /// The date of the oldest figure that applies to `machine`, in seconds since 1970.
    pub(crate) fn oldest_date_on(&self, machine: &Machine) -> u64 {
        let devices = self.present_on(machine).into_iter();
        devices.map(|(_, device)| device.figures.measured_at).fold(self.measured_at, u64::min)
    }
}

/// The OS index of each of `machine`'s NUMA nodes, which is how a record names them.
pub fn numa_os_indexes(machine: &Machine) -> Vec<usize> {
    machine.topology.numa_nodes.iter().map(|node| node.os_index).collect()
}
