//! Decides what has to be measured, has one process of the host measure it, and stores the result.

use schemars::JsonSchema;
use serde::Serialize;

use super::lock::HostLock;
use super::on_disk::{OnDisk, lacking};
use super::{Location, Record, StarpuVersion};
use crate::bus::{self, Effort, Failure, Link, Work};
use crate::inventory::Machine;
use crate::progress::Progress;
use crate::settings::{SettingError, Settings};

/// Ranks of one launch that start this long after its measurement still take that result.
const LAUNCH_WINDOW_S: u64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    ReadOnly,
    /// Measures what is missing, unless `STARPU_BUS_CALIBRATE` asks for everything.
    IfNeeded,
    Always,
}

pub struct Request {
    pub mode: Mode,
    pub effort: Effort,
    /// The values of `--device`.
    pub devices: Vec<String>,
    pub version: Option<StarpuVersion>,
    /// Whether to replace files that hold figures which cannot be measured here.
    pub overwrite: bool,
}

/// What became of the stored files.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Stored {
    Untouched,
    All,
    /// StarPU's files were left alone, for the reason in the notes.
    RecordOnly,
    /// Nothing could be written, for the reason in the notes.
    Failed,
}

pub struct Calibration {
    pub location: Location,
    /// `None` where the links come from StarPU's own files, or there are none.
    pub record: Option<Record>,
    pub links: Vec<Link>,
    /// Of the oldest figure, in seconds since 1970.
    pub measured_at: Option<u64>,
    /// Whether this process measured anything.
    pub measured: bool,
    /// Whether StarPU would use more than one NUMA node (`STARPU_USE_NUMA`).
    pub shows_every_numa_node: bool,
    pub stored: Stored,
    pub failures: Vec<Failure>,
    pub notes: Vec<String>,
}

/// Discovers the machine and brings its calibration up to what `request` asks.
pub fn calibrate(
    settings: &Settings,
    request: &Request,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Machine, Calibration), SettingError> {
    let location = Location::find(settings);
    let mut result = Calibration {
        location: location.clone(),
        record: None,
        links: Vec::new(),
        measured_at: None,
        measured: false,
        shows_every_numa_node: settings.use_numa,
        stored: Stored::Untouched,
        failures: Vec::new(),
        notes: Vec::new(),
    };
    if settings.hwloc_input.is_some() {
        if request.mode == Mode::Always {
            return Err(SettingError::new(
                "STARPU_HWLOC_INPUT",
                "another machine cannot be measured from here; unset it",
            ));
        }
        return Ok((Machine::discover(settings, &[], progress)?.0, result));
    }

    // The lock comes before the drivers start, so that waiting ranks disturb nobody.
    let mut forced = request.mode == Mode::Always
        || (request.mode == Mode::IfNeeded && settings.force_calibration);
    let mut lock = None;
    let mut least = Effort::Quick;
    if forced {
        let peek = || Record::load(&location.file("toml")).ok().flatten();
        let before = peek().map(|record| record.run);
        lock = Some(HostLock::acquire(&location, &mut || progress(Progress::Waiting)));
        let launch = settings.environment.launch();
        let same_launch = |record: &Record| {
            launch.is_some()
                && record.launch == launch
                && record.rank != settings.environment.rank()
                && bus::seconds_since_1970().abs_diff(record.measured_at) < LAUNCH_WINDOW_S
        };
        if request.devices.is_empty()
            && peek().is_some_and(|record| {
                !record.partial && (Some(record.run) != before || same_launch(&record))
            })
        {
            result.notes.push(
                "Another process has just calibrated this host; these are its figures.".into(),
            );
            (forced, lock, least) = (false, None, request.effort);
        }
    }
    let (machine, mut helpers) = Machine::discover(settings, &request.devices, progress)?;
    let selected = machine.select(&request.devices)?;
    if let Some(device) = selected
        .first()
        .map(|&card| machine.card(card).main_view())
        .filter(|device| device.node.is_none())
    {
        let reason = device.exclusion.as_ref().map(ToString::to_string).unwrap_or_default();
        return Err(SettingError::new(
            "--device",
            format!("{} is not in use: {reason}", device.info.name),
        ));
    }

    let mut state = OnDisk::read(&location, &machine, settings, request);
    if !forced && (request.mode == Mode::ReadOnly || state.suffices(&machine, least)) {
        result.notes.append(&mut state.problems);
        state.report(&machine, &mut result);
        return Ok((machine, result));
    }
    let lock = lock.unwrap_or_else(|| {
        let lock = HostLock::acquire(&location, &mut || progress(Progress::Waiting));
        state = OnDisk::read(&location, &machine, settings, request);
        lock
    });
    result.notes.append(&mut state.problems);
    if let Err(error) = &lock
        && error.kind() == std::io::ErrorKind::TimedOut
    {
        // Measuring beside the holder would spoil both results.
        result
            .notes
            .push(format!("Nothing was measured: {}: {error}.", location.file("lock").display()));
        result.stored = Stored::Failed;
        state.report(&machine, &mut result);
        return Ok((machine, result));
    }

    let mut record = state
        .record
        .take()
        .unwrap_or_else(|| Record::empty(&location.host, &machine.topology.hardware));
    let mut work = lacking(&record, &machine, least);
    work.effort = request.effort;
    if forced && selected.is_empty() {
        work = Work {
            effort: request.effort,
            ..lacking(&Record::empty("", &record.hardware), &machine, request.effort)
        };
    } else if forced {
        work.devices = machine
            .device_nodes()
            .iter()
            .filter(|device| {
                selected.contains(&device.card.id) || work.devices.contains(&device.node)
            })
            .map(|device| device.node)
            .collect();
    }
    if !work.devices.is_empty() || !work.host_copies.is_empty() || record.run == 0 || forced {
        let mut results = bus::measure(&machine, &mut helpers, &work, settings, progress);
        for device in work.devices.iter().filter_map(|&node| machine.device_node(node)) {
            match results.devices.remove(&device.node) {
                Some(figures) => record.put(device.view, &machine, figures),
                // A device that failed is not shown with its old figures.
                None => record.forget(device.view, &machine),
            }
        }
        record.host_copies.retain(|old| {
            results.host_copies.iter().all(|new| (new.from, new.to) != (old.from, old.to))
        });
        record.host_copies.extend(results.host_copies);
        (record.run, record.measured_at, record.launch) =
            (fastrand::u32(1..), bus::seconds_since_1970(), settings.environment.launch());
        (record.rank, record.partial) =
            (settings.environment.rank(), work.devices.len() < machine.device_nodes().len());
        record.hardware = machine.topology.hardware.clone();
        (result.measured, result.failures) = (true, results.failures);
        result.notes.extend(
            results
                .busy
                .filter(|_| work.devices.is_empty() && work.host_copies.len() > 1)
                .map(|busy| format!("While measuring, {busy}.")),
        );
    }
    drop(helpers);
    let broken: Vec<_> =
        machine.drivers.iter().filter(|driver| driver.status.is_broken()).collect();
    let lost =
        record.align(&machine, settings.environment.may_hide_devices() || !broken.is_empty());
    result.notes.extend(lost.iter().map(|name| format!("{name} was calibrated here and is now missing. Its figures are kept; `starpu doctor` looks for the cause.")));
    state.record = Some(record);

    if result.failures.is_empty() {
        let stored =
            lock.and_then(|lock| state.store(&location, &machine, &lock, &mut result.notes));
        result.stored = stored.unwrap_or_else(|error| {
            let folder = location.folder.display();
            let remedy = match error.kind() {
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded => "Free some space there",
                _ => "Mend that",
            };
            result.notes.push(format!("Nothing was stored: cannot write in {folder}: {error}. {remedy}, or set STARPU_HOME to a writable folder."));
            Stored::Failed
        });
    } else {
        result
            .notes
            .push("Because of the failure, the stored files were left as they were.".into());
    }
    result.failures.extend(broken.iter().map(|driver| {
        Failure {
            what: driver.subject(),
            problem: [driver.problem.clone(), driver.fix.as_ref().map(ToString::to_string)]
                .map(Option::unwrap_or_default)
                .join(". "),
        }
    }));
    if result.stored == Stored::All && !result.measured {
        result.notes.push(format!(
            "StarPU's files were written again from the record, for {}.",
            crate::units::count(machine.device_nodes().len(), "OpenCL device")
        ));
    }
    state.set = None;
    state.report(&machine, &mut result);
    Ok((machine, result))
}
