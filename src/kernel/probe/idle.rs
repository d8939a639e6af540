//! Tells a kernel that cannot do anything from one whose inputs gave it nothing to do.

use super::Probe;
use super::finding::Finding;
use super::other_inputs::OtherInputs;
use crate::kernel::check::{CaseResult, Verdict};
use crate::kernel::infer::{Argument, Plan};
use crate::kernel::model::{Purpose, Study};

/// Whether a kernel that has outputs seems to have done nothing.
pub fn was_idle(plan: &Plan, result: &CaseResult) -> bool {
    let has_printed = result.printed.as_ref().is_some_and(|text| !text.is_empty());
    let had_effect = !result.changes.is_empty() || !result.matched.is_empty() || has_printed;
    result.verdict == Verdict::Pass
        && !had_effect
        && plan.arguments.iter().any(Argument::is_writable)
}

/// No other values are safe to try in a struct whose fields are unknown.
fn is_zeroed_struct(argument: &Argument) -> bool {
    let is_zeroed = argument.guessed_values && argument.guessed_fields.is_none();
    is_zeroed && argument.element.is_struct && (argument.is_value() || argument.is_buffer())
}

fn may_act_on_other_inputs(study: &Study) -> bool {
    study.can_change_output.get()
        || study.inputs.iter().any(|input| input.purpose == Purpose::Switch)
}

impl Probe<'_, '_> {
    /// Adds a note or a warning to the result. Returns the faults that other guesses came upon.
    pub(super) fn explain_idleness(&mut self, result: &mut CaseResult) -> Vec<Finding> {
        let mut findings = Vec::new();
        let acts = self.acts_on_other_guesses(&mut findings);
        let note = if acts == Some(true) {
            "no output changed with these guesses, but it does with others".into()
        } else if acts.is_none()
            || !findings.is_empty()
            || self.planner.clues.study.is_some_and(may_act_on_other_inputs)
        {
            "no output changed with these inputs; state some that it acts on".into()
        } else if let Some(zeroed) =
            self.plan.arguments.iter().find(|argument| is_zeroed_struct(argument))
        {
            format!("no output changed, perhaps because {} is zeroed", zeroed.name)
        } else {
            result
                .warnings
                .push("no output changed: the kernel does nothing with these inputs".into());
            return findings;
        };
        result.notes.push(note);
        findings
    }

    /// `None` if there is no device on which they can safely be tried.
    fn acts_on_other_guesses(&mut self, findings: &mut Vec<Finding>) -> Option<bool> {
        let (planner, case, plan) = (self.planner, self.case, self.plan);
        let is_safe_here =
            self.executor.is_isolated() || (self.stand_in.is_none() && plan.forecast.is_some());
        let (device, executor) = if is_safe_here {
            (self.device.info.name.clone(), self.executor.reborrow())
        } else {
            let stand_in = self.stand_in.as_deref_mut()?;
            (stand_in.name.clone(), stand_in.executor(&self.executor, false))
        };
        Some(
            OtherInputs { executor, device: &device, planner, case, plan, findings }
                .acts_on_other_guesses(),
        )
    }
}
