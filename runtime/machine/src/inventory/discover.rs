//! Takes the inventory of a machine, by calling each step in turn.

use std::collections::BTreeMap;

use super::card::Card;
use super::drivers::{self, Answers, Helpers};
use super::machine::Machine;
use super::node::Node;
use super::selection::Driven;
use super::{locate, missing, numbering, selection, worker_warnings, workers};
use crate::api::{BACKENDS, Backend, Driver, Listing};
use crate::finding;
use crate::installation::{self, KnownBuild};
use crate::progress::Progress;
use crate::settings::{SettingError, Settings};
use crate::topology::map::Map;
use crate::topology::{Sysroot, Topology, pci};

/// What can be known of a machine with no driver.
struct Hardware {
    topology: Topology,
    map: Map,
    pci_gpus: Vec<pci::Gpu>,
    is_bus_visible: bool,
    starpu: Option<KnownBuild>,
}

impl Hardware {
    fn read(settings: &Settings) -> Result<Self, SettingError> {
        let root = Sysroot::new(settings);
        let topology = Topology::load(settings)?;
        let is_bus_visible = pci::is_visible(&root);
        let map = Map::read(&topology, settings);
        Ok(Self { topology, map, pci_gpus: pci::gpus(&root), is_bus_visible, starpu: None })
    }

    /// A machine of CPU workers alone. If its topology is another machine's, it still has the GPUs
    /// that the description lists.
    fn without_devices(settings: &Settings) -> Result<Self, SettingError> {
        let topology = Topology::load(settings)?;
        let pci_gpus = topology.described_gpus.clone();
        Ok(Self {
            map: topology.described_map.clone(),
            topology,
            pci_gpus,
            is_bus_visible: false,
            starpu: None,
        })
    }
}

impl Machine {
    /// Asks every driver afresh, each in a helper of its own. `selection` holds the values of
    /// `--device`, which leave the cards that they do not match without a worker.
    pub fn discover(
        settings: &Settings,
        selection: &[String],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Self, Helpers), SettingError> {
        Self::discover_for(|| installation::find(settings), settings, selection, progress)
    }

    /// Does what [`Self::discover`] does for a caller that has no use for StarPU's workers, and so
    /// need not know how StarPU was built.
    pub fn discover_devices(
        settings: &Settings,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Self, Helpers), SettingError> {
        Self::discover_for(|| Ok(None), settings, &[], progress)
    }

    /// `find_starpu` runs while the drivers start.
    pub(crate) fn discover_for(
        find_starpu: impl FnOnce() -> Result<Option<KnownBuild>, SettingError>,
        settings: &Settings,
        selection: &[String],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Self, Helpers), SettingError> {
        let backends: Vec<_> =
            BACKENDS.iter().filter(|backend| settings.uses(backend.api)).collect();
        if settings.hwloc_input.is_some() {
            return Self::without_drivers(&backends, settings);
        }
        let registered: Vec<_> =
            backends.iter().map(|backend| backend.discovery.drivers(settings)).collect();

        // A GPU's driver takes tenths of a second to start, so the rest is read in the meantime.
        let read_the_rest = || {
            let mut unregistered = Vec::new();
            for (backend, drivers) in backends.iter().zip(&registered) {
                unregistered.extend(backend.discovery.unregistered(drivers, settings));
            }
            (Hardware::read(settings), find_starpu(), unregistered)
        };
        let (answers, (hardware, starpu, unregistered)) =
            drivers::ask_in_helpers(registered.concat(), settings, progress, read_the_rest);

        let Answers { drivers, listings, helpers } = answers;
        let hardware = Hardware { starpu: starpu?, ..hardware? };
        let mut machine =
            Self::assemble(&backends, hardware, drivers, listings, selection, settings)?;
        machine.unregistered = unregistered;
        let explanation = missing::explain(&machine, &backends, settings);
        machine.unreached = explanation.unreached;
        machine.findings = explanation.findings;
        machine.findings.extend(worker_warnings::find(&machine, &backends, settings));
        finding::sort(&mut machine.findings);
        Ok((machine, helpers))
    }

    /// Loads the drivers into this process, as any program that uses them does. Those of an API
    /// that the settings allow no worker are not loaded.
    pub fn in_process(settings: &Settings) -> Result<(Self, Helpers), SettingError> {
        Self::in_process_for(|| Ok(None), settings)
    }

    /// Does what [`Self::in_process`] does, with the workers of [`Self::discover`] and one more for
    /// each card that only StarPU leaves out.
    pub fn for_tasks(settings: &Settings) -> Result<Self, SettingError> {
        let (mut machine, _) = Self::in_process_for(|| installation::find(settings), settings)?;
        selection::give_remaining_workers(&machine.cards, &mut machine.driven, settings);
        machine.place_workers_near(&BTreeMap::new(), settings)?;
        Ok(machine)
    }

    fn in_process_for(
        find_starpu: impl FnOnce() -> Result<Option<KnownBuild>, SettingError>,
        settings: &Settings,
    ) -> Result<(Self, Helpers), SettingError> {
        let is_wanted = |backend: &&Backend| {
            settings.uses(backend.api) && backend.discovery.worker_limits(settings).count != Some(0)
        };
        let backends: Vec<_> = BACKENDS.iter().filter(is_wanted).collect();
        if settings.hwloc_input.is_some() || backends.is_empty() {
            return Self::without_drivers(&backends, settings);
        }
        let Answers { drivers, listings, helpers } = drivers::ask_in_process(&backends);
        let hardware = if listings.iter().any(|listing| listing.devices().next().is_some()) {
            Hardware { starpu: find_starpu()?, ..Hardware::read(settings)? }
        } else {
            Hardware::without_devices(settings)?
        };
        let mut machine = Self::assemble(&backends, hardware, drivers, listings, &[], settings)?;
        machine.findings = worker_warnings::find(&machine, &backends, settings);
        Ok((machine, helpers))
    }

    /// Places the workers again, now that it is known which NUMA nodes serve each device best.
    pub(crate) fn place_workers_near(
        &mut self,
        preferences: &BTreeMap<Node, Vec<usize>>,
        settings: &Settings,
    ) -> Result<(), SettingError> {
        let preferred_nodes = |device: &Driven| match preferences.get(&device.node) {
            Some(nodes) if !nodes.is_empty() => nodes.clone(),
            _ => nodes_by_firmware(self.card(device.card), &self.topology),
        };
        self.workers = workers::place(&self.topology, &self.driven, preferred_nodes, settings)?;
        Ok(())
    }

    fn without_drivers(
        backends: &[&Backend],
        settings: &Settings,
    ) -> Result<(Self, Helpers), SettingError> {
        let hardware = Hardware::without_devices(settings)?;
        let mut machine =
            Self::assemble(backends, hardware, Vec::new(), Vec::new(), &[], settings)?;
        machine.findings = worker_warnings::find(&machine, backends, settings);
        Ok((machine, Helpers { by_driver: Vec::new() }))
    }

    /// Makes cards of the `listings`, of which each driver has one, and gives them workers.
    fn assemble(
        backends: &[&Backend],
        Hardware { topology, map, pci_gpus, is_bus_visible, starpu }: Hardware,
        drivers: Vec<Driver>,
        mut listings: Vec<Listing>,
        selection: &[String],
        settings: &Settings,
    ) -> Result<Self, SettingError> {
        for listing in &mut listings {
            locate::complete_addresses(listing, &pci_gpus, settings);
        }
        let mut cards = numbering::cards(backends, &drivers, &listings, settings);
        for card in &mut cards {
            card.numa_node = locate::numa_node(card, &pci_gpus, &topology, settings);
        }
        let selected = selection::select_cards(selection, &cards, &drivers)?;
        let driven =
            selection::give_workers(backends, &mut cards, &selected, starpu.as_ref(), settings)?;
        let attached_to =
            |device: &Driven| nodes_by_firmware(&cards[device.card.index()], &topology);
        let workers = workers::place(&topology, &driven, attached_to, settings)?;
        let loader = |backend: &&Backend| Some((backend.api, backend.discovery.loader()?));
        Ok(Self {
            topology,
            map,
            apis: backends.iter().map(|backend| backend.api).collect(),
            starpu,
            loaders: backends.iter().filter_map(loader).collect(),
            drivers,
            unregistered: Vec::new(),
            pci_gpus,
            is_bus_visible,
            unreached: Vec::new(),
            cards,
            driven,
            workers,
            findings: Vec::new(),
        })
    }
}

/// The NUMA node that a card is attached to, if that is known, and then all of them in their order.
fn nodes_by_firmware(card: &Card, topology: &Topology) -> Vec<usize> {
    card.numa_node.into_iter().chain(0..topology.numa_nodes.len()).collect()
}
