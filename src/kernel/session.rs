//! Runs every file on every chosen device, several files at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use crate::kernel::CaseResult;
use crate::kernel::file_run::FileRun;
use crate::kernel::spec::case::Suite;
use starpu_machine::api::opencl::registry::{self, LibraryFolders};
use starpu_machine::api::{Api, DeviceKind};
use starpu_machine::finding::Check;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Helpers, Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::side_by_side_with;

#[derive(Clone)]
pub struct Options {
    /// The values of `--device`.
    pub devices: Vec<String>,
    /// Timed runs after the first.
    pub repeat: usize,
    /// Files at a time; by default a few, or one when timing.
    pub jobs: Option<usize>,
    pub build_timeout: Duration,
    pub check_memory: bool,
    pub debug: bool,
    pub trace: bool,
    /// Write a manifest beside each file.
    pub draft: bool,
    /// Record the outputs in each manifest.
    pub bless: bool,
}

#[derive(Default)]
pub struct Report {
    pub results: Vec<CaseResult>,
    /// Cases that could not be run as they are written.
    pub mistakes: Vec<String>,
    pub notes: Vec<String>,
    /// What keeps devices from being used.
    pub warnings: Vec<String>,
    /// With [`Options::trace`], a file that Perfetto opens.
    pub trace: String,
}

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error("{0}")]
    NoDevice(String),
}

/// What the threads that run files tell the one that shows progress.
enum News {
    Done,
    Doing(String),
}

pub fn run(
    suites: &[Suite],
    settings: &Settings,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, KernelError> {
    let mut report = Report::default();
    if suites.is_empty() {
        return Ok(report);
    }
    let (machine, helpers) = discover(settings, options, progress)?;
    let devices = choose(&machine, options, &mut report)?;
    let cores = machine.topology.granted_pus().count();
    let jobs = if options.debug {
        1
    } else {
        options.jobs.unwrap_or(if options.repeat > 0 || options.trace { 1 } else { cores.min(4) })
    };
    let fresh = || {
        let variables = |library: &str| {
            [registry::only(library.as_ref()), vec![("OCLGRIND_DATA_RACES", Some("1".into()))]]
                .concat()
        };
        machine.drivers.iter().map(|driver| Helper::child(variables(&driver.library))).collect()
    };
    let first = if options.check_memory { fresh() } else { helpers.by_driver };
    let teams = [first]
        .into_iter()
        .chain(std::iter::repeat_with(fresh))
        .take(jobs.clamp(1, suites.len().max(1)));

    let (next, (sender, news)) = (AtomicUsize::new(0), mpsc::channel());
    let work = |(mut helpers, news): (Vec<Helper>, mpsc::Sender<News>)| {
        let mut done = Vec::new();
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(suite) = suites.get(index)
        {
            let file = suite.file.display();
            _ = news.send(News::Doing(file.to_string()));
            let on_slow_compile = &|kernel: &str| {
                _ = news.send(News::Doing(format!("{file}: the driver is compiling {kernel}")))
            };
            let run = FileRun { suite, options, timeout: settings.timeout(), on_slow_compile };
            let own = run.run(&devices, &mut helpers);
            done.push((index, own));
            _ = news.send(News::Done);
        }
        done
    };
    let teams: Vec<_> = teams.zip(std::iter::repeat(sender)).collect();
    let (done, ()) = side_by_side_with(teams, work, || {
        let mut done = 0;
        for news in news {
            match news {
                News::Done => done += 1,
                News::Doing(what) => progress(Progress::Step { done, total: suites.len(), what }),
            }
        }
    });
    let mut done: Vec<_> = done.into_iter().flatten().collect();
    done.sort_by_key(|(index, _)| *index);
    for (_, own) in done {
        report.results.extend(own.results);
        report.mistakes.extend(own.mistakes);
        report.notes.extend(own.notes);
    }
    let events: Vec<_> =
        report.results.iter_mut().flat_map(|result| std::mem::take(&mut result.trace)).collect();
    report.trace = format!("{{\"traceEvents\":[{}]}}\n", events.join(",\n"));
    Ok(report)
}

fn discover(
    settings: &Settings,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<(Machine, Helpers), KernelError> {
    let mut settings = settings.clone();
    if settings.hwloc_input.is_some() {
        return Err(SettingError::new(
            "STARPU_HWLOC_INPUT",
            "kernels cannot run on another machine; unset it",
        )
        .into());
    } else if options.debug {
        return Ok(Machine::in_process(&settings)?);
    } else if options.check_memory {
        let folders = LibraryFolders::new(&settings);
        settings.extra_drivers.extend(
            ["oclgrind/liboclgrind-rt-icd.so", "liboclgrind-rt-icd.so"]
                .iter()
                .find_map(|name| folders.find(name.as_ref())),
        );
    }
    Ok(Machine::discover(&settings, &[], progress)?)
}

fn choose<'a>(
    machine: &'a Machine,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<&'a View>, KernelError> {
    let selected = machine.select(&options.devices)?;
    let all = || {
        machine
            .cards
            .iter()
            .filter_map(|card| card.view(Api::OpenCl))
            .filter(|device| selected.is_empty() || selected.contains(&device.card))
    };
    let problems = || {
        machine.findings.iter().filter(|hint| hint.check != Check::Filter).map(ToString::to_string)
    };
    let one = |kind, missing: &str| {
        all()
            .find(|device| device.info.kind == kind)
            .map(|device| vec![device])
            .ok_or(KernelError::NoDevice(missing.into()))
    };
    if options.check_memory {
        return one(
            DeviceKind::Simulator,
            "--check-memory runs on Oclgrind: install it (the package oclgrind), or name its library with --icd, and drop --device",
        );
    } else if options.debug {
        return one(
            DeviceKind::Cpu,
            "--debug needs a registered CPU device: install PoCL (pocl-opencl-icd)",
        );
    }
    let devices = machine.views_to_try(Api::OpenCl, &options.devices)?;
    let stand_ins =
        devices.iter().filter(|device| selected.is_empty() && device.exclusion.is_some());
    if stand_ins.count() > 0 {
        report.notes.push("No other device is in use, so kernels run on the CPU.".into());
    }
    let left_out = all().filter(|device| devices.iter().all(|used| used.card != device.card));
    let left_out: Vec<_> = left_out
        .filter_map(|device| {
            Some(format!("{} is left out: {}.", device.info.name, device.exclusion.as_ref()?))
        })
        .collect();
    if devices.is_empty() {
        let reasons: Vec<_> = left_out.into_iter().chain(problems()).collect();
        return Err(KernelError::NoDevice(format!(
            "there is no OpenCL device to run a kernel on. {}\n`starpu machine-display` shows the drivers.",
            reasons.join("\n")
        )));
    }
    report.notes.extend(left_out);
    report.warnings.extend(problems());
    Ok(devices)
}
