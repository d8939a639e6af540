//! Runs one case of one kernel, and holds what came back to what the case asks.

use super::argument::{Planned, Role};
use super::build::Described;
use super::case::{Case, Origin};
use super::clues::Clues;
use super::execute::Launch;
use super::extent::product;
use super::judge::{self, Matched, ROUNDING};
use super::plan::Plan;
use super::result::Halt;
use super::scrutiny::Scrutiny;
use super::split::{self, Pieces};
use super::trial::Trial;
use super::types::Kind;
use super::{CaseResult, Output, Tolerance, Verdict, datafile};
use crate::bus::Estimate;
use crate::units::{count, time};

impl Trial<'_> {
    pub(super) fn case(
        &mut self,
        kernel: &Described,
        case: &Case,
        clues: &Clues,
        result: &mut CaseResult,
    ) -> Result<(), Halt> {
        let exact = self.suite.origin == Origin::Piglit;
        self.admit(kernel, case, result)?;
        let plan = Plan::new(kernel, case, clues, self.abilities())?;
        let pieces = case.split.as_ref().map(|split| split.pieces(&plan)).transpose();
        let pieces = pieces.map_err(|why| case.placed(&Default::default(), why))?;
        result.assumed = plan.assumptions();
        result.plan = (self.options.draft || self.options.bless).then(|| plan.clone());

        let launch = Launch { repeat: self.options.repeat, ..self.launch_of(&plan) };
        let ran = self.launch(&plan, launch, result).inspect_err(|_| {
            let why =
                oversized_group(kernel, case).filter(|_| result.verdict == Verdict::LaunchError);
            let how = if result.origin == Origin::Manifest { "`local`" } else { "--local" };
            result.hint = why.map(|why| format!("{why}; lower {how}"));
        })?;
        // With repeats, the first run is the warm-up.
        let timed = &ran.kernel_us[usize::from(ran.kernel_us.len() > 1)..];
        (result.kernel_us, result.runs) = (Some(Estimate::of(timed)), timed.len());
        (result.transfer_us, result.compile_us) = (ran.transfer_us, ran.compile_us);
        if ran.compile_us > 2e6 {
            let took = time(ran.compile_us);
            result.notes.push(format!("the driver took {took} to compile it for this launch"));
        }

        let after = ran.contents(&plan);
        for (index, (argument, &after)) in plan.arguments.iter().zip(&after).enumerate() {
            let changed = ran.changed[index].is_some();
            result.changes.extend(changed.then(|| judge::change(argument, after)));
            if argument.is_writable() && !exact {
                let (name, element) = (argument.name.clone(), argument.element);
                result.outputs.push(Output { index, name, element, data: after.to_vec(), changed });
            }
            if self.saves {
                save(argument, after, &plan)?;
            }
        }
        compare(&plan, &after, case.must_mismatch, result)?;
        if let Some(pieces) = pieces {
            self.compare_in_pieces(&plan, &after, pieces, result)?;
        }
        if !exact && !self.options.debug {
            Scrutiny { trial: self, kernel, case, clues, plan: &plan }.warn(&after, result)?;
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
        let ran = self.launch(&plan, Launch { passes, ..self.launch_of(&plan) }, result)?;
        let runs = whole.arguments.iter().zip(after).zip(ran.contents(&plan));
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
