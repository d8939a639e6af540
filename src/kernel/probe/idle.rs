//! Tells a kernel that cannot do anything from one whose inputs gave it nothing to do.

use crate::kernel::check::{CaseResult, Verdict};
use crate::kernel::plan::study::{Purpose, Study};
use crate::kernel::plan::{Argument, Plan};

/// Whether a kernel that has outputs seems to have done nothing.
pub fn was_idle(plan: &Plan, result: &CaseResult) -> bool {
    let has_printed = result.printed.as_ref().is_some_and(|text| !text.is_empty());
    let had_effect = !result.changes.is_empty() || !result.matched.is_empty() || has_printed;
    result.verdict == Verdict::Pass
        && !had_effect
        && plan.arguments.iter().any(Argument::is_writable)
}

fn is_zeroed_struct(argument: &Argument) -> bool {
    let is_zeroed = argument.guessed_values && argument.guessed_fields.is_none();
    is_zeroed && argument.element.is_struct && (argument.is_value() || argument.is_buffer())
}

fn may_act_on_other_inputs(study: &Study) -> bool {
    study.has_compared_data.get()
        || study.inputs.iter().any(|input| input.purpose == Purpose::Switch)
}

/// Adds a note or a warning to the result. The study must have been reviewed, on other inputs.
pub fn explain(plan: &Plan, study: Option<&Study>, result: &mut CaseResult) {
    if study.is_some_and(|study| study.has_changed_output.get()) {
        result.notes.push("no output changed with these inputs, but it does with others".into());
    } else if let Some(zeroed) = plan.arguments.iter().find(|argument| is_zeroed_struct(argument)) {
        result.notes.push(format!("no output changed, perhaps because {} is zeroed", zeroed.name));
    } else if study.is_none_or(may_act_on_other_inputs) {
        result.notes.push("no output changed with these inputs; state some that it acts on".into());
    } else {
        result.warnings.push("no output changed: the kernel does nothing with these inputs".into());
    }
}
