//! Runs one case of one kernel, and holds what came back to what the case asks.

use std::sync::Arc;

use crate::kernel::CaseResult;
use crate::kernel::Tolerance;
use crate::kernel::Verdict;
use crate::kernel::check::judge::{self, Matched, ROUNDING};
use crate::kernel::check::probes::Scrutiny;
use crate::kernel::data::datafile;
use crate::kernel::data::element::Element;
use crate::kernel::execute::build::Described;
use crate::kernel::execute::contents::merged;
use crate::kernel::execute::launch::{Launch, Timings};
use crate::kernel::execute::trial::Trial;
use crate::kernel::execute::types::Kind;
use crate::kernel::infer::argument::{Planned, Role};
use crate::kernel::infer::clues::Clues;
use crate::kernel::infer::extent::product;
use crate::kernel::infer::plan::Plan;
use crate::kernel::infer::split::{self, Pieces};
use crate::kernel::result::Halt;
use crate::kernel::spec::case::{Case, Origin};
use starpu_machine::bus::Estimate;
use starpu_machine::units::{count, time};

/// A buffer or an image that the kernel may write, after it ran.
pub struct Output {
    /// Its place among the arguments.
    pub index: usize,
    pub name: String,
    pub element: Element,
    pub data: Arc<Vec<u8>>,
    pub changed: bool,
}

/// What a case leaves for manifests and for other devices, as far as it got.
#[derive(Default)]
pub struct Remains {
    /// Without its contents.
    pub plan: Option<Plan>,
    pub outputs: Vec<Output>,
}

impl Trial<'_> {
    /// `saves` says whether this device's outputs are the ones to save.
    pub fn run_case(
        &mut self,
        kernel: &Described,
        case: &Case,
        clues: &Clues,
        saves: bool,
        result: &mut CaseResult,
    ) -> (Result<(), Halt>, Remains) {
        let planned = self.admit(kernel, case, result);
        let mut plan =
            match planned.and_then(|()| Ok(Plan::new(kernel, case, clues, self.abilities())?)) {
                Ok(plan) => plan,
                Err(halt) => return (Err(halt), Remains::default()),
            };
        result.assumed = plan.assumptions();
        result.notes.extend(plan.arguments.iter().flat_map(|argument| argument.notes.clone()));
        result.notes.dedup();

        let mut outputs = Vec::new();
        let ending = self.run_planned(kernel, case, &plan, saves, &mut outputs, result);
        // Probes make their own inputs, and these need not take memory meanwhile.
        plan.release_contents();
        if ending.is_ok() && self.looks_further() {
            Scrutiny { trial: self, kernel, case, clues, plan: &plan }.probe_other_inputs(result);
        }
        (ending, Remains { plan: Some(plan), outputs })
    }

    fn looks_further(&self) -> bool {
        self.suite.origin != Origin::Piglit && !self.options.debug
    }

    fn run_planned(
        &mut self,
        kernel: &Described,
        case: &Case,
        plan: &Plan,
        saves: bool,
        outputs: &mut Vec<Output>,
        result: &mut CaseResult,
    ) -> Result<(), Halt> {
        let pieces = case.split.as_ref().map(|split| split.pieces(plan)).transpose();
        let pieces = pieces.map_err(|why| case.placed(&Default::default(), why))?;
        let launch = Launch { repeat: self.options.repeat, ..self.launch_of(plan) };
        let ran = self.launch(plan, launch, result, |contents| contents.other_than(&plan.inputs()));
        let (changed, timings) = ran.inspect_err(|_| {
            let why =
                oversized_group(kernel, case).filter(|_| result.verdict == Verdict::LaunchError);
            let how = if result.origin == Origin::Manifest { "`local`" } else { "--local" };
            result.hint = why.map(|why| format!("{why}; lower {how}"));
        })?;
        note_times(&timings, result);

        let mut contents = Vec::new();
        for (index, (argument, changed)) in plan.arguments.iter().zip(changed).enumerate() {
            let is_changed = changed.is_some();
            let data = changed.map_or(argument.data.clone(), Arc::new);
            result.changes.extend(is_changed.then(|| judge::change(argument, &data)));
            if saves {
                save(argument, &data, plan)?;
            }
            if argument.is_writable() && self.suite.origin != Origin::Piglit {
                let (name, element) = (argument.name.clone(), argument.element);
                outputs.push(Output {
                    index,
                    name,
                    element,
                    data: data.clone(),
                    changed: is_changed,
                });
            }
            contents.push(data);
        }
        let after: Vec<&[u8]> = contents.iter().map(|data| &data[..]).collect();
        compare(plan, &after, case.must_mismatch, result)?;
        if let Some(pieces) = pieces {
            self.compare_in_pieces(plan, &after, pieces, result)?;
        }
        if self.looks_further() {
            crate::kernel::check::probes::check_outputs(self, plan, &after, result)?;
        }
        Ok(())
    }

    /// Ends a case that this device or this tool cannot launch.
    fn admit(&self, kernel: &Described, case: &Case, result: &mut CaseResult) -> Result<(), Halt> {
        let signature = &kernel.signature;
        if let Some(odd) = kernel.kinds.iter().position(|kind| matches!(kind, Kind::Unsupported)) {
            let name = &signature.parameters[odd].name;
            return Err(result.end(
                Verdict::Skipped,
                format!(
                    "{name} cannot be supplied: only values, buffers, colour images and samplers can"
                ),
            ));
        }
        match oversized_group(kernel, case) {
            Some(why) if self.suite.origin == Origin::Piglit => {
                Err(result.end(Verdict::Skipped, why))
            }
            _ => Ok(()),
        }
    }

    fn compare_in_pieces(
        &mut self,
        whole: &Plan,
        after: &[&[u8]],
        Pieces { plan, passes }: Pieces,
        result: &mut CaseResult,
    ) -> Result<(), Halt> {
        let pieces = count(passes.len(), "piece");
        let launch = Launch { passes, ..self.launch_of(&plan) };
        let (differing, _) =
            self.launch(&plan, launch, result, |contents| contents.other_than(after))?;
        let runs = whole.arguments.iter().zip(after).zip(merged(after, &differing));
        for ((own, unsplit), in_pieces) in runs.filter(|((own, _), _)| own.is_writable()) {
            let tolerance = match &own.expected {
                Some(expected) => expected.stated.tolerance,
                None if in_pieces.len() > unsplit.len() && own.element.scalar.is_float() => {
                    ROUNDING
                }
                None => Tolerance::default(),
            };
            let combined = split::combine(own, in_pieces)?;
            result.mismatches.extend(judge::compare(
                &own.name,
                own.element,
                unsplit,
                &combined,
                tolerance,
            ));
        }
        if !result.mismatches.is_empty() {
            let hint = "check that the kernel adds each piece's offset, in the unit that the manifest says";
            result.hint = Some(hint.into());
            let why = format!("in {pieces}, the output differs from the unsplit run");
            return Err(result.end(Verdict::Mismatch, why));
        }
        result.notes.push(format!("the same whole and in {pieces}"));
        Ok(())
    }
}

fn note_times(timings: &Timings, result: &mut CaseResult) {
    // With repeats, the first run is the warm-up.
    let timed = &timings.kernel_us[usize::from(timings.kernel_us.len() > 1)..];
    result.kernel_us = Some(Estimate::of(timed));
    result.runs = timed.len();
    result.transfer_us = timings.transfer_us;
    result.compile_us = timings.compile_us;
    if timings.compile_us > 2e6 {
        let took = time(timings.compile_us);
        result.notes.push(format!("the driver took {took} to compile it for this launch"));
    }
}

/// Such a launch is still worth trying: NVIDIA's driver promises 256 and takes up to 1,024.
fn oversized_group(kernel: &Described, case: &Case) -> Option<String> {
    let (group, most) = (product(case.local.as_ref()?), kernel.signature.max_group);
    (group > most).then(|| {
        format!("a work-group of {group} is more than the {most} that the driver promises it")
    })
}

fn compare(
    plan: &Plan,
    after: &[&[u8]],
    must_mismatch: bool,
    result: &mut CaseResult,
) -> Result<(), Halt> {
    let mut only_rounding = true;
    for (argument, after) in plan.arguments.iter().zip(after) {
        let Some(expected) = &argument.expected else { continue };
        let (element, wanted) = (expected.element, argument.wanted(expected, after)?);
        let within = |tolerance| judge::compare(&argument.name, element, &wanted, after, tolerance);
        match within(expected.stated.tolerance) {
            Some(mismatch) => {
                only_rounding &= element.scalar.is_float() && within(ROUNDING).is_none();
                result.mismatches.push(mismatch);
            }
            None => result.matched.push(Matched {
                argument: argument.name.clone(),
                compared: element.values(&wanted).count(),
            }),
        }
    }
    match (result.mismatches.is_empty(), must_mismatch) {
        (false, false) => {
            let how = match result.origin {
                Origin::Flags => "--ulp, --rel-tol or --abs-tol",
                _ => "a tolerance",
            };
            result.hint = only_rounding
                .then(|| format!("differences this small may be rounding; allow them with {how}"));
            Err(result.end(Verdict::Mismatch, "the output is not what was expected"))
        }
        (true, true) => {
            Err(result.end(Verdict::Mismatch, "the output was expected to differ, and did not"))
        }
        _ => {
            result.mismatches.clear();
            Ok(())
        }
    }
}

/// Of a roomy buffer, what the launch covers or the kernel wrote is kept.
fn save(argument: &Planned, after: &[u8], plan: &Plan) -> Result<(), String> {
    let Some(path) = &argument.save else { return Ok(()) };
    let count = match argument.role {
        Role::Buffer { .. } if argument.guessed_count => {
            argument.written(after).max(plan.items).min(argument.count())
        }
        _ => argument.count(),
    };
    datafile::save(path, argument.element, &after[..count * argument.element.bytes()])
        .map_err(|error| format!("cannot save {}: {error}; choose another path", path.display()))
}
