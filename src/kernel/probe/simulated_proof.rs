//! Has Oclgrind check a stated launch that the model cannot follow.

use super::Probe;
use super::stand_in::Tried;
use crate::kernel::check::{Judgement, Verdict};
use crate::kernel::data::{Fill, Number};
use crate::kernel::plan::Argument;
use crate::kernel::spec::Case;

/// A plan with more work-items than this would keep Oclgrind busy for seconds.
pub const MAX_SIMULATED_ITEMS: usize = 4096;

impl Probe<'_, '_> {
    /// Returns `None` if the check cannot be made. Oclgrind does not say what a fault depends on.
    /// So all but the buffers' contents must be stated, and a fault must stay when those change.
    pub(super) fn prove_on_oclgrind(&mut self) -> Option<Result<(), Judgement>> {
        let (planner, plan) = (self.planner, self.plan);
        let is_guess = |own: &Argument| {
            if own.is_value() {
                own.has_guessed_bytes()
            } else {
                own.is_count_guess && own.count > 1
            }
        };
        let has_guess = plan.extent.is_global_guessed
            || (plan.extent.is_group_guessed && planner.models.outline.uses_groups())
            || plan.arguments.iter().any(is_guess);
        if has_guess || plan.problem_items > MAX_SIMULATED_ITEMS || self.case.reads_a_stream() {
            return None;
        }
        let oclgrind = self.stand_in.as_deref_mut().filter(|stand_in| stand_in.is_oclgrind())?;
        let mut try_with = |fill: Option<&Fill>| {
            let change = |case: &mut Case| {
                for (spec, own) in case.arguments.iter_mut().zip(&plan.arguments) {
                    if own.is_buffer() && own.guessed_bytes == [true] {
                        spec.fill = fill.cloned().or(spec.fill.take());
                    }
                }
            };
            let plan = planner.plan_with(self.case, change).ok()?;
            Some(oclgrind.try_plan(plan, planner.kernel, true, &self.executor))
        };
        let finding = match try_with(None)? {
            Tried::Faulty(finding) => finding,
            Tried::Clean { .. } => return Some(Ok(())),
            Tried::Undecided => return None,
        };
        if plan.arguments.iter().any(|own| own.is_buffer() && own.has_guessed_bytes()) {
            let zero = Number::Integer(0);
            for fill in [Fill::single(zero), Fill::Range { start: zero, step: Number::Integer(1) }]
            {
                // A range may not fit a narrow type.
                let stays =
                    |tried| matches!(tried, Tried::Faulty(again) if again.kind == finding.kind);
                try_with(Some(&fill)).is_none_or(stays).then_some(())?;
            }
        }
        Some(Err(Judgement::new(Verdict::of_kind(finding.kind), self.suspected(&finding).message)))
    }
}
