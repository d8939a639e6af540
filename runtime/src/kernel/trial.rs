//! One file on one device: builds it, runs its cases, and gives each a verdict.

use std::time::{Duration, Instant};

use super::case::{Case, Need, Origin, Suite, Tolerance, folder_of};
use super::clues::Code;
use super::execute::{Build, Described, Launch, Phase, Ran, Run, Target};
use super::plan::{self, Plan, names};
use super::scrutiny::Scrutiny;
use super::{CaseResult, Options, Output, Verdict, datafile, diagnostics, judge, split};
use crate::bus::Estimate;
use crate::helper::{Fault, Helper};
use crate::machine::Device;
use crate::opencl::DeviceKind;
use crate::units::time;

/// Floats summed in another order, or on another device, differ by about this much.
pub(super) const ROUNDING: Tolerance = Tolerance { absolute: 1e-5, relative: 1e-3, ulps: 0 };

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

/// Why a case ended early.
pub(super) enum Halt {
    /// The verdict is in the result.
    Judged,
    /// The case itself is wrong.
    Mistake(String),
}

impl From<String> for Halt {
    fn from(mistake: String) -> Self {
        Self::Mistake(mistake)
    }
}

impl CaseResult {
    fn end(&mut self, verdict: Verdict, message: impl Into<String>) -> Halt {
        (self.verdict, self.message) = (verdict, Some(message.into()));
        Halt::Judged
    }
}

impl Trial<'_> {
    /// The results, and the mistakes in cases that could not be run.
    pub fn run(mut self) -> (Vec<CaseResult>, Vec<String>) {
        let (suite, mut blank) = (self.suite, CaseResult::new(self.suite, self.device));
        let kernels = match self.build(&mut blank) {
            Ok(kernels) if !suite.cases.is_empty() && !kernels.is_empty() => kernels,
            Ok(_) if !suite.cases.is_empty() => {
                blank.end(Verdict::Skipped, "it builds, but has no kernel");
                return (vec![blank], Vec::new());
            }
            _ => return (vec![blank], Vec::new()),
        };
        let code = Code::new(if suite.origin == Origin::Piglit { "" } else { &suite.code });
        let (mut results, mut mistakes) = (Vec::new(), Vec::new());
        for (index, case) in suite.cases.iter().enumerate() {
            let chosen: Vec<_> = kernels
                .iter()
                .filter(|kernel| {
                    case.kernel.as_ref().is_none_or(|name| *name == kernel.signature.name)
                })
                .collect();
            if let Some(name) = case.kernel.as_ref().filter(|_| chosen.is_empty()) {
                let all: Vec<_> =
                    kernels.iter().map(|kernel| kernel.signature.name.as_str()).collect();
                mistakes.push(format!(
                    "{}: there is no kernel {name:?}; the code has {}",
                    case.place.clone().unwrap_or(blank.file.clone()),
                    all.join(", ")
                ));
            }
            for &kernel in &chosen {
                let mut result = CaseResult {
                    kernel: Some(kernel.signature.name.clone()),
                    case: case.name.clone(),
                    case_index: index,
                    ..blank.clone()
                };
                match self.case(kernel, &narrowed(case, kernel, &chosen), &code, &mut result) {
                    Err(Halt::Mistake(mistake)) => mistakes.push(mistake),
                    _ => results.push(result.with_advice()),
                }
            }
        }
        (results, mistakes)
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

    fn is_simulated(&self) -> bool {
        self.device.info.kind == DeviceKind::Simulator
    }

    /// A memory checker sees more when buffers have their exact sizes.
    pub fn launch_of(&self, plan: &Plan) -> Launch {
        plan.launch(!self.is_simulated() && !self.options.debug)
    }

    fn case(
        &mut self,
        kernel: &Described,
        case: &Case,
        code: &Code,
        result: &mut CaseResult,
    ) -> Result<(), Halt> {
        let (exact, clues) =
            (self.suite.origin == Origin::Piglit, code.clues(&kernel.signature.name));
        let group = case.local.iter().flatten().copied().fold(1, usize::saturating_mul);
        if exact && group > kernel.signature.max_group {
            return Err(result.end(Verdict::Skipped, "its work-group is too large for this device"));
        }
        let plan = plan::plan(kernel, case, &clues, self.device.info.local_memory_bytes)?;
        let pieces = case
            .split
            .as_ref()
            .map(|split| split.passes(&plan))
            .transpose()
            .map_err(|why| format!("{}: {why}", case.place.as_deref().unwrap_or_default()))?;
        (result.assumed, result.plan) =
            (plan.assumptions(), self.options.draft.then(|| plan.clone()));
        let ran = self.launch(
            &plan,
            Launch { repeat: self.options.repeat, ..self.launch_of(&plan) },
            result,
        )?;
        // With repeats, the first run is the warm-up.
        let timed = &ran.kernel_us[usize::from(ran.kernel_us.len() > 1)..];
        (result.kernel_us, result.runs, result.transfer_us, result.compile_us) =
            (Some(Estimate::of(timed)), timed.len(), ran.transfer_us, ran.compile_us);
        if ran.compile_us > 2e6 {
            result.message = Some(format!(
                "the driver took {} to compile it for this launch",
                time(ran.compile_us)
            ));
        }
        let after = contents(&plan, &ran);
        for ((argument, &after), changed) in plan.arguments.iter().zip(&after).zip(&ran.changed) {
            result.changes.extend(changed.as_ref().map(|_| judge::change(argument, after)));
            let expected = argument.expected.as_ref().filter(|_| !self.options.bless);
            result.mismatches.extend(expected.and_then(|(element, expected, tolerance)| {
                judge::compare(&argument.name, *element, expected, after, *tolerance)
            }));
            if argument.is_writable() && !exact {
                result.outputs.push(Output {
                    name: argument.name.clone(),
                    element: argument.element,
                    data: after.to_vec(),
                    changed: changed.is_some(),
                });
            }

            if let Some(path) = argument.save.as_ref().filter(|_| self.saves) {
                let count = if argument.guessed_count {
                    judge::changed(argument, after)
                        .last()
                        .map_or(0, |last| last + 1)
                        .max(plan.size.global.iter().product())
                } else {
                    usize::MAX
                };
                let kept = &after[..count.min(argument.count()) * argument.element.bytes()];
                datafile::save(path, argument.element, kept).map_err(|error| {
                    format!("cannot save {}: {error}; choose another path", path.display())
                })?;
            }
        }
        match (result.mismatches.is_empty(), case.must_mismatch) {
            (false, false) => {
                return Err(result.end(Verdict::Mismatch, "the output is not what was expected"));
            }
            (true, true) => {
                return Err(
                    result.end(Verdict::Mismatch, "the output was expected to differ, and did not")
                );
            }
            _ => result.mismatches.clear(),
        }
        if let Some((split_plan, passes)) = pieces {
            let count = passes.len();
            let ran =
                self.launch(&split_plan, Launch { passes, ..self.launch_of(&split_plan) }, result)?;
            for ((argument, whole), in_pieces) in plan
                .arguments
                .iter()
                .zip(&after)
                .zip(contents(&split_plan, &ran))
                .filter(|((own, _), _)| own.is_writable())
            {
                let summed = in_pieces.len() > whole.len() && argument.element.scalar.is_float();
                let tolerance = argument
                    .expected
                    .as_ref()
                    .map_or(if summed { ROUNDING } else { Tolerance::default() }, |expected| {
                        expected.2
                    });
                result.mismatches.extend(judge::compare(
                    &argument.name,
                    argument.element,
                    whole,
                    &split::combine(argument, in_pieces)?,
                    tolerance,
                ));
            }
            if !result.mismatches.is_empty() {
                result.hint = Some("check that the kernel adds each piece's offset, in the unit that the manifest says".into());
                return Err(result.end(
                    Verdict::Mismatch,
                    format!("in {count} pieces, the output differs from the unsplit run"),
                ));
            }
            result.message = Some(format!("the same whole and in {count} pieces"));
        }
        if !exact && !self.options.debug {
            Scrutiny { trial: self, kernel, case, clues: &clues, plan: &plan }
                .warn(&after, result)?;
        }
        Ok(())
    }
}

/// Each argument's bytes after a run.
pub(super) fn contents<'a>(plan: &'a Plan, ran: &'a Ran) -> Vec<&'a [u8]> {
    plan.arguments
        .iter()
        .zip(&ran.changed)
        .map(|(argument, changed)| changed.as_ref().map_or(&argument.data[..], |after| after))
        .collect()
}

/// A case for several kernels gives each the arguments it has. One that none has stays, as a mistake.
fn narrowed(case: &Case, kernel: &Described, all: &[&Described]) -> Case {
    let has = |kernel: &Described, name: &str| {
        kernel
            .signature
            .parameters
            .iter()
            .enumerate()
            .any(|(index, own)| names(name, index, &own.name))
    };
    let mut case = case.clone();
    case.arguments
        .retain(|spec| has(kernel, &spec.name) || !all.iter().any(|other| has(other, &spec.name)));
    case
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
