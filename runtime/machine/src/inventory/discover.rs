//! Takes the inventory of a machine, by calling each step in turn.

use super::drivers::{self, Answers, Helpers};
use super::machine::Machine;
use super::{locate, missing, numbering, selection, worker_warnings, workers};
use crate::api::{BACKENDS, Backend, Driver, Listing};
use crate::finding;
use crate::progress::Progress;
use crate::settings::{SettingError, Settings};
use crate::topology::{Sysroot, Topology, pci};

/// What can be known of a machine with no driver.
struct Hardware {
    topology: Topology,
    pci_gpus: Vec<pci::Gpu>,
    is_bus_visible: bool,
}

impl Hardware {
    fn read(settings: &Settings) -> Result<Self, SettingError> {
        let root = Sysroot::new(settings);
        let topology = Topology::load(settings)?;
        Ok(Self { topology, pci_gpus: pci::gpus(&root), is_bus_visible: pci::is_visible(&root) })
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
        let backends: Vec<_> = BACKENDS.iter().collect();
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
            (Hardware::read(settings), unregistered)
        };
        let (answers, (hardware, unregistered)) =
            drivers::ask_in_helpers(registered.concat(), settings, progress, read_the_rest);

        let Answers { drivers, listings, helpers } = answers;
        let mut machine =
            Self::assemble(&backends, hardware?, drivers, listings, selection, settings)?;
        machine.unregistered = unregistered;
        let explanation = missing::explain(&machine, &backends, settings);
        machine.unreached = explanation.unreached;
        machine.findings = explanation.findings;
        machine.findings.extend(worker_warnings::find(&machine, &backends, settings));
        finding::sort(&mut machine.findings);
        Ok((machine, helpers))
    }

    /// Loads the drivers that can run kernels into this process, as any program that uses them
    /// does. None is loaded if the settings allow no device a worker.
    pub fn in_process(settings: &Settings) -> Result<(Self, Helpers), SettingError> {
        let backends: Vec<_> = BACKENDS.iter().filter(|backend| backend.runs_kernels).collect();
        let wants_none =
            |backend: &&Backend| backend.discovery.worker_limits(settings).count == Some(0);
        if settings.hwloc_input.is_some() || backends.iter().all(wants_none) {
            return Self::without_drivers(&backends, settings);
        }
        let hardware = Hardware::read(settings)?;
        let Answers { drivers, listings, helpers } = drivers::ask_in_process(&backends);
        let mut machine = Self::assemble(&backends, hardware, drivers, listings, &[], settings)?;
        machine.findings = worker_warnings::find(&machine, &backends, settings);
        Ok((machine, helpers))
    }

    /// A machine of CPU workers alone. If its topology is another machine's, it still shows the
    /// GPUs that the description lists.
    fn without_drivers(
        backends: &[&Backend],
        settings: &Settings,
    ) -> Result<(Self, Helpers), SettingError> {
        let topology = Topology::load(settings)?;
        let pci_gpus = topology.described_gpus.clone();
        let hardware = Hardware { topology, pci_gpus, is_bus_visible: false };
        let mut machine =
            Self::assemble(backends, hardware, Vec::new(), Vec::new(), &[], settings)?;
        machine.findings = worker_warnings::find(&machine, backends, settings);
        Ok((machine, Helpers { by_driver: Vec::new() }))
    }

    /// Makes cards of the `listings`, of which each driver has one, and gives them workers.
    fn assemble(
        backends: &[&Backend],
        Hardware { topology, pci_gpus, is_bus_visible }: Hardware,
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
        let driven = selection::give_workers(backends, &mut cards, &selected, settings)?;
        let workers = workers::place(&topology, &cards, &driven, settings)?;
        let loader = |backend: &&Backend| Some((backend.api, backend.discovery.loader()?));
        Ok(Self {
            topology,
            loaders: backends.iter().filter_map(loader).collect(),
            drivers,
            unregistered: Vec::new(),
            pci_gpus,
            is_bus_visible,
            unreached: Vec::new(),
            cards,
            workers,
            findings: Vec::new(),
        })
    }
}
