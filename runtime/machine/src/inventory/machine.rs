//! The inventory of a machine, and the ways to look things up in it.

use std::collections::BTreeMap;

use super::card::{Card, CardId, DeviceNode, View};
use super::node::Node;
use super::unreached::{Standing, Unreached};
use super::workers::Worker;
use super::{locate, selection};
use crate::api::{Api, Driver, Exclusion, Unregistered};
use crate::finding::Finding;
use crate::installation::KnownBuild;
use crate::settings::SettingError;
use crate::topology::Topology;
use crate::topology::map::Map;
use crate::topology::pci::{Gpu, PciAddress, Vendor};

/// What a machine has, and how the settings share it out among workers.
#[derive(Debug)]
pub struct Machine {
    pub topology: Topology,
    /// Where the cards sit. It has no NVLinks unless it comes from XML.
    pub map: Map,
    /// The APIs through which devices were looked for.
    pub apis: Vec<Api>,
    /// The StarPU that the settings name, or that is installed.
    pub starpu: Option<KnownBuild>,
    pub(super) loaders: BTreeMap<Api, String>,
    pub drivers: Vec<Driver>,
    pub unregistered: Vec<Unregistered>,
    /// The GPUs and accelerators on the PCI bus, whether or not a driver reaches them.
    pub pci_gpus: Vec<Gpu>,
    pub(super) is_bus_visible: bool,
    pub unreached: Vec<Unreached>,
    /// In the order of their numbers.
    pub cards: Vec<Card>,
    pub(super) driven: Vec<selection::Driven>,
    pub workers: Vec<Worker>,
    /// What keeps devices or workers from being used, the worst first.
    pub findings: Vec<Finding>,
}

impl Machine {
    /// The file of the library through which programs reach an API's drivers, if it is installed.
    pub fn loader(&self, api: Api) -> Option<&str> {
        self.loaders.get(&api).map(String::as_str)
    }

    pub fn card(&self, id: CardId) -> &Card {
        &self.cards[id.index()]
    }

    /// Every view of every card, in the order of the cards.
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.cards.iter().flat_map(Card::views)
    }

    /// The views through one API, in the order of the cards.
    pub fn views_through(&self, api: Api) -> impl Iterator<Item = &View> {
        self.cards.iter().filter_map(move |card| card.view(api))
    }

    /// The views that are memory nodes, in StarPU's order.
    pub fn device_nodes(&self) -> Vec<DeviceNode<'_>> {
        let mut nodes: Vec<_> = self.views().filter_map(|view| self.node_of(view)).collect();
        nodes.sort_by_key(|device| device.node);
        nodes
    }

    /// The card and the view whose memory `node` is, if this machine has such a device.
    pub fn device_node(&self, node: Node) -> Option<DeviceNode<'_>> {
        self.node_of(self.views().find(|view| view.node == Some(node))?)
    }

    /// The device that `worker` drives, or `None` for a CPU worker.
    pub fn driven_by(&self, worker: &Worker) -> Option<DeviceNode<'_>> {
        self.device_node(worker.node?)
    }

    fn node_of<'a>(&'a self, view: &'a View) -> Option<DeviceNode<'a>> {
        Some(DeviceNode { node: view.node?, card: self.card(view.card), view })
    }

    /// Whether the StarPU that is meant here has a memory node for this device.
    pub fn starpu_knows(&self, device: &DeviceNode) -> bool {
        let (api, ordinal) = (device.view.api, device.node.ordinal());
        let reason = |starpu| selection::left_out_of_build(starpu, device.card, api, ordinal);
        self.starpu.as_ref().and_then(reason).is_none()
    }

    /// The cards that match any of the values of `--device`.
    pub fn select(&self, patterns: &[String]) -> Result<Vec<CardId>, SettingError> {
        selection::select_cards(patterns, &self.cards, &self.drivers)
    }

    /// The views of the cards that `--device` names, or else those in use, or else those of the CPU
    /// devices.
    pub fn views_to_try(&self, patterns: &[String]) -> Result<Vec<&View>, SettingError> {
        let named = self.select(patterns)?;
        let mut views: Vec<_> = named.iter().flat_map(|&id| self.card(id).views()).collect();
        if views.is_empty() {
            views.extend(self.views().filter(|view| view.is_in_use()));
        }
        if views.is_empty() {
            let is_cpu = |view: &&View| view.exclusion == Some(Exclusion::CpuIsOptIn);
            views.extend(self.views().filter(is_cpu));
        }
        Ok(views)
    }

    /// Whether a driver of this API could not list its devices.
    pub fn has_broken_driver_of(&self, api: Api) -> bool {
        self.drivers.iter().any(|driver| driver.api == api && driver.status.is_broken())
    }

    /// Whether some driver could not list its devices, so that their number is unknown.
    pub fn has_broken_driver(&self) -> bool {
        self.drivers.iter().any(|driver| driver.status.is_broken())
    }

    /// Whether the node has GPUs that this process was not granted.
    pub fn is_partly_withheld(&self) -> bool {
        self.unreached.iter().any(|gpu| gpu.standing == Standing::Withheld)
    }

    /// The GPUs on the bus that are there to compute, and that no API reaches because of a fault.
    pub fn cards_out_of_reach(&self) -> Vec<PciAddress> {
        let is_out_of_reach = |address: &&PciAddress| {
            let is_faulty =
                |gpu: &Unreached| gpu.address == **address && gpu.standing == Standing::Faulty;
            self.unreached.iter().any(is_faulty)
                && self.views().all(|view| self.bus_address(view) != Some(address))
        };
        self.pci_gpus.iter().map(|gpu| &gpu.address).filter(is_out_of_reach).cloned().collect()
    }

    /// Whether the card at this address is one that this process was not granted.
    pub fn withholds(&self, address: &PciAddress) -> bool {
        let is_withheld =
            |api| self.whereabouts(address, api) == Whereabouts::Unreached(Standing::Withheld);
        Api::ALL.into_iter().any(is_withheld)
    }

    /// The GPU on the PCI bus that a view shows, or shows a partition of.
    pub fn gpu_of(&self, view: &View) -> Option<&Gpu> {
        locate::gpu_at(view.info.pci_address.as_ref()?, &self.pci_gpus)
    }

    /// The address under which the bus knows a view's card, or else the one that its driver gives.
    pub fn bus_address<'a>(&'a self, view: &'a View) -> Option<&'a PciAddress> {
        self.gpu_of(view).map(|gpu| &gpu.address).or(view.info.pci_address.as_ref())
    }

    /// The GPUs on the PCI bus that no view through `api` stands for.
    pub(super) fn gpus_not_reached_by(&self, api: Api) -> Vec<&Gpu> {
        let views = || self.views_through(api).filter(|view| view.info.kind.is_card());
        let located: Vec<_> =
            views().filter_map(|view| Some(&self.gpu_of(view)?.address)).collect();
        let mut missing: Vec<_> =
            self.pci_gpus.iter().filter(|gpu| !located.contains(&&gpu.address)).collect();
        // A device that is not found on the bus stands for one GPU of its vendor, and so do all the
        // partitions of one card together.
        let mut counted = Vec::new();
        for view in views().filter(|view| self.gpu_of(view).is_none()) {
            let card = view.info.pci_address.as_ref().map(|address| address.with_function(0));
            let vendor = Vendor::from_id(view.info.vendor_id);
            let of_vendor = (0..missing.len()).filter(|&index| missing[index].vendor == vendor);
            let likeliest = of_vendor.min_by_key(|&index| {
                (missing[index].kernel_driver.is_none(), missing[index].is_reserved())
            });
            if let Some(index) = likeliest.filter(|_| card.is_none() || !counted.contains(&card)) {
                missing.remove(index);
                counted.push(card);
            }
        }
        missing
    }

    /// A GPU that is missing from an API, with those that may be the missing one in its place,
    /// because the API's devices do not say where they are.
    pub(super) fn indistinguishable_from<'a>(&'a self, gpu: &'a Gpu, api: Api) -> Vec<&'a Gpu> {
        let missing = self.gpus_not_reached_by(api);
        let is_guessed = |other: &Gpu| {
            let mut located = self
                .views_through(api)
                .filter_map(|view| self.gpu_of(view))
                .chain(missing.iter().copied());
            other.id == gpu.id && located.all(|located| located.address != other.address)
        };
        self.pci_gpus
            .iter()
            .filter(|other| other.address == gpu.address || is_guessed(other))
            .collect()
    }

    /// What has become, for one API, of a card that once had this address.
    pub fn whereabouts(&self, address: &PciAddress, api: Api) -> Whereabouts {
        let Some(gpu) = locate::gpu_at(address, &self.pci_gpus) else {
            // A sandbox may show no bus, or another one than the drivers speak of.
            let is_elsewhere =
                |view: &View| view.info.pci_address.is_some() && self.gpu_of(view).is_none();
            let is_bus_known = self.is_bus_visible && !self.views().any(is_elsewhere);
            return if is_bus_known { Whereabouts::OffTheBus } else { Whereabouts::Unknown };
        };
        let is_it =
            |unreached: &&Unreached| unreached.address == gpu.address && unreached.api == api;
        match self.unreached.iter().find(is_it) {
            Some(unreached) => Whereabouts::Unreached(unreached.standing),
            None => Whereabouts::Reached,
        }
    }
}

/// What [`Machine::whereabouts`] found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Whereabouts {
    /// A driver shows a card there, which may be another one.
    Reached,
    Unreached(Standing),
    OffTheBus,
    Unknown,
}
