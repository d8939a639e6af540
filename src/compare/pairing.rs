//! Finds for each of a host's cards its counterpart on another host, or at an earlier date.
//!
//! The numbers of the memory nodes are of no use for that, since they shift when a card is lost.

use starpu_machine::api::{Api, stable_name};

use super::host::{Figure, Host, HostDevice};
use super::quantity::{Quantity, Values};

/// A host's cards in the places of a reference's.
pub(super) struct Placed<'a> {
    host: &'a Host,
    reference: &'a Host,
    /// For each device of the reference, the one that stands in its place, if one does.
    pub devices: Vec<Option<&'a HostDevice>>,
    /// The values of each of those that can be compared, with its rates to the other places.
    pub values: Vec<Values>,
}

impl<'a> Placed<'a> {
    pub fn new(reference: &'a Host, host: &'a Host) -> Self {
        let mut placed =
            Self { host, reference, devices: counterparts(reference, host), values: Vec::new() };
        placed.values = (0..placed.devices.len()).map(|place| placed.values_at(place)).collect();
        placed
    }

    fn values_at(&self, place: usize) -> Values {
        let Some(device) = self.devices[place].filter(|device| !device.beside_other_work) else {
            return Values::new();
        };
        let mut values = device.values.clone();
        // Pairs differ by design, so they are compared only if it is sure which is which. StarPU's
        // files have figures for OpenCL's pairs too, but those are derived.
        let is_sure = self.host.devices.len() == self.reference.devices.len()
            || (self.host.is_from_record() && self.reference.is_from_record());
        if is_sure && device.node.api() == Some(Api::Cuda) {
            for wanted in
                self.reference.devices.iter().filter(|wanted| wanted.node.api() == Some(Api::Cuda))
            {
                let quantity = Quantity::ToPeer(wanted.node);
                values.extend(
                    self.peer(place, quantity).map(|peer| (quantity, peer.link.bandwidth_mb_s)),
                );
            }
        }
        values
    }

    /// The other end of a quantity of the card in `place`, if it is a rate between two cards.
    pub fn peer(&self, place: usize, quantity: Quantity) -> Option<Peer<'a>> {
        let Quantity::ToPeer(node) = quantity else { return None };
        let other = self.reference.devices.iter().position(|wanted| wanted.node == node)?;
        let (from, card) = self.devices[place].zip(self.devices[other])?;
        let link =
            self.host.links.iter().find(|link| link.from == from.node && link.to == card.node)?;
        let peers = self
            .devices
            .iter()
            .flatten()
            .filter(|device| device.node.api() == card.node.api())
            .count()
            - 1;
        Some(Peer { card, link, peers })
    }
}

/// The far end of a copy between two of a host's cards.
#[derive(Clone, Copy)]
pub(super) struct Peer<'a> {
    pub card: &'a HostDevice,
    pub link: &'a Figure,
    /// How many others each of the host's cards is compared for.
    pub peers: usize,
}

fn counterparts<'a>(reference: &Host, host: &'a Host) -> Vec<Option<&'a HostDevice>> {
    // StarPU's files do not name their devices, so beside a record any could be any.
    let has_names = reference.is_from_record() && host.is_from_record();
    let is_alike = |wanted: &HostDevice, device: &HostDevice| {
        wanted.node.api() == device.node.api()
            && (!has_names
                || wanted.model == device.model
                || stable_name(&wanted.name) == stable_name(&device.name))
    };
    let mut pairing = Pairing {
        wanted: &reference.devices,
        found: vec![None; reference.devices.len()],
        left: host.devices.iter().collect(),
    };
    pairing.take(|wanted, device| {
        wanted.uuid.is_some() && wanted.uuid == device.uuid && is_alike(wanted, device)
    });
    pairing.take(|wanted, device| {
        wanted.pci_address.is_some()
            && wanted.pci_address == device.pci_address
            && is_alike(wanted, device)
    });
    pairing.take_the_rest(is_alike);
    pairing.found
}

struct Pairing<'a, 'b> {
    wanted: &'b [HostDevice],
    found: Vec<Option<&'a HostDevice>>,
    left: Vec<&'a HostDevice>,
}

impl Pairing<'_, '_> {
    /// Gives each open place the first device that `fits` it.
    fn take(&mut self, fits: impl Fn(&HostDevice, &HostDevice) -> bool) {
        for (wanted, found) in self.wanted.iter().zip(&mut self.found) {
            if found.is_none()
                && let Some(index) = self.left.iter().position(|device| fits(wanted, device))
            {
                *found = Some(self.left.remove(index));
            }
        }
    }

    /// Cards that nothing identifies keep their order if none is missing. Otherwise each takes the
    /// place whose speed is nearest its own, so that a lost card casts no blame on the others.
    fn take_the_rest(&mut self, is_alike: impl Fn(&HostDevice, &HostDevice) -> bool) {
        while !self.left.is_empty() {
            let device = self.left.remove(0);
            let is_open = |&place: &usize| {
                self.found[place].is_none() && is_alike(&self.wanted[place], device)
            };
            let open: Vec<_> = (0..self.wanted.len()).filter(is_open).collect();
            let to_come = self.left.iter().filter(|other| is_alike(device, other)).count();
            // The cards that are still to come need places after this one's.
            let choices = open.iter().take(open.len().saturating_sub(to_come).max(1));
            let distance = |&&place: &&usize| distance(&self.wanted[place], device);
            if let Some(&place) =
                choices.min_by(|first, second| distance(first).total_cmp(&distance(second)))
            {
                self.found[place] = Some(device);
            }
        }
    }
}

fn distance(first: &HostDevice, second: &HostDevice) -> f64 {
    let shared = first
        .values
        .iter()
        .filter_map(|(quantity, value)| Some(value / second.values.get(quantity)?));
    shared.map(|ratio| ratio.ln().abs()).sum()
}
