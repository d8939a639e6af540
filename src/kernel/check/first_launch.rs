//! Runs one case of one kernel on one device, and holds what comes back to what the case asks.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use starpu_machine::units::count;

use super::compare::{self, Change, ROUNDING};
use super::expectations::Comparison;
use super::faults::{judge_launch_fault, kind_of_fault};
use super::output::{self, Output};
use super::proof;
use super::reference::{Reference, ReferenceFault};
use super::rerun::{self, Symptom};
use super::result::{Allowed, CaseResult};
use super::verdict::{Judgement, Verdict};
use crate::kernel::execute::{Executor, Launched, ParameterType};
use crate::kernel::plan::{Argument, Pieces, Plan, PlanError, Planner, product};
use crate::kernel::spec::{ArgumentSpec, Case, Located, Origin, Tolerance};
use crate::kernel::trace::{Depth, Inspection, Unfollowed};

#[derive(Clone, Copy, Default)]
pub struct CaseOptions {
    /// How many timed runs follow the first.
    pub repeat: usize,
    /// Whether the next launch is of another variant, and so probably on the same inputs.
    pub is_one_of_many: bool,
    /// Whether this device's outputs are the ones to save.
    pub save: bool,
    /// Whether what is odd but no failure gets a warning.
    pub warn: bool,
    /// Whether a kernel that passes is launched again, to see whether its results vary.
    pub rerun: bool,
    pub is_blessing: bool,
    /// Whether only the model has the kernel, since the device cannot build it.
    pub is_unbuilt: bool,
    /// How far the model inspects the launch, if at all.
    pub depth: Option<Depth>,
}

/// The case is at fault, not the kernel, so there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum CaseError {
    #[error(transparent)]
    Plan(#[from] Located<PlanError>),
    #[error("cannot save {}: {cause}; choose another path", path.display())]
    Save { path: PathBuf, cause: io::Error },
}

pub type Inspected = Result<Rc<Inspection>, Unfollowed>;

pub struct FinishedCase {
    pub result: CaseResult,
    /// The plan has released its contents, unless it is one of many. A case that was skipped has
    /// none.
    pub plan: Option<Plan>,
    pub outputs: Vec<Output>,
    /// What the model made of the launch, if it was asked.
    pub inspection: Option<Inspected>,
    /// Warnings of results that vary. A probe may yet find their cause, so they are kept apart.
    pub symptoms: Vec<Symptom>,
}

impl FinishedCase {
    pub fn without_launch(mut result: CaseResult, judgement: Judgement) -> Self {
        result.conclude(judgement);
        Self { result, plan: None, outputs: Vec::new(), inspection: None, symptoms: Vec::new() }
    }
}

/// Why the checks of a case ended early.
pub(super) enum Stop {
    Verdict(Judgement),
    Error(CaseError),
}

impl From<Judgement> for Stop {
    fn from(judgement: Judgement) -> Self {
        Self::Verdict(judgement)
    }
}

impl From<PlanError> for Stop {
    fn from(error: PlanError) -> Self {
        Self::Error(Located::<PlanError>::new(None, error).into())
    }
}

impl From<ReferenceFault> for Stop {
    fn from(fault: ReferenceFault) -> Self {
        match fault {
            ReferenceFault::Plan(error) => Self::Error(error.into()),
            ReferenceFault::Launch(judgement) => Self::Verdict(judgement),
        }
    }
}

pub struct CaseRun<'a> {
    pub executor: Executor<'a>,
    pub planner: Planner<'a>,
    pub case: &'a Case,
    pub reference: Option<Reference<'a>>,
    pub options: CaseOptions,
    /// This starts with the names and the build's time, and gathers what is found.
    pub result: CaseResult,
}

impl CaseRun<'_> {
    pub fn run(mut self) -> Result<FinishedCase, CaseError> {
        if let Some(reason) = self.reason_to_skip() {
            let skipped = Judgement::new(Verdict::Skipped, reason);
            return Ok(FinishedCase::without_launch(self.result, skipped));
        }
        let mut plan = self.planner.plan(self.case)?;
        let depth = self.options.depth.map(|depth| plan.depth_within(depth));
        let mut inspection = depth.map(|depth| self.planner.inspect(&plan, depth));
        // Outputs that are compared or kept belong to the guesses as they stand.
        let may_guess_again = !self.has_wanted_outputs() && !self.options.is_one_of_many;
        if let (Some(depth), Some(Ok(first))) = (depth.filter(|_| may_guess_again), &inspection)
            && let Some((safer, again)) = self.planner.safer(self.case, &plan, first, depth)
        {
            (plan, inspection) = (safer, Some(Ok(again)));
        }
        self.result.assumed.extend(plan.assumptions());
        self.result.notes.extend(plan.arguments.iter().flat_map(|argument| argument.notes.clone()));
        self.result.notes.dedup();

        let mut outputs = Vec::new();
        let followed = inspection.as_ref().and_then(|inspection| inspection.as_deref().ok());
        let checked = self.check(&plan, followed, &mut outputs);
        if followed.is_some_and(|inspection| inspection.found.iter().any(|found| found.is_wild())) {
            // Such a launch may have damaged its process, even if it survived.
            self.executor.helper.discard();
        }
        // Probes make their own inputs, and these need not take memory meanwhile.
        if !self.options.is_one_of_many {
            plan.release_contents();
        }
        let mut symptoms = Vec::new();
        match checked {
            Ok(found) => symptoms = found,
            Err(Stop::Verdict(judgement)) => self.conclude(judgement, &plan),
            Err(Stop::Error(error)) => return Err(error),
        }
        Ok(FinishedCase { result: self.result, plan: Some(plan), outputs, inspection, symptoms })
    }

    fn has_wanted_outputs(&self) -> bool {
        let is_wanted = |spec: &ArgumentSpec| {
            spec.is_output() || spec.fields.iter().any(|field| field.expect.is_some())
        };
        self.options.is_blessing
            || self.reference.is_some()
            || self.case.arguments.iter().any(is_wanted)
    }

    fn origin(&self) -> Origin {
        self.executor.suite.origin
    }

    fn reason_to_skip(&self) -> Option<String> {
        let kernel = self.planner.kernel;
        let is_unsupported =
            |declared: &ParameterType| matches!(declared, ParameterType::Unsupported);
        if let Some(index) = kernel.types.iter().position(is_unsupported) {
            let name = &kernel.signature.parameters[index].name;
            return Some(format!(
                "{name} cannot be supplied: only values, buffers, colour images and samplers can"
            ));
        }
        // piglit skips such a launch. Otherwise it is worth trying, since NVIDIA's driver promises
        // 256 and takes up to 1,024.
        if self.origin() == Origin::Piglit { self.oversized_group() } else { None }
    }

    fn oversized_group(&self) -> Option<String> {
        let group = product(self.case.local.as_ref()?);
        let most = self.planner.kernel.signature.max_group;
        (group > most).then(|| {
            format!("a work-group of {group} is more than the {most} that the driver promises it")
        })
    }

    /// `outputs` is filled even if a later check fails.
    fn check(
        &mut self,
        plan: &Plan,
        inspection: Option<&Inspection>,
        outputs: &mut Vec<Output>,
    ) -> Result<Vec<Symptom>, Stop> {
        let pieces = self.case.split.as_ref().map(|split| Pieces::new(split, plan)).transpose();
        let pieces = pieces.map_err(|error| {
            Stop::Error(Located::<PlanError>::new(self.case.place.as_ref(), error).into())
        })?;
        if let Some(inspection) = inspection {
            proof::note_allowed(inspection, plan, &mut self.result);
            if let Some(found) = proof::misled_by_contents(inspection)
                .filter(|_| !self.has_wanted_outputs() && !self.options.is_one_of_many)
            {
                self.result.leave_unchecked(
                    "a real launch, since no guesses were found that suit its indexes".into(),
                );
                let hint = "state the buffers that hold indexes, as with --arg NAME=@FILE";
                let message = format!("with guessed indexes, at {} {}", found.line, found.message);
                return Err(Judgement {
                    hint: Some(hint.into()),
                    ..Judgement::new(Verdict::Skipped, message)
                }
                .into());
            }
            proof::refusal(inspection, plan, &self.executor, self.has_wanted_outputs())
                .map_or(Ok(()), Err)?;
        }
        let suite = self.executor.suite;
        let proven = inspection.and_then(|inspection| proof::failing(inspection, plan));
        if self.options.is_unbuilt {
            let skipped = Judgement::new(
                Verdict::Skipped,
                "this device cannot build it, so only the model has looked at it",
            );
            return Err(proven.map_or(skipped, |found| proof::judge(found, suite)).into());
        }
        let changed = self.first_launch(plan).map_err(|judgement| match proven {
            Some(found) => {
                let of_model = proof::judge(found, suite);
                // What the device saw is the surer, unless it is only that something went wrong.
                if judgement.verdict == of_model.verdict {
                    Judgement { hint: of_model.hint, ..judgement }
                } else if judgement.verdict == Verdict::Crash {
                    of_model
                } else {
                    judgement
                }
            }
            None if judgement.verdict == Verdict::Crash && inspection.is_some_and(|own| own.is_whole() && own.is_clean()) => {
                let hint = "the model finds no fault in this launch, so the driver may be the cause; try another device or --check-memory";
                Judgement { hint: Some(hint.into()), ..judgement }
            }
            None => judgement,
        })?;
        let contents = self.keep_contents(plan, changed, outputs).map_err(Stop::Error)?;
        let after: Vec<&[u8]> = contents.iter().map(|data| &data[..]).collect();
        if let Some(found) = proven {
            return Err(proof::judge(found, suite).into());
        }
        let mut comparison = Comparison::new(plan, &after, inspection, suite.origin);
        comparison.with_expected(self.case, &mut self.result)?;
        if let Some(reference) = &mut self.reference {
            // The reference does the same work, so the model would not finish that either.
            if inspection.is_some_and(|inspection| !inspection.is_whole()) {
                reference.depth = Some(Depth::Glance);
            }
            comparison.with_reference(reference, &mut self.executor, &mut self.result)?;
        }
        if self.options.warn {
            comparison.name_uncompared(&mut self.result);
        }
        if let Some(pieces) = pieces {
            self.compare_with_pieces(plan, &after, &pieces)?;
        }
        if self.options.warn {
            self.warn(plan, &after);
        }
        if !self.options.rerun {
            return Ok(Vec::new());
        }
        let symptoms = rerun::symptoms(&mut self.executor, plan, &after, &mut self.result.trace);
        Ok(symptoms.map_err(|fault| judge_launch_fault(fault, plan))?)
    }

    /// Returns each argument's contents afterwards, or `None` if they did not change.
    fn first_launch(&mut self, plan: &Plan) -> Result<Vec<Option<Vec<u8>>>, Judgement> {
        let mut launch = plan.launch_for(&self.executor);
        launch.setup.repeat = self.options.repeat;
        if self.options.is_one_of_many {
            launch.expect_same_inputs_next();
        }
        let Launched { printed, outcome, allowed } =
            self.executor.launch(&launch, |contents| contents.read_if_different(&plan.inputs()));
        self.result.printed = Some(printed);
        if let Some(fault) = allowed
            && let Some(kind) = kind_of_fault(&fault).filter(|&kind| !self.result.has_allowed(kind))
        {
            let message = format!("{kind}: {}", judge_launch_fault(fault, plan).message);
            self.result.allowed.push(Allowed { kind, message });
        }
        let completed =
            outcome.map_err(|fault| self.blame_group_size(judge_launch_fault(fault, plan)))?;
        self.result.set_timings(&completed.timings);
        self.result.trace.extend(completed.timings.trace);
        Ok(completed.read)
    }

    fn blame_group_size(&self, mut judgement: Judgement) -> Judgement {
        if judgement.verdict == Verdict::LaunchError
            && let Some(why) = self.oversized_group()
        {
            let setting = if self.origin() == Origin::Manifest { "`local`" } else { "--local" };
            judgement.hint = Some(format!("{why}; lower {setting}"));
        }
        judgement
    }

    /// Notes the changes and saves what is to be saved. Returns every argument's contents, of
    /// which the unchanged ones share the plan's memory.
    fn keep_contents(
        &mut self,
        plan: &Plan,
        changed: Vec<Option<Vec<u8>>>,
        outputs: &mut Vec<Output>,
    ) -> Result<Vec<Arc<Vec<u8>>>, CaseError> {
        let mut contents = Vec::new();
        for (index, (argument, new_data)) in plan.arguments.iter().zip(changed).enumerate() {
            let changed = new_data.is_some();
            let data = new_data.map_or(argument.data.clone(), Arc::new);
            if changed {
                self.result.changes.push(Change::new(argument, &data));
            }
            if self.options.save
                && let Some(path) = &argument.save
            {
                output::save(path, argument, &data, plan)
                    .map_err(|cause| CaseError::Save { path: path.clone(), cause })?;
            }
            if argument.is_writable() && self.origin() != Origin::Piglit {
                let name = argument.name.clone();
                outputs.push(Output {
                    index,
                    name,
                    element: argument.element,
                    data: data.clone(),
                    changed,
                    is_scratch: argument.is_scratch,
                    used_bytes: argument.used_length(&data, plan.problem_items)
                        * argument.element.bytes(),
                });
            }
            contents.push(data);
        }
        Ok(contents)
    }

    fn compare_with_pieces(
        &mut self,
        whole: &Plan,
        after: &[&[u8]],
        pieces: &Pieces,
    ) -> Result<(), Stop> {
        let launch = pieces.launch_for(&self.executor);
        let launched = self.executor.launch(&launch, |contents| contents.read_if_different(after));
        let completed =
            launched.outcome.map_err(|fault| judge_launch_fault(fault, &pieces.plan))?;
        self.result.trace.extend(completed.timings.trace);

        for (index, argument) in whole.arguments.iter().enumerate() {
            let Some(in_pieces) = &completed.read[index] else { continue };
            if !argument.is_writable() || argument.is_scratch {
                continue;
            }
            let is_sum = in_pieces.len() > after[index].len();
            let tolerance = match &argument.expected {
                Some(expected) => expected.stated.tolerance,
                None if is_sum && argument.element.scalar.is_float() => ROUNDING,
                None => Tolerance::default(),
            };
            let combined = Pieces::combine(argument, in_pieces)?;
            let Argument { name, element, .. } = argument;
            let mismatch = compare::mismatch(name, *element, after[index], &combined, tolerance);
            self.result.mismatches.extend(mismatch);
        }

        let pieces = count(pieces.passes.len(), "piece");
        if self.result.mismatches.is_empty() {
            self.result.notes.push(format!("the same whole and in {pieces}"));
            return Ok(());
        }
        let message = format!("in {pieces}, the output differs from the unsplit run");
        let hint = "check that the kernel adds each piece's offset, \
                    in the unit that the manifest says";
        Err(Judgement { hint: Some(hint.into()), ..Judgement::new(Verdict::Mismatch, message) }
            .into())
    }

    /// Warns of new NaNs, and of outputs that nothing checks.
    fn warn(&mut self, plan: &Plan, after: &[&[u8]]) {
        // Guessed values may lie outside a sound kernel's domain here and there.
        let has_guessed_floats = |own: &Argument| {
            own.has_contents() && own.guessed_values && own.element.scalar.is_float()
        };
        let may_be_guesses = plan.forecast.as_ref().is_some_and(|own| !own.is_surely_non_finite)
            && plan.arguments.iter().any(has_guessed_floats);
        for (argument, after) in
            plan.arguments.iter().zip(after).filter(|(argument, _)| argument.is_writable())
        {
            match compare::new_nans(argument, after) {
                Some(nans) if may_be_guesses && !nans.are_all_changes => {
                    self.result.notes.push(format!("{}, perhaps from a guessed value", nans.text))
                }
                Some(nans) => self.result.warnings.push(nans.text),
                None => {}
            }
        }
        for spec in &self.case.arguments {
            if spec.awaits_blessing && !self.options.is_blessing {
                let warning =
                    format!("{} has no expected values yet; --bless records them", spec.name);
                self.result.warnings.push(warning);
            }
        }
    }

    /// A failure under guessed inputs may be the fault of a guess, unless it is a race.
    fn conclude(&mut self, mut judgement: Judgement, plan: &Plan) {
        // Blessed values were recorded from the very guesses that the manifest holds.
        let is_blessed = judgement.verdict == Verdict::Mismatch
            && self.case.against.is_none()
            && self.case.global.is_some()
            && plan.arguments.iter().all(|own| !own.guessed_values && !own.guessed_count);
        let setting = match self.origin() {
            Origin::Flags => Some("--arg NAME=VALUE, --arg 'NAME[COUNT]' or --global"),
            Origin::Manifest => Some("[case.args] and global"),
            Origin::Piglit => None,
        };
        if judgement.verdict.is_failure()
            && judgement.verdict != Verdict::Race
            && judgement.hint.is_none()
            && self.options.warn
            && !is_blessed
            && !self.result.assumed.is_empty()
            && let Some(setting) = setting
        {
            judgement.hint =
                Some(format!("an assumed size or value may be the cause; set it with {setting}"));
        }
        self.result.conclude(judgement);
    }
}
