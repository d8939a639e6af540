//! The machine as it will be used: drivers, devices chosen or left out, and workers.

mod devices;
mod drivers;
mod finding;
mod hints;
mod workers;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;

pub use devices::{Device, Exclusion};
pub use drivers::{Driver, DriverStatus};
pub use finding::{Check, Finding, Fix, Severity};
pub use workers::{Worker, WorkerId, WorkerKind};

use crate::api::opencl::registry::{self, LibraryFolders, Loader, Unregistered};
use crate::api::opencl::{List, Listing};
use crate::helper::Helper;
use crate::progress::Progress;
use crate::settings::{SettingError, Settings};
use crate::threads::side_by_side_with;
use crate::topology::{Sysroot, Topology, pci};

/// A driver that takes longer than this to list its devices is named while it is waited for.
const SLOW: Duration = Duration::from_secs(2);

/// A place where data can live, as StarPU numbers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Node {
    Numa(usize),
    Cuda(usize),
    OpenCl(usize),
}

impl std::fmt::Display for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Numa(index) => write!(formatter, "NUMA {index}"),
            Self::Cuda(index) => write!(formatter, "CUDA {index}"),
            Self::OpenCl(index) => write!(formatter, "OpenCL {index}"),
        }
    }
}

impl Serialize for Node {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Node {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "pattern": "^(NUMA|CUDA|OpenCL) [0-9]+$" })
    }
}

#[derive(Debug)]
pub struct Machine {
    pub topology: Topology,
    /// The OpenCL loader's file, if one is installed.
    pub loader: Option<String>,
    pub drivers: Vec<Driver>,
    pub unregistered: Vec<Unregistered>,
    pub pci_gpus: Vec<pci::Gpu>,
    /// Those that are memory nodes come first, so that device `n` is `OpenCL n`.
    pub devices: Vec<Device>,
    pub workers: Vec<Worker>,
    /// What keeps devices or workers from being used.
    pub hints: Vec<Finding>,
}

/// The helpers that listed the drivers, one for each, ready for more work.
pub struct Helpers(pub Vec<Helper>);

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
        let mut drivers = drivers::from_registrations(&registered, &folders);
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
                        &List { library: Some(registration.library.clone().into()) },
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
        machine.hints.splice(..0, hints::missing_devices(&machine, settings));
        Ok((machine, Helpers(helpers)))
    }

    /// Loads every driver into this process, as any OpenCL program does, unless no device is wanted.
    pub fn in_process(settings: &Settings) -> Result<(Self, Helpers), SettingError> {
        let topology = Topology::load(settings)?;
        if settings.hwloc_input.is_some() || settings.opencl_workers == Some(0) {
            let pci_gpus = topology.described_gpus.clone();
            let machine = Self::assemble(settings, &[], topology, Vec::new(), &[])?;
            return Ok((Self { pci_gpus, ..machine }, Helpers(Vec::new())));
        }
        let mut driver = Driver::new("libOpenCL.so.1".into(), "the loader".into());
        let listing = driver.judge(Ok(crate::api::opencl::listing().clone()), &[]);
        let machine = Self::assemble(settings, &[], topology, vec![driver], &[listing])?;
        Ok((machine, Helpers(vec![Helper::in_process()])))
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
            devices: devices::number(listings, &topology, settings),
            topology,
            drivers,
            unregistered: Vec::new(),
            pci_gpus: Vec::new(),
            workers: Vec::new(),
            hints: Vec::new(),
        };
        let selected = machine.select(selection)?;
        let used = devices::choose(&mut machine.devices, &selected, settings)?;
        machine.workers = workers::place(&machine.topology, &machine.devices, &used, settings)?;
        machine.hints = hints::workers(&machine, settings);
        Ok(machine)
    }

    /// The devices that are memory nodes: StarPU calibrates these, workers or not.
    pub fn device_nodes(&self) -> &[Device] {
        &self.devices[..self.devices.partition_point(|device| device.node.is_some())]
    }

    /// The devices that `--device` names, or else those in use, or else the CPU devices.
    pub fn devices_to_try(&self, patterns: &[String]) -> Result<Vec<&Device>, SettingError> {
        let named = self.select(patterns)?.into_iter().map(|index| &self.devices[index]).collect();
        let with = |exclusion| {
            self.devices.iter().filter(|device| device.exclusion == exclusion).collect()
        };
        Ok([named, with(None), with(Some(Exclusion::CpuIsOptIn))]
            .into_iter()
            .find(|devices: &Vec<_>| !devices.is_empty())
            .unwrap_or_default())
    }

    /// The indexes of the devices that match any of the values of `--device`.
    pub fn select(&self, patterns: &[String]) -> Result<Vec<usize>, SettingError> {
        let name = |device: &Device| {
            if device.is_repeat() {
                String::new()
            } else {
                format!("{}, {}", device.info.name, device.platform)
            }
        };
        select(patterns, &self.devices.iter().map(name).collect::<Vec<_>>()).map_err(|error| {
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
