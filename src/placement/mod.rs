//! Joins the map of a machine's PCI cards to its devices and to what was measured.
//!
//! `measured` finds the figures that belong to a card, `bindings` shares the cores out among the
//! GPUs, `gres` describes them for Slurm, and `tree` arranges the cards under their bridges.

pub mod bindings;
pub mod gres;
mod measured;
pub mod tree;

use starpu_machine::bus::Link;
use starpu_machine::inventory::{Card, Machine};
use starpu_machine::topology::map::{Kind, Map, PciCard, PciPath};
use starpu_machine::topology::pci::Form;

pub use measured::{FasterNode, HostRates};

pub struct Placement<'a> {
    pub machine: &'a Machine,
    pub map: &'a Map,
    links: &'a [Link],
    /// One for each of the map's cards, in their order.
    pub entries: Vec<Entry<'a>>,
    /// Why NVLinks may be missing from the map: the rest of a sentence about NVML.
    pub unknown_nvlinks: Option<String>,
}

pub struct Entry<'a> {
    pub pci: &'a PciCard,
    /// Its place among the cards of its kind, by address.
    pub number: usize,
    /// The devices that drivers show for it. A card that is partitioned has several.
    pub devices: Vec<&'a Card>,
    pub nearest_nic: Option<&'a PciCard>,
    pub rates: Option<HostRates>,
    pub faster_node: Option<FasterNode>,
}

impl<'a> Placement<'a> {
    pub fn new(machine: &'a Machine, map: &'a Map, links: &'a [Link]) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        for pci in &map.cards {
            let is_here = |card: &&Card| {
                let view = card.main_view();
                machine.bus_address(view) == Some(&pci.address) && !view.is_through_second_driver()
            };
            let devices: Vec<_> = machine.cards.iter().filter(is_here).collect();
            let measured = devices.first().map(|card| measured::ByNode::of(card, machine, links));
            let entry = Entry {
                pci,
                number: entries.iter().filter(|entry| entry.pci.kind == pci.kind).count(),
                nearest_nic: nearest_nic(pci, map, &entries),
                rates: measured.as_ref().and_then(|by_node| by_node.near(pci)),
                faster_node: measured.and_then(|by_node| by_node.faster_than_near(pci)),
                devices,
            };
            entries.push(entry);
        }
        Self { machine, map, links, entries, unknown_nvlinks: None }
    }

    /// The GPUs and the accelerators.
    pub fn gpus(&self) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.entries.iter().filter(|entry| entry.pci.computes())
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry<'a>> + Clone {
        self.entries.iter().filter(move |entry| entry.pci.kind == kind)
    }

    /// The GPUs that jobs are placed on. A processor's own counts only where there is no other.
    fn gpus_for_jobs(&self) -> impl Iterator<Item = &Entry<'a>> {
        let is_integrated = |entry: &Entry| entry.pci.form == Some(Form::Integrated);
        let has_other = !self.gpus().all(is_integrated);
        self.gpus().filter(move |entry| !(has_other && is_integrated(entry)))
    }

    /// Whether placing a job here involves a choice, as it does not on a laptop or a desktop.
    pub fn is_worth_showing(&self) -> bool {
        let topology = &self.machine.topology;
        let cards = || self.entries.iter().map(|entry| entry.pci);
        let count = |form| cards().filter(|card| card.form == Some(form)).count();
        let networks = || cards().filter_map(|card| card.network.as_ref());
        let is_personal = count(Form::Integrated) > 0 || networks().any(|card| card.is_wireless);
        topology.numa_nodes.len() > 1
            || networks().any(|card| card.has_rdma)
            || count(Form::ComputeCard) + count(Form::GraphicsCard) > 1
            || (count(Form::ComputeCard) > 0 && !is_personal)
    }

    /// The measured rate of copies from one card to another.
    pub fn pair_mb_s(&self, from: &Entry, to: &Entry) -> Option<f64> {
        measured::pair_mb_s(from.devices.first()?, to.devices.first()?, self.links)
    }
}

impl Entry<'_> {
    /// Such as `GPU 3`.
    pub fn label(&self) -> String {
        format!("{} {}", kind_name(self.pci.kind), self.number)
    }

    /// Whether a kernel driver holds it for a virtual machine.
    fn is_reserved(&self, placement: &Placement) -> bool {
        placement
            .machine
            .pci_gpus
            .iter()
            .any(|gpu| gpu.address == self.pci.address && gpu.is_reserved())
    }

    /// A driver knows the name of a card that is newer than the list of PCI IDs.
    pub fn name(&self) -> String {
        match (&self.pci.product, self.devices.first()) {
            (None, Some(device)) => device.name.clone(),
            _ => self.pci.name(),
        }
    }

    /// The list of PCI IDs gives a chip's code name, and then the product's in brackets.
    pub fn short_name(&self) -> String {
        let product = self.pci.product.as_deref().and_then(|name| name.strip_suffix(']'));
        product.and_then(|name| name.rsplit_once('[')).map_or(self.name(), |(_, name)| name.into())
    }
}

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Gpu => "GPU",
        Kind::Accelerator => "ACC",
        Kind::Nic => "NIC",
        Kind::NvSwitch => "NVSwitch",
    }
}

/// A card that is up, is fast and has RDMA is worth a longer way than one for the node's
/// management. GPUs that are equally near several cards take different ones.
fn nearest_nic<'a>(gpu: &PciCard, map: &'a Map, earlier: &[Entry]) -> Option<&'a PciCard> {
    let rank = |nic: &PciCard| {
        let network = nic.network.as_ref()?;
        let is_it = |other: &PciCard| other.address == nic.address;
        let users = earlier.iter().filter(|entry| entry.nearest_nic.is_some_and(is_it)).count();
        let is_unusable = network.is_down || network.port.is_none();
        let is_slow = (network.is_wireless, map.is_for_management(nic), !network.has_rdma);
        Some((is_unusable, is_slow, PciPath::between(gpu, nic), users))
    };
    let ranked = map.cards.iter().filter_map(|nic| Some((rank(nic)?, nic)));
    ranked.filter(|_| gpu.computes()).min_by_key(|&(rank, _)| rank).map(|(_, nic)| nic)
}
