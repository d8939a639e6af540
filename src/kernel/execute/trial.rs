//! One file on one device: builds it, and launches its kernels in a helper.

use std::time::Duration;

use crate::kernel::CaseResult;
use crate::kernel::Options;
use crate::kernel::Verdict;
use crate::kernel::execute::build::{Build, Described, Source};
use crate::kernel::execute::contents::Contents;
use crate::kernel::execute::diagnostics;
use crate::kernel::execute::jobs::{Finish, Prepare, Run};
use crate::kernel::execute::launch::{Launch, Phase, StrayWrite, Timings};
use crate::kernel::infer::plan::{Abilities, Plan};
use crate::kernel::result::Halt;
use crate::kernel::spec::case::{Case, Need, Origin, Suite, folder_of, position};
use starpu_machine::api::DeviceKind;
use starpu_machine::helper::{Fault, Helper};
use starpu_machine::inventory::View;

pub struct Trial<'a> {
    pub suite: &'a Suite,
    pub device: &'a View,
    pub helper: &'a mut Helper,
    pub options: &'a Options,
    pub timeout: Duration,
    pub on_slow_compile: &'a dyn Fn(&str),
}

impl Trial<'_> {
    pub fn abilities(&self) -> Abilities {
        let options = &self.suite.options;
        Abilities {
            local_memory_bytes: self.device.info.local_memory_bytes,
            constant_memory_bytes: self.device.info.constant_memory_bytes,
            uneven_groups: options.contains("-cl-std=CL2") || options.contains("-cl-std=CL3"),
        }
    }

    fn source(&self) -> Source {
        let includes = [folder_of(&self.suite.code_file)]
            .into_iter()
            .chain(self.suite.includes.iter().map(AsRef::as_ref));
        let debug = match (self.options.debug, self.options.check_memory) {
            (true, _) => " -g -cl-opt-disable",
            // An optimiser may remove a stray access that another device's would keep.
            (_, true) => " -cl-opt-disable",
            _ => "",
        };
        Source {
            slot: self.device.slot,
            code: diagnostics::named(self.suite),
            options: self.suite.options.clone() + debug,
            includes: includes.map(Into::into).collect(),
        }
    }

    pub fn build(&mut self, result: &mut CaseResult) -> Result<Vec<Described>, Halt> {
        if let Some(unmet) = self.suite.needs.iter().find_map(|need| unmet(need, self.device)) {
            return Err(result.end(Verdict::Skipped, format!("it needs {unmet}")));
        }
        let job =
            Build { source: self.source(), resolve_types: self.suite.origin != Origin::Piglit };
        let built = self.helper.call(&job, self.options.build_timeout);
        result.build_us = self.helper.last_job_took().as_secs_f64() * 1e6;
        self.helper.take_output();
        match (built, self.suite.must_not_build) {
            (Ok(Ok(kernels)), false) => Ok(kernels),
            (Ok(Ok(_)), true) => {
                Err(result.end(Verdict::Mismatch, "it built, and was expected not to"))
            }
            (Ok(Err(_)), true) => Err(result.end(Verdict::Pass, "it did not build, as expected")),
            (Ok(Err(log)), false) => {
                (result.diagnostics, result.hint) =
                    (diagnostics::errors(self.suite, &log), diagnostics::missing(&log));
                let first_line = result.diagnostics.first().and_then(|first| first.code.as_ref());
                let damage =
                    first_line.and_then(|line| starpu_machine::files::pasting_damage(line));
                result.hint = result.hint.take().or(damage);
                let message = result
                    .diagnostics
                    .first()
                    .map_or(log.lines().next().unwrap_or_default(), |first| &first.message)
                    .to_owned();
                result.log = Some(log);
                Err(result.end(Verdict::BuildError, message))
            }
            (Err(fault), _) => Err(self.fail(fault, false, result)),
        }
    }

    fn fail(&mut self, fault: Fault, running: bool, result: &mut CaseResult) -> Halt {
        self.helper.discard();
        let limit = |limit: Duration| humantime::format_duration(limit);
        match fault {
            Fault::Hung(after) if running => result.end(
                Verdict::Timeout,
                format!(
                    "it was still running after {}; if it needs longer, raise --timeout",
                    limit(after)
                ),
            ),
            Fault::Hung(after) => result.end(
                Verdict::Timeout,
                format!(
                    "the driver was still compiling after {}; raise --build-timeout",
                    limit(after)
                ),
            ),
            Fault::Crashed(_) => result.end(
                Verdict::Crash,
                format!("{} {fault}", if result.kernel.is_some() { "it" } else { "the compiler" }),
            ),
            Fault::Failed(why) => result.end(Verdict::LaunchError, why),
        }
    }

    /// Runs a launch, and ends the case on any fault of memory. `read` takes what it needs of the
    /// memory afterwards.
    pub fn launch<T>(
        &mut self,
        plan: &Plan,
        launch: Launch,
        result: &mut CaseResult,
        read: impl Fn(&mut Contents) -> Result<T, Fault>,
    ) -> Result<(T, Timings), Halt> {
        let prepare = Prepare(self.source(), Launch { is_traced: self.options.trace, ..launch });
        let (compiling, timeout) = (self.options.build_timeout, self.timeout);
        let (mut running, mut is_retry) = (false, false);
        let ran = self.helper.without_pause(|helper| {
            // The attempt before may have done damage, or used up Oclgrind's reports.
            if std::mem::replace(&mut is_retry, true) {
                helper.discard();
            }
            running = false;
            helper.call(&prepare, compiling)?;
            let mut contents = Contents { helper, plan, launch: &prepare.1, patience: compiling };
            contents.upload()?;
            let strays = contents.helper.call_watching(&Run, compiling, |phase| {
                running = matches!(phase, Phase::Running);
                if !running {
                    (self.on_slow_compile)(&plan.kernel);
                }
                if running { timeout } else { compiling }
            })?;
            if !strays.is_empty() {
                return Ok(Err(strays));
            }
            let seen = read(&mut contents)?;
            Ok(Ok((seen, helper.call(&Finish, compiling)?)))
        });
        let output = self.helper.take_output();
        result.printed.get_or_insert_with(|| String::from_utf8_lossy(&output.stdout).into());
        if self.is_simulated()
            && let Some((verdict, found)) =
                diagnostics::oclgrind(self.suite, &String::from_utf8_lossy(&output.stderr))
        {
            // Oclgrind stops reporting after a thousand errors in one process.
            self.helper.discard();
            let message = found
                .first()
                .map_or("Oclgrind reported a fault; --verbose shows its log".into(), |first| {
                    format!("{}, at line {}", first.message, first.line)
                });
            (result.diagnostics, result.log) = (
                found,
                Some(
                    String::from_utf8_lossy(&output.stderr[..output.stderr.len().min(4000)]).into(),
                ),
            );
            return Err(result.end(verdict, message));
        }
        match ran.map_err(|fault| self.fail(fault, running, result))? {
            Ok((seen, mut timings)) => {
                result.trace.append(&mut timings.trace);
                Ok((seen, timings))
            }
            Err(strays) => {
                self.helper.discard();
                let places: Vec<_> = strays.iter().map(|stray| describe(stray, plan)).collect();
                Err(result.end(Verdict::OutOfBounds, format!("it wrote {}", places.join(", and "))))
            }
        }
    }

    pub fn is_simulated(&self) -> bool {
        self.device.info.kind == DeviceKind::Simulator
    }

    /// A memory checker sees more when buffers have their exact sizes.
    pub fn launch_of(&self, plan: &Plan) -> Launch {
        plan.launch(!self.is_simulated() && !self.options.debug)
    }
}

fn describe(stray: &StrayWrite, plan: &Plan) -> String {
    let buffer = &plan.arguments[stray.argument];
    let side = if stray.offset < 0 {
        "before the start".into()
    } else {
        format!("past the end of its {} elements", buffer.count())
    };
    format!("{}[{}], {side}", buffer.name, stray.offset.div_euclid(buffer.element.bytes() as i64))
}

/// A case for several kernels gives each the arguments it has. One that none has stays, as a
/// mistake. Outputs that are being blessed owe nothing to the old expectations.
pub fn narrow(case: &Case, kernel: &Described, all: &[&Described], is_blessing: bool) -> Case {
    let mut case = case.clone();
    case.arguments
        .retain(|spec| has(kernel, &spec.name) || !all.iter().any(|other| has(other, &spec.name)));
    for spec in case.arguments.iter_mut().filter(|_| is_blessing) {
        spec.unblessed |= spec.expect.take().is_some();
    }
    case
}

fn has(kernel: &Described, argument: &str) -> bool {
    position(argument, &kernel.signature).is_some()
}

/// The places of the kernels that a case is for.
pub fn choose_kernels(case: &Case, kernels: &[Described]) -> Result<Vec<usize>, String> {
    let is_meant = |&place: &usize| {
        case.kernel.as_ref().is_none_or(|name| *name == kernels[place].signature.name)
    };
    let chosen: Vec<_> = (0..kernels.len()).filter(is_meant).collect();
    if let Some(name) = case.kernel.as_ref().filter(|_| chosen.is_empty()) {
        let all: Vec<_> = kernels.iter().map(|kernel| kernel.signature.name.as_str()).collect();
        let all = if all.is_empty() { "none".into() } else { all.join(", ") };
        return Err(format!("there is no kernel {name:?}; the code has {all}"));
    }
    let mut saved = case.arguments.iter().filter(|spec| spec.save.is_some());
    match saved
        .find(|spec| chosen.iter().filter(|&&place| has(&kernels[place], &spec.name)).count() > 1)
    {
        Some(spec) => {
            Err(format!("several kernels would save {} in one file; name one kernel", spec.name))
        }
        None => Ok(chosen),
    }
}

fn unmet(need: &Need, device: &View) -> Option<String> {
    let digits = device.info.language_version.chars().filter_map(|c| c.to_digit(10)).take(2);
    let version = digits.fold(0, |version, digit| version * 10 + digit);
    match need {
        Need::Language(least, _) if version < *least => {
            Some(format!("OpenCL C {}.{} or later", least / 10, least % 10))
        }
        Need::Language(_, most) if version > *most => {
            Some(format!("OpenCL C {}.{} or earlier", most / 10, most % 10))
        }
        Need::Platform(pattern) if !pattern.is_match(&device.platform.name) => {
            Some(format!("a platform named like {pattern}"))
        }
        Need::Device(pattern) if !pattern.is_match(&device.info.name) => {
            Some(format!("a device named like {pattern}"))
        }
        Need::PlatformExtension(name) if !device.platform.extensions.contains(name) => {
            Some(name.clone())
        }
        Need::DeviceExtension(name) if !device.info.extensions.contains(name) => Some(name.clone()),
        Need::Images if !device.info.images => Some("images".into()),
        _ => None,
    }
}
