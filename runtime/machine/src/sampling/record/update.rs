//! Merges new measurements into a record, and keeps its entries in step with the machine.

use super::absent::Visibility;
use super::device::{DeviceIdentity, DevicePair, DeviceRecord, Presence};
use super::facts::CardFacts;
use super::host::{Record, numa_os_indexes};
use crate::bus::{Figures, HostCopy, PairFigures};
use crate::health::Snapshot;
use crate::inventory::{CardId, Machine, Node, View, Whereabouts};

impl Record {
    /// Replaces a device's figures. Those for NUMA nodes that this process cannot see are kept.
    pub(crate) fn put_device(&mut self, view: &View, machine: &Machine, mut figures: Figures) {
        if let Some(old) = self.device(view, machine) {
            figures.follow(&old.figures);
            let visible = numa_os_indexes(machine);
            let old_transfers = old.figures.transfers.iter();
            let hidden = old_transfers.filter(|transfer| !visible.contains(&transfer.numa_node));
            figures.transfers.extend(hidden.cloned());
        }
        self.remove_device(view, machine);
        self.devices.push(DeviceRecord::new(view, machine, figures));
    }

    pub(crate) fn remove_device(&mut self, view: &View, machine: &Machine) {
        let identity = DeviceIdentity::of(view, machine);
        self.devices.retain(|device| device.identity() != identity);
    }

    /// Replaces the figures from one device to another, or removes them if there are no new ones.
    pub(crate) fn put_pair(
        &mut self,
        from: &View,
        to: &View,
        machine: &Machine,
        figures: Option<PairFigures>,
        beside_other_work: bool,
    ) {
        let [from, to] = [from, to].map(|view| DeviceIdentity::of(view, machine));
        let old = self.device_pairs.extract_if(.., |old| old.from == from && old.to == to).last();
        let Some(PairFigures { path, mut curve }) = figures else { return };
        if let Some(old) = old.filter(|old| !old.beside_other_work && !beside_other_work) {
            curve.follow(&old.curve);
        }
        self.device_pairs.push(DevicePair { path, beside_other_work, from, to, curve });
    }

    /// Notes what NVML says of each card that is in sight. The other cards keep what they had.
    pub(crate) fn put_facts(&mut self, machine: &Machine, snapshot: &Snapshot) {
        for device in &mut self.devices {
            if let Some(card) =
                device.view_in(machine).and_then(|view| snapshot.card_of(&view.info))
            {
                device.card = Some(CardFacts::new(card, snapshot.release.clone()));
            }
        }
    }

    /// Replaces the figures between two NUMA nodes.
    pub(crate) fn put_host_copy(&mut self, mut copy: HostCopy) {
        for old in self.host_copies.extract_if(.., |old| old.from == copy.from && old.to == copy.to)
        {
            copy.curve.follow(&old.curve);
        }
        self.host_copies.push(copy);
    }

    /// Notes which of the devices `machine` has, and puts them and the NUMA nodes in its order.
    /// Returns the labels of the devices that have gone since the record was last written.
    pub(crate) fn reconcile(&mut self, machine: &Machine, visibility: Visibility) -> Vec<String> {
        self.remove_superseded(machine, visibility);
        self.burn_ins.retain(|card| {
            let has_its_place = |view: &View| {
                card.pci_address.is_some()
                    && view.info.pci_address == card.pci_address
                    && view.info.name == card.name
            };
            machine.views().any(|view| card.is_of(view))
                || visibility != Visibility::AllDevices
                || !machine.views().any(has_its_place)
        });
        let mut newly_gone = Vec::new();
        for device in self.devices.iter_mut().filter(|device| machine.apis.contains(&device.api)) {
            let presence = presence_on(machine, device, visibility);
            if presence == Presence::Gone && device.presence != Presence::Gone {
                newly_gone.push(device.label());
            }
            device.presence = presence;
        }
        self.devices.sort_by_cached_key(|device| SortKey::of(device, machine));
        self.numa_nodes = numa_os_indexes(machine);
        self.cards_out_of_reach = machine.cards_out_of_reach();
        newly_gone
    }

    /// Removes the devices that others have taken over from.
    fn remove_superseded(&mut self, machine: &Machine, visibility: Visibility) {
        let is_superseded = |device: &&DeviceRecord| {
            let supersedes = |view| supersedes(view, device, machine, visibility);
            device.view_in(machine).is_none() && machine.views_through(device.api).any(supersedes)
        };
        let superseded: Vec<_> =
            self.devices.iter().filter(is_superseded).map(DeviceRecord::identity).collect();
        for identity in &superseded {
            self.remove_entry(identity);
        }
    }

    /// Removes a device, with the pairs that it was part of.
    pub(super) fn remove_entry(&mut self, identity: &DeviceIdentity) {
        self.devices.retain(|device| device.identity() != *identity);
        self.device_pairs.retain(|pair| pair.from != *identity && pair.to != *identity);
    }
}

/// Whether `view` is the recorded device under a new driver or in a new slot, or a new card in its
/// slot.
fn supersedes(view: &View, old: &DeviceRecord, machine: &Machine, visibility: Visibility) -> bool {
    let new = &view.info;
    let has_same_address = new.pci_address == old.pci_address && old.pci_address.is_some();
    // NVIDIA's partitions share their card's address, and so do two drivers' views of a card. While
    // some of those may be hidden, only a whole card of the same name is surely a replacement.
    let is_replacement = new.name == old.name && !view.is_partition();
    let took_its_slot =
        has_same_address && (visibility == Visibility::AllDevices || is_replacement);
    took_its_slot || DeviceIdentity::of(view, machine).is_same_card(&old.identity())
}

fn presence_on(machine: &Machine, device: &DeviceRecord, visibility: Visibility) -> Presence {
    let is_back = device.whereabouts(machine) == Whereabouts::Reached;
    match device.view_in(machine) {
        Some(view) if view.node.is_some() => Presence::Used,
        Some(_) => Presence::Unused,
        None if device.is_missing(machine, visibility) => Presence::Gone,
        None if device.presence == Presence::Gone && !is_back => Presence::Gone,
        None => Presence::Unused,
    }
}

/// Where an entry belongs among a record's devices. They are sorted in the order of the variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    MemoryNode(Node),
    UncountedCard(CardId),
    NotSeen,
}

impl SortKey {
    fn of(device: &DeviceRecord, machine: &Machine) -> Self {
        match device.view_in(machine) {
            Some(view) => view.node.map_or(Self::UncountedCard(view.card), Self::MemoryNode),
            None => Self::NotSeen,
        }
    }
}
