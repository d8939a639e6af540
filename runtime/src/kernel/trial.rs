//! One file on one device: builds it, and launches its kernels in a helper.

use std::time::{Duration, Instant};

use super::build::{Build, Described, Target};
use super::case::{Case, Need, Origin, Suite, folder_of, position};
use super::clues::Code;
use super::execute::{Launch, Phase, Ran, Run};
use super::plan::{Abilities, Plan};
use super::result::Halt;
use super::{CaseResult, Options, Verdict, diagnostics};
use crate::helper::{Fault, Helper};
use crate::machine::Device;
use crate::opencl::DeviceKind;

pub(super) struct Trial<'a> {
    pub suite: &'a Suite,
    pub device: &'a Device,
    pub helper: &'a mut Helper,
    pub options: &'a Options,
    /// Whether this device's outputs are the ones to save.
    pub saves: bool,
    pub timeout: Duration,
    pub on_slow_compile: &'a dyn Fn(&str),
}

impl Trial<'_> {
    /// The results, and the mistakes in cases that could not be run.
    pub fn run(mut self) -> (Vec<CaseResult>, Vec<String>) {
        let (suite, mut blank) = (self.suite, CaseResult::new(self.suite, self.device));
        let kernels = match self.build(&mut blank) {
            Ok(kernels) if !suite.cases.is_empty() => kernels,
            _ => return (vec![blank], Vec::new()),
        };
        if kernels.is_empty() && suite.cases.iter().all(|case| case.kernel.is_none()) {
            blank.end(Verdict::Skipped, "it builds, but has no kernel");
            blank.warnings.push("nothing was run: is `kernel` missing before a function?".into());
            return (vec![blank], Vec::new());
        }
        let code = Code::new(if suite.origin == Origin::Piglit { "" } else { &suite.code });
        let (mut results, mut mistakes) = (Vec::new(), Vec::new());
        for (index, case) in suite.cases.iter().enumerate() {
            let place = case.place.as_ref().unwrap_or(&blank.file);
            let chosen = choose(case, &kernels).unwrap_or_else(|why| {
                mistakes.push(format!("{place}: {why}"));
                Vec::new()
            });
            for &kernel in &chosen {
                let name = &kernel.signature.name;
                let mut result = CaseResult {
                    kernel: Some(name.clone()),
                    case: case.name.clone(),
                    case_index: index,
                    ..blank.clone()
                };
                let case = self.narrowed(case, kernel, &chosen);
                match self.case(kernel, &case, &code.clues(name), &mut result) {
                    Err(Halt::Mistake(mistake)) => mistakes.push(mistake),
                    _ => results.push(result.with_advice()),
                }
            }
        }
        (results, mistakes)
    }

    /// A case for several kernels gives each the arguments it has. One that none has stays, as a
    /// mistake. Outputs that are being blessed owe nothing to the old expectations.
    fn narrowed(&self, case: &Case, kernel: &Described, all: &[&Described]) -> Case {
        let mut case = case.clone();
        case.arguments.retain(|spec| {
            has(kernel, &spec.name) || !all.iter().any(|other| has(other, &spec.name))
        });
        for spec in case.arguments.iter_mut().filter(|_| self.options.bless) {
            spec.unblessed |= spec.expect.take().is_some();
        }
        case
    }

    pub fn abilities(&self) -> Abilities {
        let options = &self.suite.options;
        Abilities {
            local_memory_bytes: self.device.info.local_memory_bytes,
            constant_memory_bytes: self.device.info.constant_memory_bytes,
            uneven_groups: options.contains("-cl-std=CL2") || options.contains("-cl-std=CL3"),
        }
    }

    fn target(&self) -> Target {
        let includes = [folder_of(&self.suite.code_file)]
            .into_iter()
            .chain(self.suite.includes.iter().map(AsRef::as_ref));
        let debug = match (self.options.debug, self.options.check_memory) {
            (true, _) => " -g -cl-opt-disable",
            // An optimiser may remove a stray access that another device's would keep.
            (_, true) => " -cl-opt-disable",
            _ => "",
        };
        Target {
            slot: self.device.slot,
            code: diagnostics::named(self.suite),
            options: self.suite.options.clone() + debug,
            includes: includes.map(Into::into).collect(),
            traced: self.options.trace,
        }
    }

    fn build(&mut self, result: &mut CaseResult) -> Result<Vec<Described>, Halt> {
        if let Some(unmet) = self.suite.needs.iter().find_map(|need| unmet(need, self.device)) {
            return Err(result.end(Verdict::Skipped, format!("it needs {unmet}")));
        }
        let (start, job) = (
            Instant::now(),
            Build { target: self.target(), resolve_types: self.suite.origin != Origin::Piglit },
        );
        let built = self.helper.call(job, self.options.build_timeout);
        result.build_us = start.elapsed().as_secs_f64() * 1e6;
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

    /// Runs a launch, and ends the case on any fault of memory.
    pub fn launch(
        &mut self,
        plan: &Plan,
        launch: Launch,
        result: &mut CaseResult,
    ) -> Result<Ran, Halt> {
        let (mut running, compiling, job) =
            (false, self.options.build_timeout, Run(self.target(), launch));
        let ran = self.helper.call_watching(job, compiling, |phase| {
            running = matches!(phase, Phase::Running);
            if !running {
                (self.on_slow_compile)(&plan.kernel);
            }
            if running { self.timeout } else { compiling }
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
        let mut ran = ran.map_err(|fault| self.fail(fault, running, result))?;
        result.trace.append(&mut ran.trace);
        let strays = ran.strays.iter().map(|&(index, offset)| {
            let own = &plan.arguments[index];
            let side = if offset < 0 {
                "before the start".into()
            } else {
                format!("past the end of its {} elements", own.count())
            };
            format!("{}[{}], {side}", own.name, offset.div_euclid(own.element.bytes() as i64))
        });
        let strays: Vec<_> = strays.collect();
        if !strays.is_empty() {
            self.helper.discard();
            return Err(
                result.end(Verdict::OutOfBounds, format!("it wrote {}", strays.join(", and ")))
            );
        }
        Ok(ran)
    }

    pub fn is_simulated(&self) -> bool {
        self.device.info.kind == DeviceKind::Simulator
    }

    /// A memory checker sees more when buffers have their exact sizes.
    pub fn launch_of(&self, plan: &Plan) -> Launch {
        plan.launch(!self.is_simulated() && !self.options.debug)
    }
}

fn has(kernel: &Described, argument: &str) -> bool {
    position(argument, &kernel.signature).is_some()
}

/// The kernels that a case is for.
fn choose<'a>(case: &Case, kernels: &'a [Described]) -> Result<Vec<&'a Described>, String> {
    let is_meant = |kernel: &&Described| {
        case.kernel.as_ref().is_none_or(|name| *name == kernel.signature.name)
    };
    let chosen: Vec<_> = kernels.iter().filter(is_meant).collect();
    if let Some(name) = case.kernel.as_ref().filter(|_| chosen.is_empty()) {
        let all: Vec<_> = kernels.iter().map(|kernel| kernel.signature.name.as_str()).collect();
        let all = if all.is_empty() { "none".into() } else { all.join(", ") };
        return Err(format!("there is no kernel {name:?}; the code has {all}"));
    }
    let mut saved = case.arguments.iter().filter(|spec| spec.save.is_some());
    match saved.find(|spec| chosen.iter().filter(|kernel| has(kernel, &spec.name)).count() > 1) {
        Some(spec) => {
            Err(format!("several kernels would save {} in one file; name one kernel", spec.name))
        }
        None => Ok(chosen),
    }
}

fn unmet(need: &Need, device: &Device) -> Option<String> {
    let digits = device.info.language_version.chars().filter_map(|c| c.to_digit(10)).take(2);
    let version = digits.fold(0, |version, digit| version * 10 + digit);
    match need {
        Need::Language(least, _) if version < *least => {
            Some(format!("OpenCL C {}.{} or later", least / 10, least % 10))
        }
        Need::Language(_, most) if version > *most => {
            Some(format!("OpenCL C {}.{} or earlier", most / 10, most % 10))
        }
        Need::Platform(pattern) if !pattern.is_match(&device.platform) => {
            Some(format!("a platform named like {pattern}"))
        }
        Need::Device(pattern) if !pattern.is_match(&device.info.name) => {
            Some(format!("a device named like {pattern}"))
        }
        Need::PlatformExtension(name) if !device.platform_extensions.contains(name) => {
            Some(name.clone())
        }
        Need::DeviceExtension(name) if !device.info.extensions.contains(name) => Some(name.clone()),
        Need::Images if !device.info.images => Some("images".into()),
        _ => None,
    }
}
