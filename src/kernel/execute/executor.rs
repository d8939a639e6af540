//! Builds one file's code on one device, and launches its kernels there.

use std::time::Duration;

use starpu_machine::api::opencl::Parameter;
use starpu_machine::api::{DeviceKind, Slot};
use starpu_machine::helper::{Fault, Helper};

use super::contents::Contents;
use super::driver::{
    AskMacros, Build, BuildAhead, Finish, PlaceFields, Prepare, Run, RunEnd, Source,
};
use super::fault::{Activity, BuildFault, LaunchFault, ProcessFault};
use super::kernel_info::KernelInfo;
use super::launch::{Launch, StrayWrite, Timings};
use super::{diagnostics, oclgrind};
use crate::kernel::checkers::Kind;
use crate::kernel::source::BuildOptions;
use crate::kernel::spec::{Origin, POCL_PREFIX, Suite};

/// An executor keeps no state, so one can be made for any device at any time. A launch builds the
/// code first if the helper has not built it yet. After a fault, the helper is started afresh.
pub struct Executor<'a> {
    pub suite: &'a Suite,
    pub slot: Slot,
    pub kind: DeviceKind,
    /// This must be a helper for the device's driver.
    pub helper: &'a mut Helper,
    pub options: ExecutorOptions<'a>,
}

#[derive(Clone, Copy)]
pub struct ExecutorOptions<'a> {
    pub build_mode: BuildMode,
    /// This also limits whatever else is not the kernel's running, such as a transfer.
    pub build_timeout: Duration,
    pub run_timeout: Duration,
    pub trace: bool,
    /// This is called with a kernel's name when the driver takes long to start it.
    pub on_slow_compile: &'a dyn Fn(&str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum BuildMode {
    Optimised,
    /// This is for a memory checker. An optimiser may remove a stray access that another device's
    /// would keep.
    Unoptimised,
    Debug,
}

pub struct Built {
    pub took: Duration,
    pub kernels: Result<Vec<KernelInfo>, BuildFault>,
}

pub struct Launched<T> {
    /// What the kernel wrote with `printf`, even if it then failed.
    pub printed: String,
    pub outcome: Result<Completed<T>, LaunchFault>,
    /// The first fault of a kind that the launch allows.
    pub allowed: Option<LaunchFault>,
}

pub struct Completed<T> {
    /// What the caller took from the buffers.
    pub read: T,
    pub timings: Timings,
}

/// How a launch ended, if the helper survived it.
enum Attempt<T> {
    /// With the stray writes that were allowed.
    Completed(Completed<T>, Vec<StrayWrite>),
    StrayWrites(Vec<StrayWrite>),
    Refused(String),
}

impl Executor<'_> {
    /// The same executor, to lend to something that takes one by value.
    pub fn reborrow(&mut self) -> Executor<'_> {
        Executor { helper: self.helper, ..*self }
    }

    pub fn is_simulated(&self) -> bool {
        self.kind == DeviceKind::Simulator
    }

    /// Whether a wild access stays within the helper's process. On a GPU it may disturb other
    /// users.
    pub fn is_isolated(&self) -> bool {
        matches!(self.kind, DeviceKind::Simulator | DeviceKind::Cpu)
    }

    /// A memory checker sees more when buffers have their exact sizes, with no guard zones.
    pub fn needs_guards(&self) -> bool {
        !self.is_simulated() && self.options.build_mode != BuildMode::Debug
    }

    pub fn build(&mut self) -> Built {
        // A piglit test states the types of its arguments.
        let job =
            Build { source: self.source(), resolve_types: self.suite.origin != Origin::Piglit };
        let answer = self.helper.call(&job, self.options.build_timeout);
        let took = self.helper.last_job_took();
        // What the compiler printed must not be taken for a kernel's output.
        let printed = String::from_utf8_lossy(&self.helper.take_output().stderr).into_owned();
        let kernels = match answer {
            Ok(Ok(kernels)) => Ok(self.with_names_of_the_code(kernels)),
            Ok(Err(log)) => Err(BuildFault::Rejected { log: log.0 }),
            // Oclgrind links a kernel only when it is asked for.
            Err(Fault::Failed(_)) if printed.contains("Undefined external") => {
                Err(BuildFault::Rejected { log: printed })
            }
            Err(fault) => {
                self.helper.discard();
                Err(BuildFault::Process(ProcessFault::new(fault, Activity::Compiling)))
            }
        };
        Built { took, kernels }
    }

    fn with_names_of_the_code(&self, mut kernels: Vec<KernelInfo>) -> Vec<KernelInfo> {
        for parameter in kernels.iter_mut().flat_map(|kernel| &mut kernel.signature.parameters) {
            if let Some(name) = parameter.name.strip_prefix(POCL_PREFIX)
                && !self.suite.sources().any(|source| source.text.contains(&parameter.name))
            {
                parameter.name = name.into();
            }
        }
        kernels
    }

    /// Compiles the code with each of these options side by side. This only saves time: whatever
    /// fails here fails again when it is built for use.
    pub fn build_ahead(&mut self, build_options: &[&str]) {
        let sources = build_options.iter().map(|options| self.source_with(options)).collect();
        if self.helper.call(&BuildAhead(sources), self.options.build_timeout).is_err() {
            self.helper.discard();
        }
        self.helper.take_output();
    }

    /// Returns a job for each of these options that only builds the code, in whichever helper.
    pub fn builds_ahead(&self, build_options: &[&str]) -> Vec<BuildAhead> {
        build_options.iter().map(|options| BuildAhead(vec![self.source_with(options)])).collect()
    }

    /// The offset and the size of each of these fields in a parameter's struct.
    pub fn places_of_fields(
        &mut self,
        parameter: &Parameter,
        paths: Vec<String>,
    ) -> Option<Vec<[u32; 2]>> {
        let job = PlaceFields { source: self.source(), parameter: parameter.clone(), paths };
        let places = self.helper.call(&job, self.options.build_timeout);
        self.helper.take_output();
        places.inspect_err(|_| self.helper.discard()).ok()?
    }

    /// The value of each of these macros, if the compiler defines it.
    pub fn macro_values(&mut self, names: Vec<String>) -> Option<Vec<Option<u32>>> {
        let job = AskMacros { source: self.source(), names };
        let values = self.helper.call(&job, self.options.build_timeout);
        self.helper.take_output();
        values.inspect_err(|_| self.helper.discard()).ok()?
    }

    /// Runs a launch and, if it has no fault, lets `read` take what it needs from the buffers.
    /// `read` may be called again, because a launch during which a process was paused is repeated.
    pub fn launch<T>(
        &mut self,
        launch: &Launch,
        read: impl Fn(&mut Contents) -> Result<T, Fault>,
    ) -> Launched<T> {
        let attempt = self.run_without_pause(launch, read);
        let output = self.helper.take_output();
        let [report, allowed] = [false, true].map(|is_allowed| {
            let is_wanted = |kind| launch.allowed.contains(&kind) == is_allowed;
            let parse = || oclgrind::Report::parse(self.suite, &output.stderr, is_wanted);
            self.is_simulated().then(parse).flatten()
        });
        let mut allowed = allowed.map(LaunchFault::Oclgrind);
        let has_run = !matches!(attempt, Ok(Attempt::Refused(_)));
        let outcome = match (report, attempt) {
            (Some(report), _) => Err(LaunchFault::Oclgrind(report)),
            (None, Err(fault)) => Err(LaunchFault::Process(fault)),
            (None, Ok(Attempt::Refused(why))) => {
                Err(LaunchFault::Process(ProcessFault::Error(why)))
            }
            (None, Ok(Attempt::StrayWrites(strays))) => Err(LaunchFault::StrayWrites(strays)),
            (None, Ok(Attempt::Completed(completed, strays))) => {
                allowed =
                    allowed.or((!strays.is_empty()).then_some(LaunchFault::StrayWrites(strays)));
                Ok(completed)
            }
        };
        if (outcome.is_err() && has_run) || allowed.is_some() {
            // The helper's memory may be damaged. Besides, Oclgrind stops reporting after a
            // thousand errors in one process.
            self.helper.discard();
        }
        Launched { printed: String::from_utf8_lossy(&output.stdout).into(), outcome, allowed }
    }

    fn run_without_pause<T>(
        &mut self,
        launch: &Launch,
        read: impl Fn(&mut Contents) -> Result<T, Fault>,
    ) -> Result<Attempt<T>, ProcessFault> {
        let ExecutorOptions { build_timeout, run_timeout, trace, on_slow_compile, .. } =
            self.options;
        let prepare = Prepare { source: self.source(), setup: launch.setup.clone(), trace };
        let mut activity = Activity::Compiling;
        let mut is_retry = false;
        let attempt = self.helper.without_pause(|helper| {
            if is_retry {
                // The attempt before may have done damage, or used up Oclgrind's reports.
                helper.discard();
            }
            is_retry = true;
            activity = Activity::Compiling;

            helper.call(&prepare, build_timeout)?;
            Contents { helper, launch, timeout: build_timeout }.upload()?;
            let end = helper.call_watching(&Run, build_timeout, |now| {
                activity = now;
                match now {
                    Activity::Running => run_timeout,
                    Activity::Compiling => {
                        on_slow_compile(&launch.setup.kernel);
                        build_timeout
                    }
                }
            })?;
            let strays = match end {
                RunEnd::Ran(strays)
                    if strays.is_empty() || launch.allowed.contains(&Kind::OUT_OF_BOUNDS) =>
                {
                    strays
                }
                RunEnd::Ran(strays) => return Ok(Attempt::StrayWrites(strays)),
                RunEnd::Faulted(words) => {
                    let how = format!("it faulted on the device, as by a stray or misaligned access; the driver's words for that are: {words}");
                    return Err(Fault::Crashed(how));
                }
                RunEnd::Refused(why) => return Ok(Attempt::Refused(why)),
            };
            let read = read(&mut Contents { helper, launch, timeout: build_timeout })?;
            let timings = helper.call(&Finish, build_timeout)?;
            Ok(Attempt::Completed(Completed { read, timings }, strays))
        });
        attempt.map_err(|fault| ProcessFault::new(fault, activity))
    }

    fn source(&self) -> Source {
        self.source_with(&self.suite.build_options)
    }

    fn source_with(&self, build_options: &str) -> Source {
        let mode_options = match self.options.build_mode {
            BuildMode::Optimised => "",
            BuildMode::Unoptimised => " -cl-opt-disable",
            BuildMode::Debug => " -g -cl-opt-disable",
        };
        let options = BuildOptions::parse(build_options);
        let folders = options.include_folders.iter().cloned().chain(self.suite.include_folders());
        Source {
            slot: self.slot,
            code: options.lines() + &diagnostics::whole_code(self.suite),
            options: format!("{}{mode_options}", options.for_driver),
            includes: folders.map(Into::into).collect(),
        }
    }
}
