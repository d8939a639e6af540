//! What is known of a host, in the same shape whether it came from a record or from StarPU's files.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::Api;
use starpu_machine::bus::Memory;
use starpu_machine::inventory::Node;
use starpu_machine::topology::pci::{PciAddress, Pcie};

use super::quantity::Values;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Host {
    pub host: String,
    pub path: String,
    /// StarPU's files give neither the CPU's model nor the size of the memory.
    pub cpu_model: Option<String>,
    pub memory_bytes: Option<u64>,
    pub cores: usize,
    /// The date of its latest figures, in seconds since 1970. A host that has only failed has none.
    pub measured_at: Option<u64>,
    /// Its last attempt to calibrate, if that failed. The figures are then older.
    pub failure: Option<FailedAttempt>,
    pub devices: Vec<HostDevice>,
    /// The cards that it once had, and that were missing when it was last looked at.
    pub lost_devices: Vec<String>,
    pub links: Vec<Figure>,
    /// The number that tells one measurement from the next. StarPU's files have none.
    #[serde(skip)]
    pub(super) run: Option<u32>,
    #[serde(skip)]
    pub(super) values: Values,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FailedAttempt {
    /// In seconds since 1970.
    pub ended_at: u64,
    pub problem: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HostDevice {
    pub node: Node,
    pub name: String,
    /// The kind of card, without the versions that some drivers put into `name`.
    pub model: String,
    pub driver_version: Option<String>,
    pub pcie: Option<Pcie>,
    /// It is false for a link that is too slow to have carried the copies.
    #[serde(skip)]
    pub(super) is_link_in_use: bool,
    pub pci_address: Option<PciAddress>,
    pub uuid: Option<String>,
    /// It is left out for a device that shares the host's memory.
    pub memory_bytes: Option<u64>,
    /// The date of its figures, in seconds since 1970, if it is a card with a date of its own.
    pub measured_at: Option<u64>,
    #[serde(skip)]
    pub(super) values: Values,
    #[serde(skip)]
    pub(super) slowest_peer: Option<Node>,
}

/// The bandwidth and the latency of one link.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Figure {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
}

impl Host {
    /// One entry for each card. A card that two APIs reach is two of the `devices`.
    pub(super) fn cards(&self) -> impl Iterator<Item = &HostDevice> {
        self.devices.iter().enumerate().filter_map(|(index, device)| {
            let is_second_view =
                self.devices[..index].iter().any(|earlier| earlier.is_other_view_of(device));
            (!is_second_view).then_some(device)
        })
    }

    /// How many cards of each model it has.
    pub(super) fn device_counts(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for device in self.cards() {
            *counts.entry(device.model.as_str()).or_default() += 1;
        }
        counts
    }

    /// Drops the devices of other APIs, with their links.
    pub(super) fn keep_apis(&mut self, is_wanted: impl Fn(Api) -> bool) {
        let is_kept = |node: Node| node.api().is_none_or(&is_wanted);
        self.devices.retain(|device| is_kept(device.node));
        self.links.retain(|link| is_kept(link.from) && is_kept(link.to));
    }

    pub(super) fn is_from_record(&self) -> bool {
        self.run.is_some()
    }

    pub(super) fn has_figures(&self) -> bool {
        self.measured_at.is_some()
    }
}

impl HostDevice {
    /// Its model, with the address or the memory node that tells it from the host's other cards.
    pub(super) fn label(&self) -> String {
        match &self.pci_address {
            Some(address) => format!("{} at {address}", self.model),
            None => format!("{} as {}", self.model, self.node),
        }
    }

    fn is_other_view_of(&self, other: &Self) -> bool {
        let is_same_card = match (&self.uuid, &other.uuid) {
            (Some(first), Some(second)) => first == second,
            _ => self.pci_address.is_some() && self.pci_address == other.pci_address,
        };
        is_same_card && self.node.api() != other.node.api()
    }
}
