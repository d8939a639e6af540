//! What is kept from one variant of a sweep to the next, and whether the variants agree.

use std::collections::HashMap;
use std::rc::Rc;

use crate::kernel::check::{Answer, CaseResult, FinishedCase, Judgement, Output, Verdict};
use crate::kernel::data::Fill;
use crate::kernel::execute::Executor;
use crate::kernel::plan::{Argument, Plan};
use crate::kernel::spec::{Case, Variant};
use crate::kernel::trace::Inspection;

/// The most sets of inputs whose outputs are held at a time, for each kernel and device.
const MAX_FIRST_PASSES: usize = 16;

#[derive(Default)]
pub struct Sweep {
    /// The scalars that were guessed for each kernel's first variant. The others get the same, or
    /// their times could not be compared.
    guesses: HashMap<String, Vec<(String, Fill)>>,
    /// The arguments of the last variant, whose data the next can share.
    pub last_arguments: Vec<Argument>,
    /// The others are by the device's index and the kernel's name.
    pub answers: HashMap<(usize, String), Option<Rc<Answer>>>,
    first_passes: HashMap<(usize, String), Vec<FirstPass>>,
    /// The kernels whose variants disagree, on any device.
    pub disputed: Vec<String>,
}

/// With nothing else to check them by, variants must agree with the first that passed on the same
/// inputs.
struct FirstPass {
    name: String,
    plan: Plan,
    outputs: Vec<Output>,
    inspection: Option<Rc<Inspection>>,
}

impl Sweep {
    /// The variant for one kernel, with the guesses that it shares with the others.
    pub fn as_it_was_run(&self, kernel: &str, variant: &Variant) -> Variant {
        let mut variant = variant.clone();
        variant.case.kernel = Some(kernel.into());
        self.repeat_guesses(kernel, &mut variant.case);
        variant
    }

    pub fn repeat_guesses(&self, kernel: &str, case: &mut Case) {
        for (name, fill) in self.guesses.get(kernel).into_iter().flatten() {
            case.guess(name, fill.clone());
        }
    }

    /// Fails a variant whose outputs are not those of an earlier one.
    pub fn note(
        &mut self,
        device: usize,
        variant: &Variant,
        finished: &mut FinishedCase,
        executor: &mut Executor,
    ) {
        let FinishedCase { result, plan: Some(plan), outputs, inspection, .. } = finished else {
            return;
        };
        self.last_arguments = plan.arguments.clone();
        let scalars = plan.arguments.iter().filter(|own| own.is_value() && !own.element.is_struct);
        let guessed = scalars.filter(|own| own.guessed_values);
        let guesses = guessed.map(|own| (own.name.clone(), own.fill.clone())).collect();
        self.guesses.entry(plan.kernel.clone()).or_insert(guesses);
        if result.verdict != Verdict::Pass
            || !result.matched.is_empty()
            || variant.case.variants_differ
        {
            return;
        }
        let inspection = inspection.clone().and_then(Result::ok);
        let known = self.first_passes.entry((device, plan.kernel.clone())).or_default();
        let Some(first) = known.iter().find(|first| plan.has_inputs_of(&first.plan)) else {
            if known.len() == MAX_FIRST_PASSES {
                let what = "whether it agrees with the others, since too many have other inputs";
                return result.leave_unchecked(what.into());
            }
            let (name, plan, outputs) = (variant.name(), plan.clone(), std::mem::take(outputs));
            return known.push(FirstPass { name, plan, outputs, inspection });
        };
        // A reduction leaves one result for each group, so other groups give other results.
        let is_by_group = |output: &Output| {
            let mut changes = result.changes.iter().filter(|change| change.argument == output.name);
            plan.groups() != first.plan.groups()
                && changes
                    .any(|change| plan.groups().is_some_and(|groups| change.elements <= groups))
        };
        let (by_group, others): (Vec<_>, Vec<_>) =
            outputs.iter().zip(&first.outputs).partition(|(own, _)| is_by_group(own));
        for (own, theirs) in others {
            let inspections = [inspection.as_deref(), first.inspection.as_deref()];
            result.mismatches.extend(own.mismatch_with(theirs, inspections, plan, executor));
        }
        for (own, _) in by_group {
            result.leave_unchecked(format!(
                "whether {} agrees with that of {}, since it has a value for each group",
                own.name, first.name
            ));
        }
        if !result.mismatches.is_empty() {
            self.disputed.push(plan.kernel.clone());
            disagree(result, &first.name);
        }
    }
}

fn disagree(result: &mut CaseResult, other: &str) {
    let message =
        format!("it differs from {other} on the same inputs, so no variant is saved or handed on");
    let hint = "--expect or --against tells which is right; if they are meant to differ, say --variants-differ";
    result.conclude(Judgement {
        hint: Some(hint.into()),
        ..Judgement::new(Verdict::Mismatch, message)
    });
}
