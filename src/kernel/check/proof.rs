//! Decides what the model's inspection of a launch means for its verdict.

use starpu_machine::units::count;

use super::result::{Allowed, CaseResult};
use super::verdict::{Judgement, Verdict};
use crate::kernel::checkers::Kind;
use crate::kernel::execute::Executor;
use crate::kernel::plan::Plan;
use crate::kernel::source::Line;
use crate::kernel::spec::{Origin, Suite};
use crate::kernel::trace::{Found, Inspection, Unfollowed};

const MAX_LISTED_LINES: usize = 5;
/// What an inspection looks for.
pub const INSPECTED: &str = "overruns, races and unset values";

pub fn describe(found: &Found) -> String {
    format!("{} at {}: {}", found.kind, found.line, found.message)
}

/// Guard zones fail a write just outside a buffer whatever was guessed, so one that strays further
/// must fail too.
fn fails(found: &Found) -> bool {
    found.is_proven || found.writes_outside_buffer()
}

/// The finding that fails the case whatever the device does.
pub fn failing<'a>(inspection: &'a Inspection, plan: &Plan) -> Option<&'a Found> {
    inspection.found.iter().find(|found| fails(found) && !plan.allow.contains(&found.kind))
}

pub fn judge(found: &Found, suite: &Suite) -> Judgement {
    let hint = if !found.is_proven {
        None
    } else if suite.may_hide_guesses {
        Some(
            "in a manifest of format 1, what --init guessed counts as stated; if a guess is the \
             cause, correct it or write the manifest again with --init"
                .into(),
        )
    } else {
        let word = found.kind.word;
        let setting = match suite.origin {
            Origin::Manifest => format!("allow = [\"{word}\"]"),
            Origin::Flags | Origin::Piglit => format!("--allow {word}"),
        };
        Some(format!("no guess has a part in this; if it is meant, accept it with {setting}"))
    };
    Judgement { hint, ..Judgement::new(Verdict::of_kind(found.kind), describe(found)) }
}

/// The verdict of a launch that must not be made. A wild access may damage anything, and so lay the
/// blame on another buffer, and a barrier that is never completed may hang a device. A GPU gets no
/// guess that the model finds harmful, since a fault there is logged against the node.
pub fn refusal(
    inspection: &Inspection,
    plan: &Plan,
    executor: &Executor,
    has_wanted_outputs: bool,
) -> Option<Judgement> {
    let is_dangerous = |found: &Found| {
        let faults_a_gpu =
            found.is_harmful() && found.buffer().is_none() && !executor.is_isolated();
        found.is_wild()
            || faults_a_gpu
            || (found.is_proven && found.kind == Kind::DIVERGENT_BARRIER)
    };
    let is_harmful_guess = |found: &&Found| {
        let is_accepted =
            plan.allow.contains(&found.kind) && found.buffer().is_some() && !found.is_wild();
        !executor.is_isolated()
            && (found.is_wild() || (found.is_harmful() && !found.is_proven && !is_accepted))
    };
    let harmful =
        inspection.found.iter().filter(is_harmful_guess).min_by_key(|found| !found.is_wild());
    if executor.is_simulated() {
        return None;
    } else if let Some(found) = failing(inspection, plan) {
        let is_refused = harmful.is_some() || inspection.found.iter().any(is_dangerous);
        return is_refused.then(|| judge(found, executor.suite));
    }
    let Found { line, message, .. } = harmful?;
    let verdict = match harmful?.is_wild() {
        true => Verdict::OutOfBounds,
        false if has_wanted_outputs => Verdict::LaunchError,
        false => Verdict::Skipped,
    };
    let message =
        format!("at {line} {message}, so it was not launched on a device that others may use");
    let hint = "--check-memory runs it on Oclgrind; if an assumed size is the cause, state it";
    Some(Judgement { hint: Some(hint.into()), ..Judgement::new(verdict, message) })
}

/// The first stray access, if guessed indexes lead to each that there is and nothing is proven. It
/// then says nothing of the kernel.
pub fn misled_by_contents(inspection: &Inspection) -> Option<&Found> {
    let mut harmful = inspection.found.iter().filter(|found| found.is_harmful() || found.is_proven);
    let is_wild = harmful.clone().any(|found| found.is_wild() || found.writes_outside_buffer());
    harmful.clone().next().filter(|_| is_wild && harmful.all(|found| found.blames_contents))
}

pub fn note_allowed(inspection: &Inspection, plan: &Plan, result: &mut CaseResult) {
    let allowed =
        inspection.found.iter().filter(|found| fails(found) && plan.allow.contains(&found.kind));
    for found in allowed {
        let message = describe(found);
        if result.allowed.iter().all(|known| known.message != message) {
            result.allowed.push(Allowed { kind: found.kind, message });
        }
    }
}

/// Why the model could not run a launch to its end, other than for its size.
pub fn unfollowed<'a>(
    inspection: Result<&'a Inspection, &'a Unfollowed>,
) -> Option<&'a Unfollowed> {
    inspection.map_or_else(Some, |inspection| inspection.unfollowed.as_ref())
}

/// Says what was left out of a launch that the model could follow.
pub fn left_out(inspection: &Inspection) -> Vec<String> {
    let Inspection { items, items_run, unsure, .. } = inspection;
    let left = count(items - items_run, "work-item");
    let part = (!inspection.is_whole()).then(|| {
        format!("{INSPECTED} in {left} of {items}. The launch is too large to check whole, so its edges were checked")
    });
    let lines = (!unsure.is_empty()).then(|| {
        format!(
            "{INSPECTED} at {}, where they depend on what the model cannot compute",
            listed(unsure)
        )
    });
    part.into_iter().chain(lines).collect()
}

/// The first few of some lines.
pub fn listed(lines: &[Line]) -> String {
    let shown: Vec<_> = lines.iter().take(MAX_LISTED_LINES).map(ToString::to_string).collect();
    shown.join(", ") + if lines.len() > shown.len() { " and more" } else { "" }
}
