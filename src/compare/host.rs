//! What is known of a host, in the same shape whether it came from a record or from StarPU's files.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::{Api, PeerPath, is_partition_name};
use starpu_machine::bus::Memory;
use starpu_machine::inventory::Node;
use starpu_machine::sampling::{CardBurnIn, CardFacts};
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
    /// The GPUs that were on its bus, and that no driver showed.
    pub cards_out_of_reach: Vec<PciAddress>,
    pub links: Vec<Figure>,
    /// How many of its InfiniBand ports were up. Older records do not say.
    pub ports_up: Option<usize>,
    pub burn_ins: Vec<CardBurnIn>,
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
    /// Whether its figures were taken while another program used it. They are then not compared.
    pub beside_other_work: bool,
    /// What NVML said of it.
    pub card: Option<CardFacts>,
    #[serde(skip)]
    pub(super) values: Values,
}

/// The bandwidth and the latency of one link.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Figure {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
    /// The way that a copy between two devices took, where a record tells.
    #[serde(skip)]
    pub path: Option<PeerPath>,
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

    /// How many pieces of hardware it has, of which the MIG partitions of one count as one.
    pub(super) fn card_count(&self) -> usize {
        let (partitions, whole): (Vec<_>, Vec<_>) =
            self.cards().partition(|card| is_partition_name(&card.name));
        whole.len() + partitions.iter().map(|card| &card.pci_address).collect::<BTreeSet<_>>().len()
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

    pub(super) fn driver_release(&self) -> Option<&str> {
        self.card.as_ref()?.driver_release.as_deref()
    }

    /// The drivers of both, by their full releases if both have those.
    pub(super) fn drivers_with<'a>(&'a self, other: &'a Self) -> [Option<&'a str>; 2] {
        match self.driver_release().zip(other.driver_release()) {
            Some((own, others)) => [Some(own), Some(others)],
            None => [self, other].map(|device| device.driver_version.as_deref()),
        }
    }

    /// Whether it is another piece of hardware than `earlier`, as far as that can be told.
    pub(super) fn has_replaced(&self, earlier: &Self) -> bool {
        let serial = |device: &Self| device.card.as_ref()?.serial.clone();
        let names =
            serial(self).zip(serial(earlier)).or(self.uuid.clone().zip(earlier.uuid.clone()));
        names.is_some_and(|(own, earlier)| own != earlier)
    }

    fn is_other_view_of(&self, other: &Self) -> bool {
        let is_same_card = match (&self.uuid, &other.uuid) {
            (Some(first), Some(second)) => first == second,
            _ => self.pci_address.is_some() && self.pci_address == other.pci_address,
        };
        is_same_card && self.node.api() != other.node.api()
    }
}
