//! Runs every file on every chosen device, several files at a time.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use starpu_machine::api::Driver;
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::progress::Progress;
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side_with;

use super::devices::{self, DeviceError};
use super::file::FileRun;
use super::options::{Mode, Options};
use super::report::Report;
use crate::kernel::execute::{BuildMode, ExecutorOptions};
use crate::kernel::probe::StandIn;
use crate::kernel::source::STACK_BYTES;
use crate::kernel::spec::Suite;

/// Unless `--jobs` says otherwise, no more files than this run at a time.
const MAX_DEFAULT_JOBS: usize = 4;

pub fn run(
    suites: &[Suite],
    settings: &Settings,
    options: &Options,
    progress: &mut dyn FnMut(Progress),
) -> Result<Report, DeviceError> {
    let mut report = Report::default();
    if suites.is_empty() {
        return Ok(report);
    }
    let (machine, discovery_helpers) = devices::discover(settings, options.mode, progress)?;
    let devices = devices::choose(&machine, settings, options, &mut report)?;

    // Each thread has its own helpers. The first reuses those that listed the devices, except
    // that Oclgrind must be told to look for races when it starts.
    let mut helper_sets = Vec::new();
    if options.mode != Mode::CheckMemory {
        helper_sets.push(discovery_helpers.by_driver);
    }
    let threads = job_count(&machine, suites, options).clamp(1, suites.len());
    helper_sets.resize_with(threads, || devices::new_helpers(&machine));

    let queue = FileQueue {
        new_stand_in: &|| devices::stand_in(&machine, settings, options),
        suites,
        next: AtomicUsize::new(0),
        drivers: &machine.drivers,
        devices: &devices,
        options,
        run_timeout: settings.timeout(),
        cpus: machine.topology.granted_pus().count(),
    };
    for file_report in queue.run_all(helper_sets, progress) {
        report.append(file_report);
    }
    Ok(report)
}

fn job_count(machine: &Machine, suites: &[Suite], options: &Options) -> usize {
    if options.mode == Mode::Debug {
        return 1;
    }
    let has_sweep = suites.iter().flat_map(|suite| &suite.cases).any(|case| !case.sweep.is_empty());
    let is_timing = options.repeat > 0 || options.trace || has_sweep;
    let cores = machine.topology.granted_pus().count();
    options.jobs.unwrap_or(if is_timing { 1 } else { cores.min(MAX_DEFAULT_JOBS) })
}

/// What the threads that run files tell the one that shows progress.
enum Update {
    WorkingOn(String),
    FileDone,
}

/// The files, of which each thread takes the next as soon as it is free.
struct FileQueue<'a> {
    suites: &'a [Suite],
    next: AtomicUsize,
    drivers: &'a [Driver],
    devices: &'a [&'a View],
    options: &'a Options,
    run_timeout: Duration,
    cpus: usize,
    new_stand_in: &'a (dyn Fn() -> Option<StandIn> + Sync),
}

impl FileQueue<'_> {
    /// Starts a thread for each set of helpers. Returns the reports in the order of the files.
    fn run_all(
        &self,
        helper_sets: Vec<Vec<Helper>>,
        progress: &mut dyn FnMut(Progress),
    ) -> Vec<Report> {
        let (sender, updates) = mpsc::channel();
        // Only the threads may hold senders, so that the channel closes when the last one ends.
        let threads: Vec<_> = helper_sets.into_iter().zip(std::iter::repeat(sender)).collect();
        let work = |(helpers, sender)| stacker::grow(STACK_BYTES, || self.work(helpers, sender));
        let (reports, ()) = side_by_side_with(threads, work, || {
            let mut done = 0;
            for update in updates {
                match update {
                    Update::FileDone => done += 1,
                    Update::WorkingOn(what) => {
                        progress(Progress::Step { done, total: self.suites.len(), what })
                    }
                }
            }
        });
        let mut reports: Vec<_> = reports.into_iter().flatten().collect();
        reports.sort_by_key(|(file_index, _)| *file_index);
        reports.into_iter().map(|(_, report)| report).collect()
    }

    /// Runs files until none is left, and returns each one's index and report.
    fn work(
        &self,
        mut helpers: Vec<Helper>,
        updates: mpsc::Sender<Update>,
    ) -> Vec<(usize, Report)> {
        let mut stand_in = (self.new_stand_in)();
        let mut reports = Vec::new();
        loop {
            let index = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(suite) = self.suites.get(index) else { return reports };
            let file = suite.file.display();
            _ = updates.send(Update::WorkingOn(file.to_string()));
            let on_step =
                |step: String| _ = updates.send(Update::WorkingOn(format!("{file}: {step}")));
            let on_slow_compile =
                |kernel: &str| on_step(format!("the driver is compiling {kernel}"));
            let executor_options = self.executor_options(&on_slow_compile);
            let run = FileRun {
                suite,
                options: self.options,
                executor_options,
                drivers: self.drivers,
                helpers: &mut helpers,
                stand_in: stand_in.as_mut(),
                cpus: self.cpus,
                on_step: &on_step,
            };
            reports.push((index, run.run(self.devices)));
            _ = updates.send(Update::FileDone);
        }
    }

    fn executor_options<'a>(&self, on_slow_compile: &'a dyn Fn(&str)) -> ExecutorOptions<'a> {
        ExecutorOptions {
            build_mode: match self.options.mode {
                Mode::Normal => BuildMode::Optimised,
                Mode::CheckMemory => BuildMode::Unoptimised,
                Mode::Debug => BuildMode::Debug,
            },
            build_timeout: self.options.build_timeout,
            run_timeout: self.run_timeout,
            trace: self.options.trace,
            on_slow_compile,
        }
    }
}
