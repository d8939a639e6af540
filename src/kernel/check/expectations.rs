//! Holds a launch's outputs against the values that its case states, and against its reference's.

use super::case_run::Stop;
use super::compare::{self, Matched, Mismatch, ROUNDING};
use super::reference::{self, Reference};
use super::result::CaseResult;
use super::verdict::{Judgement, Verdict};
use crate::kernel::data::Element;
use crate::kernel::execute::Executor;
use crate::kernel::infer::{Plan, PlanError};
use crate::kernel::spec::{Case, Origin, Tolerance};

/// What the comparisons of one launch have found so far.
#[derive(Default)]
struct Findings {
    matched: Vec<Matched>,
    mismatches: Vec<Mismatch>,
    has_large_difference: bool,
    notes: Vec<String>,
}

impl Findings {
    /// `what` is an argument's name, or that with a field's. It has `compared` numbers.
    fn compare(
        &mut self,
        what: &str,
        compared: usize,
        element: Element,
        [wanted, after]: [&[u8]; 2],
        tolerance: Tolerance,
    ) {
        let name = what.split('.').next().unwrap_or(what);
        let beyond = |tolerance| compare::mismatch(name, element, wanted, after, tolerance);
        match beyond(tolerance) {
            Some(mismatch) => {
                self.has_large_difference |= beyond(ROUNDING).is_some();
                self.mismatches.push(Mismatch { argument: what.into(), compared, ..mismatch });
            }
            None => self.matched.push(Matched { argument: what.into(), compared }),
        }
    }

    fn conclude(self, message: &str, origin: Origin, result: &mut CaseResult) -> Result<(), Stop> {
        result.matched.extend(self.matched);
        result.notes.extend(self.notes);
        if self.mismatches.is_empty() {
            return Ok(());
        }
        result.mismatches = self.mismatches;
        let setting = match origin {
            Origin::Flags => "--ulp, --rel-tol or --abs-tol",
            Origin::Manifest | Origin::Piglit => "a tolerance",
        };
        let hint = (!self.has_large_difference)
            .then(|| format!("differences this small may be rounding; allow them with {setting}"));
        Err(Judgement { hint, ..Judgement::new(Verdict::Mismatch, message) }.into())
    }
}

pub(super) fn against_expected(
    plan: &Plan,
    after: &[&[u8]],
    case: &Case,
    origin: Origin,
    result: &mut CaseResult,
) -> Result<(), Stop> {
    let mut findings = Findings::default();
    for (argument, after) in plan.arguments.iter().zip(after) {
        if let Some(expected) = &argument.expected {
            let (element, wanted) = (expected.element, argument.expected_data(expected, after)?);
            let compared = wanted.len() / element.bytes() * element.number_count();
            findings.compare(
                &argument.name,
                compared,
                element,
                [&wanted, after],
                expected.stated.tolerance,
            );
        }
        for (field, tolerance) in &argument.expected_fields {
            let listed =
                field.count().filter(|&count| argument.guessed_count && count <= argument.count);
            let count = listed.unwrap_or_else(|| argument.used_length(after, plan.problem_items));
            let mut wanted = after[..count * argument.element.bytes()].to_vec();
            field
                .write(argument.element, &mut wanted)
                .map_err(|cause| PlanError::argument(&argument.name, cause))?;
            let what = format!("{}.{}", argument.name, field.path);
            findings.compare(
                &what,
                count * field.slots.len(),
                argument.element,
                [&wanted, after],
                *tolerance,
            );
        }
    }
    if case.must_mismatch && std::mem::take(&mut findings.mismatches).is_empty() {
        let message = "the output was expected to differ, and did not";
        return Err(Judgement::new(Verdict::Mismatch, message).into());
    }
    findings.conclude("the output is not what was expected", origin, result)
}

pub(super) fn against_reference(
    plan: &Plan,
    after: &[&[u8]],
    reference: &mut Reference,
    executor: &mut Executor,
    result: &mut CaseResult,
) -> Result<(), Stop> {
    let mut findings = compare_with_reference(plan, after, reference, executor)?;
    if !findings.mismatches.is_empty() && reference.forget_other_build() {
        findings = compare_with_reference(plan, after, reference, executor)?;
    }
    let name = reference.name();
    if findings.matched.is_empty() && findings.mismatches.is_empty() {
        result.warnings.push(format!(
            "nothing was checked: neither it nor {name} changed an output that both have"
        ));
    }
    findings.conclude(
        &format!("the output differs from that of {name}"),
        executor.suite.origin,
        result,
    )
}

fn compare_with_reference(
    plan: &Plan,
    after: &[&[u8]],
    reference: &mut Reference,
    executor: &mut Executor,
) -> Result<Findings, Stop> {
    let (name, stated) = (reference.name().to_owned(), reference.against.tolerance);
    let answer = reference.answer(plan, executor)?;
    let mut findings = Findings::default();
    if !answer.assumed.is_empty() {
        findings.notes.push(format!("the reference {name} ran with {}", answer.assumed.join(", ")));
    }
    for ((argument, after), wanted) in plan.arguments.iter().zip(after).zip(&answer.outputs) {
        let Some(wanted) = wanted else { continue };
        if **wanted == *argument.data && *after == *argument.data {
            continue;
        }
        let allowed =
            if stated.is_none() { reference::rounding(argument, wanted, plan) } else { None };
        if let Some(Tolerance { absolute, relative, .. }) = allowed {
            findings.notes.push(format!(
                "{} may differ from {name}'s by {relative:.1e} of a value, or by {absolute:.1e}, as sums in another order can",
                argument.name
            ));
        }
        let element = argument.element;
        let count = argument.used_length(after, 1).max(argument.used_length(wanted, 1));
        let tolerance = stated.or(allowed).unwrap_or_default();
        let pair = [&wanted[..count * element.bytes()], after];
        findings.compare(&argument.name, count * element.number_count(), element, pair, tolerance);
    }
    Ok(findings)
}
