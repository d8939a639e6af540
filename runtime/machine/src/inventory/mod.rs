//! The machine as it will be used: drivers, devices chosen or left out, and workers.

mod card;
mod devices;
mod hints;
mod node;
mod workers;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub use card::{Card, CardId, DeviceNode, Identity, View};
pub use node::Node;
pub use workers::{Worker, WorkerId, WorkerKind};

use crate::api::Unregistered;
use crate::api::opencl::registry::{self, LibraryFolders, Loader};
use crate::api::{self, Api, Driver, DriverStatus, Exclusion};
use crate::api::{List, Listing};
use crate::finding::Finding;
use crate::helper::Helper;
use crate::progress::Progress;
use crate::settings::{SettingError, Settings};
use crate::threads::side_by_side_with;
use crate::topology::{Sysroot, Topology, pci};

/// A driver that takes longer than this to list its devices is named while it is waited for.
const SLOW: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Machine {
    pub topology: Topology,
    loader: Option<String>,
    pub drivers: Vec<Driver>,
    pub unregistered: Vec<Unregistered>,
    pub pci_gpus: Vec<pci::Gpu>,
    /// In the order of their numbers.
    pub cards: Vec<Card>,
    pub workers: Vec<Worker>,
    /// What keeps devices or workers from being used.
    pub findings: Vec<Finding>,
}

/// The helpers that listed the drivers, one for each, ready for more work.
pub struct Helpers {
    /// In the order of [`Machine::drivers`].
    pub by_driver: Vec<Helper>,
}

impl Helpers {
    /// The helper that has loaded the driver of `view`.
    pub fn of(&mut self, view: &View) -> &mut Helper {
        &mut self.by_driver[view.driver]
    }
}

impl Machine {
    /// Asks every driver afresh, each in a helper of its own. `selection` holds the values of
    /// `--device`, which leave out the devices they do not match.
    pub fn discover(
        settings: &Settings,
        selection: &[String],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<(Self, Helpers), SettingError> {
        if settings.hwloc_input.is_some() {
            return Self::in_process(settings);
        }
        let registered = registry::registered(settings);
        let folders = LibraryFolders::new(settings);
        let mut drivers = api::from_registrations(&registered, &folders);
        // Each sender is dropped when its driver is done.
        let (busy, waits): (Vec<_>, Vec<_>) = drivers
            .iter()
            .map(|driver| {
                let (sender, receiver) = channel::<()>();
                (sender, (driver.short_name().to_owned(), receiver))
            })
            .unzip();
        let slow_at = Instant::now() + SLOW;
        let list =
            |((driver, registration), _busy): ((&mut Driver, &registry::Registration), _)| {
                let mut helper = Helper::child(registry::only(&registration.library));
                let mut listing = Listing::default();
                if driver.status == DriverStatus::Ok {
                    let reply = helper.call(
                        &List {
                            api: Api::OpenCl,
                            library: Some(registration.library.clone().into()),
                        },
                        settings.timeout(),
                    );
                    let output = helper.take_output();
                    listing = driver.judge(reply, &[output.stdout, output.stderr].join(&b'\n'));
                }
                (helper, listing)
            };
        let (listed, (topology, unregistered, gpus)) =
            side_by_side_with(drivers.iter_mut().zip(&registered).zip(busy), list, || {
                let found = (
                    Topology::load(settings),
                    folders.unregistered(&registered),
                    pci::gpus(&Sysroot::new(settings)),
                );
                for (name, done) in waits {
                    if done.recv_timeout(slow_at.saturating_duration_since(Instant::now()))
                        == Err(RecvTimeoutError::Timeout)
                    {
                        progress(Progress::SlowDriver { name, patience: settings.timeout() });
                    }
                }
                found
            });
        let (helpers, listings): (Vec<_>, Vec<_>) = listed.into_iter().unzip();
        let mut machine = Self::assemble(settings, selection, topology?, drivers, &listings)?;
        (machine.unregistered, machine.pci_gpus) = (unregistered, gpus);
        machine.findings.splice(..0, hints::missing_devices(&machine, settings));
        Ok((machine, Helpers { by_driver: helpers }))
    }

    /// Loads every driver into this process, as any OpenCL program does, unless no device is wanted.
    pub fn in_process(settings: &Settings) -> Result<(Self, Helpers), SettingError> {
        let topology = Topology::load(settings)?;
        if settings.hwloc_input.is_some() || settings.opencl_workers == Some(0) {
            let pci_gpus = topology.described_gpus.clone();
            let machine = Self::assemble(settings, &[], topology, Vec::new(), &[])?;
            return Ok((Self { pci_gpus, ..machine }, Helpers { by_driver: Vec::new() }));
        }
        let mut driver = Driver::new("libOpenCL.so.1".into(), "the loader".into());
        let listing = driver.judge(Ok(api::opencl::list(None)), &[]);
        let machine = Self::assemble(settings, &[], topology, vec![driver], &[listing])?;
        Ok((machine, Helpers { by_driver: vec![Helper::in_process()] }))
    }

    fn assemble(
        settings: &Settings,
        selection: &[String],
        topology: Topology,
        drivers: Vec<Driver>,
        listings: &[Listing],
    ) -> Result<Self, SettingError> {
        let mut machine = Self {
            loader: Loader::find().map(|loader| loader.path.clone()),
            cards: devices::number(listings, &topology, settings),
            topology,
            drivers,
            unregistered: Vec::new(),
            pci_gpus: Vec::new(),
            workers: Vec::new(),
            findings: Vec::new(),
        };
        let selected = machine.select(selection)?;
        let used = devices::choose(&mut machine.cards, &selected, settings)?;
        machine.workers = workers::place(&machine.topology, &machine.cards, &used, settings)?;
        machine.findings = hints::workers(&machine, settings);
        Ok(machine)
    }

    /// The file of the library through which programs reach the drivers of `api`, if it is installed.
    pub fn loader(&self, api: Api) -> Option<&str> {
        self.loader.as_deref().filter(|_| api == Api::OpenCl)
    }

    pub fn card(&self, id: CardId) -> &Card {
        &self.cards[id.index()]
    }

    /// Every view of every card, in the order of the cards.
    pub fn views(&self) -> impl Iterator<Item = &View> {
        self.cards.iter().flat_map(Card::views)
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

    /// The views through `api` of the cards that `--device` names, or else of those in use, or else
    /// of the CPU devices.
    pub fn views_to_try(&self, api: Api, patterns: &[String]) -> Result<Vec<&View>, SettingError> {
        let named =
            self.select(patterns)?.into_iter().filter_map(|id| self.card(id).view(api)).collect();
        let with = |exclusion| {
            self.views().filter(|view| view.api == api && view.exclusion == exclusion).collect()
        };
        Ok([named, with(None), with(Some(Exclusion::CpuIsOptIn))]
            .into_iter()
            .find(|views: &Vec<_>| !views.is_empty())
            .unwrap_or_default())
    }

    /// The cards that match any of the values of `--device`.
    pub fn select(&self, patterns: &[String]) -> Result<Vec<CardId>, SettingError> {
        let name = |view: &View| {
            if view.is_through_second_driver() {
                String::new()
            } else {
                format!("{}, {}", view.info.name, view.platform.name)
            }
        };
        select(patterns, &self.cards.iter().map(Card::main_view).map(name).collect::<Vec<_>>())
            .map(|places| places.into_iter().map(CardId).collect())
            .map_err(|error| {
                // The device that was meant may be a broken driver's.
                let faults = self.drivers.iter().filter_map(Driver::complaint);
                faults.fold(error, |error, fault| error.and(&fault))
            })
    }
}

/// The places of the `names` that match any of `patterns`: an index, or part of a name.
pub fn select(patterns: &[String], names: &[String]) -> Result<Vec<usize>, SettingError> {
    let mut selected = std::collections::BTreeSet::new();
    for pattern in patterns {
        let lower = pattern.to_lowercase();
        // "100" is part of a name on a machine with fewer devices.
        let index = lower
            .trim_start_matches("opencl")
            .trim()
            .parse()
            .ok()
            .filter(|&index: &usize| index < names.len().max(16));
        let matches = |&place: &usize| {
            index.map_or_else(
                || names[place].to_lowercase().contains(&lower),
                |index| index == place,
            )
        };
        let found: Vec<_> = (0..names.len()).filter(matches).collect();
        if found.is_empty() {
            let known: Vec<_> = names
                .iter()
                .enumerate()
                .take(16)
                .map(|(place, name)| format!("{place} ({name})"))
                .collect();
            let known = if known.is_empty() {
                "none; `starpu machine-display` says why".into()
            } else {
                known.join(", ")
            };
            return Err(SettingError::new(
                "--device",
                format!("no device matches {pattern:?}. Devices here: {known}"),
            ));
        }
        selected.extend(found);
    }
    Ok(selected.into_iter().collect())
}
