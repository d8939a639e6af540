//! The inventory of a machine, and the ways to look things up in it.

use std::collections::BTreeMap;

use super::card::{Card, CardId, DeviceNode, View};
use super::node::Node;
use super::selection;
use super::workers::Worker;
use crate::api::{Api, DeviceKind, Driver, Exclusion, Unregistered};
use crate::finding::Finding;
use crate::settings::SettingError;
use crate::topology::Topology;
use crate::topology::pci::{Gpu, Vendor};

/// What a machine has, and how the settings share it out among workers.
#[derive(Debug)]
pub struct Machine {
    pub topology: Topology,
    pub(super) loaders: BTreeMap<Api, String>,
    pub drivers: Vec<Driver>,
    pub unregistered: Vec<Unregistered>,
    /// The GPUs and accelerators on the PCI bus, whether or not a driver reaches them.
    pub pci_gpus: Vec<Gpu>,
    /// In the order of their numbers.
    pub cards: Vec<Card>,
    pub workers: Vec<Worker>,
    /// What keeps devices or workers from being used.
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

    /// The cards that match any of the values of `--device`.
    pub fn select(&self, patterns: &[String]) -> Result<Vec<CardId>, SettingError> {
        selection::select_cards(patterns, &self.cards, &self.drivers)
    }

    /// The views through `api` of the cards that `--device` names, or else of those in use, or else
    /// of the CPU devices.
    pub fn views_to_try(&self, api: Api, patterns: &[String]) -> Result<Vec<&View>, SettingError> {
        let named = self.select(patterns)?;
        let mut views: Vec<_> = named.iter().filter_map(|&id| self.card(id).view(api)).collect();
        if views.is_empty() {
            views.extend(self.views_through(api).filter(|view| view.exclusion.is_none()));
        }
        if views.is_empty() {
            let is_cpu = |view: &&View| view.exclusion == Some(Exclusion::CpuIsOptIn);
            views.extend(self.views_through(api).filter(is_cpu));
        }
        Ok(views)
    }

    /// The GPUs on the PCI bus that no API reaches.
    pub fn gpus_without_device(&self) -> Vec<&Gpu> {
        self.gpus_not_among(self.cards.iter().map(Card::main_view).collect())
    }

    /// The GPUs on the PCI bus that none of `views` stands for.
    pub(super) fn gpus_not_among(&self, views: Vec<&View>) -> Vec<&Gpu> {
        let is_at = |view: &View, gpu: &Gpu| view.info.pci_address.as_ref() == Some(&gpu.address);
        let mut missing: Vec<_> =
            self.pci_gpus.iter().filter(|gpu| !views.iter().any(|view| is_at(view, gpu))).collect();
        // A GPU device that gives no address on the bus stands for one GPU of its vendor.
        for view in views {
            let is_gpu = matches!(view.info.kind, DeviceKind::Gpu | DeviceKind::Accelerator);
            let is_located = self.pci_gpus.iter().any(|gpu| is_at(view, gpu));
            let vendor = Vendor::from_id(view.info.vendor_id);
            if is_gpu
                && !is_located
                && let Some(index) = missing.iter().position(|gpu| gpu.vendor == vendor)
            {
                missing.remove(index);
            }
        }
        missing
    }
}
