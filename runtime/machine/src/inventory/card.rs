//! A card, which is a piece of hardware, and each API's view of it.

use super::node::Node;
use crate::api::{
    Api, DeviceAddress, DeviceInfo, Exclusion, PlatformInfo, Slot, is_partition_name,
};
use crate::finding::CardName;
use crate::topology::pci::PciAddress;

/// A card's number, which `--device` takes and every report shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CardId(pub(super) usize);

impl CardId {
    #[cfg(test)]
    pub(crate) fn numbered(number: usize) -> Self {
        Self(number)
    }

    /// The card's place in [`super::Machine::cards`].
    pub fn index(self) -> usize {
        self.0
    }
}

impl std::fmt::Display for CardId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

/// What tells a card from every other, whichever API reaches it.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
}

impl Identity {
    pub(super) fn of(info: &DeviceInfo) -> Self {
        Self { uuid: info.uuid.clone(), pci_address: info.pci_address.clone() }
    }

    /// Whether both name the same card. The UUID decides where both have one, because the
    /// partitions of a card share its PCI address.
    pub fn matches(&self, other: &Self) -> bool {
        match (&self.uuid, &other.uuid) {
            (Some(first), Some(second)) => first == second,
            _ => self.pci_address.is_some() && self.pci_address == other.pci_address,
        }
    }
}

/// A GPU, an accelerator or a CPU device: what users call a device.
///
/// It has at most one view for each API. Hardware that a second driver of the same API also reaches
/// is listed again, as a card of its own that is unused.
#[derive(Clone, Debug)]
pub struct Card {
    pub id: CardId,
    pub name: String,
    pub identity: Identity,
    /// The logical index of the NUMA node it is attached to, where the firmware says.
    pub numa_node: Option<usize>,
    /// There is always at least one.
    pub(super) views: Vec<View>,
}

impl Card {
    pub fn views(&self) -> &[View] {
        &self.views
    }

    /// The view that describes the card where a report has room for only one.
    pub fn main_view(&self) -> &View {
        &self.views[0]
    }

    /// The card as `api` sees it, if that API reaches it.
    pub fn view(&self, api: Api) -> Option<&View> {
        self.views.iter().find(|view| view.api == api)
    }

    /// `Device 0 (NAME)`.
    pub fn label(&self) -> String {
        self.main_view().card_label()
    }

    /// Why it is unused, if it is so through every API.
    pub fn exclusion(&self) -> Option<&Exclusion> {
        let is_in_use = self.views.iter().any(View::is_in_use);
        self.main_view().exclusion.as_ref().filter(|_| !is_in_use)
    }

    /// Why StarPU would give it no worker through any API, although it is in use here.
    pub fn exclusion_by_starpu(&self) -> Option<&Exclusion> {
        let reasons: Option<Vec<_>> =
            self.views.iter().map(|view| view.exclusion.as_ref()).collect();
        reasons?.into_iter().rfind(|reason| reason.binds_only_starpu())
    }
}

/// A card as one API sees it. Memory nodes, links, workers and StarPU's rows belong to views.
#[derive(Clone, Debug)]
pub struct View {
    pub card: CardId,
    pub api: Api,
    /// The index of its driver in [`super::Machine::drivers`].
    pub driver: usize,
    pub slot: Slot,
    pub info: DeviceInfo,
    pub platform: PlatformInfo,
    /// Its memory node, if StarPU counts it. StarPU calibrates those, with or without a worker.
    pub node: Option<Node>,
    /// The memory that a worker may use on it.
    pub budget_bytes: u64,
    /// Why it has no worker.
    pub exclusion: Option<Exclusion>,
}

impl View {
    /// `Device 0 (NAME)`.
    pub fn card_label(&self) -> String {
        format!("Device {} ({})", self.card, self.info.full_name())
    }

    /// The card's label, with the API unless that is the one which every vendor has.
    pub fn label(&self) -> String {
        match self.api {
            Api::OpenCl => self.card_label(),
            api => format!("{} through {api}", self.card_label()),
        }
    }

    /// Whether kernels, tasks and checks use it. StarPU may still give it no worker.
    pub fn is_in_use(&self) -> bool {
        self.exclusion.as_ref().is_none_or(Exclusion::binds_only_starpu)
    }

    /// How a finding names its card.
    pub fn card_name(&self) -> CardName {
        let pci_address = self.info.pci_address.clone();
        CardName { index: Some(self.card.index()), name: self.info.name.clone(), pci_address }
    }

    /// How a job names this device to its driver's helper.
    pub fn address(&self) -> DeviceAddress {
        DeviceAddress { api: self.api, slot: self.slot }
    }

    /// Whether it is one of the MIG partitions of an NVIDIA card.
    pub fn is_partition(&self) -> bool {
        is_partition_name(&self.info.name)
    }

    /// Whether both are partitions of one piece of hardware.
    pub fn is_partition_beside(&self, other: &Self) -> bool {
        self.is_partition()
            && other.is_partition()
            && self.card_name().is_same_card(&other.card_name())
    }

    /// Whether it shows an earlier card again, through another driver.
    pub fn is_through_second_driver(&self) -> bool {
        matches!(self.exclusion, Some(Exclusion::SecondDriver { .. }))
    }
}

/// A view that is a memory node, with its card.
#[derive(Clone, Copy, Debug)]
pub struct DeviceNode<'a> {
    pub node: Node,
    pub card: &'a Card,
    pub view: &'a View,
}
