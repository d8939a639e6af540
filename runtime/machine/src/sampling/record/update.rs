//! Merges new measurements into a record, and keeps its entries in step with the machine.

use super::device::{DeviceIdentity, DeviceRecord, Presence};
use super::host::{Record, numa_os_indexes};
use crate::bus::{Figures, HostCopy};
use crate::inventory::{CardId, Machine, Node, View};

/// How much of the host this process can see, which decides what a missing device means.
#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    AllDevices,
    /// A scheduler, a variable or a broken driver may be hiding devices.
    PerhapsNotAll,
}

impl Record {
    /// Replaces a device's figures. Those for NUMA nodes that this process cannot see are kept.
    pub(crate) fn put_device(&mut self, view: &View, machine: &Machine, mut figures: Figures) {
        if let Some(old) = self.device(view, machine) {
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

    /// Replaces the figures between two NUMA nodes.
    pub(crate) fn put_host_copy(&mut self, copy: HostCopy) {
        self.host_copies.retain(|old| old.from != copy.from || old.to != copy.to);
        self.host_copies.push(copy);
    }

    /// Notes which of the devices `machine` has, and puts them and the NUMA nodes in its order.
    /// Returns the names of the devices that have gone since the record was last written.
    pub(crate) fn reconcile(&mut self, machine: &Machine, visibility: Visibility) -> Vec<String> {
        self.remove_superseded(machine, visibility);
        let mut newly_gone = Vec::new();
        for device in &mut self.devices {
            let presence = presence_on(machine, device, visibility);
            if presence == Presence::Gone && device.presence != Presence::Gone {
                newly_gone.push(device.name.clone());
            }
            device.presence = presence;
        }
        self.devices.sort_by_cached_key(|device| Place::of(device, machine));
        self.numa_nodes = numa_os_indexes(machine);
        newly_gone
    }

    /// Removes the devices that others have taken over from, and the pairs that they were part of.
    fn remove_superseded(&mut self, machine: &Machine, visibility: Visibility) {
        let is_superseded = |device: &mut DeviceRecord| {
            device.view_in(machine).is_none()
                && machine
                    .views_through(device.api)
                    .any(|view| supersedes(view, device, visibility))
        };
        for device in self.devices.extract_if(.., is_superseded) {
            let identity = device.identity();
            self.device_pairs.retain(|pair| pair.from != identity && pair.to != identity);
        }
    }
}

/// Whether `view` is the recorded device under a new driver, or a new card in its slot.
fn supersedes(view: &View, old: &DeviceRecord, visibility: Visibility) -> bool {
    let new = &view.info;
    let has_same_address = new.pci_address == old.pci_address;
    let is_same_card = has_same_address && new.name == old.name && new.uuid == old.uuid;
    let has_new_driver = is_same_card && new.driver_version != old.driver_version;
    // The partitions of a card share its address, and so do two drivers' views of it. An address
    // therefore proves nothing while some of those may be hidden.
    let took_its_slot =
        visibility == Visibility::AllDevices && has_same_address && old.pci_address.is_some();
    has_new_driver || took_its_slot
}

fn presence_on(machine: &Machine, device: &DeviceRecord, visibility: Visibility) -> Presence {
    let may_be_hidden =
        visibility == Visibility::PerhapsNotAll && device.presence != Presence::Gone;
    match device.view_in(machine) {
        Some(view) if view.node.is_some() => Presence::Used,
        Some(_) => Presence::Unused,
        None if may_be_hidden => Presence::Unused,
        None => Presence::Gone,
    }
}

/// Where an entry belongs among a record's devices. They are sorted in the order of the variants.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    MemoryNode(Node),
    UncountedCard(CardId),
    NotSeen,
}

impl Place {
    fn of(device: &DeviceRecord, machine: &Machine) -> Self {
        match device.view_in(machine) {
            Some(view) => view.node.map_or(Self::UncountedCard(view.card), Self::MemoryNode),
            None => Self::NotSeen,
        }
    }
}
