//! Holds a launch's outputs against the values that its case states, and against its reference's.
//! Output that neither covers is named.

use starpu_machine::units::count;

use super::compare::{self, Matched, Mismatch, ROUNDING};
use super::first_launch::Stop;
use super::reference::{Answer, Expected, Reference};
use super::result::CaseResult;
use super::rounding::{self, Differences, Followed};
use super::verdict::{Judgement, Verdict};
use crate::kernel::data::{Element, Slot};
use crate::kernel::execute::Executor;
use crate::kernel::plan::{Argument, Plan, PlanError};
use crate::kernel::spec::{Case, Origin, Tolerance};
use crate::kernel::trace::Inspection;

/// What one kind of comparison has found so far.
#[derive(Default)]
struct Findings {
    matched: Vec<Matched>,
    mismatches: Vec<Mismatch>,
    has_large_difference: bool,
    notes: Vec<String>,
    unchecked: Vec<String>,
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
        let mismatch = compare::mismatch(name, element, wanted, after, tolerance);
        self.add(what, compared, mismatch, compare::wrong_values(element, wanted, after, ROUNDING));
    }

    /// `beyond_rounding` is looked at only if there is a mismatch.
    fn add(
        &mut self,
        what: &str,
        compared: usize,
        mismatch: Option<Mismatch>,
        mut beyond_rounding: impl Iterator,
    ) {
        match mismatch {
            Some(mismatch) => {
                self.has_large_difference |= beyond_rounding.next().is_some();
                self.mismatches.push(Mismatch { argument: what.into(), compared, ..mismatch });
            }
            None => self.matched.push(Matched { argument: what.into(), compared }),
        }
    }

    fn conclude(self, message: &str, origin: Origin, result: &mut CaseResult) -> Result<(), Stop> {
        result.matched.extend(self.matched);
        result.notes.extend(self.notes);
        self.unchecked.into_iter().for_each(|what| result.leave_uncompared(what));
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

/// How much of one argument has been compared, from its start.
#[derive(Clone, Default)]
struct Covered {
    bytes: usize,
    /// Single fields, each with how many structs it was compared in.
    fields: Vec<(&'static Slot, usize)>,
}

pub(super) struct Comparison<'a> {
    plan: &'a Plan,
    /// Each argument's contents after the launch.
    after: &'a [&'a [u8]],
    inspection: Option<&'a Inspection>,
    origin: Origin,
    covered: Vec<Covered>,
    /// The name of the reference, once it has been compared with.
    reference: Option<String>,
    /// What the reference changed that the kernel has no namesake for, and in how many values.
    only_in_reference: Vec<(String, usize)>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        plan: &'a Plan,
        after: &'a [&'a [u8]],
        inspection: Option<&'a Inspection>,
        origin: Origin,
    ) -> Self {
        let covered = vec![Covered::default(); after.len()];
        Self {
            plan,
            after,
            inspection,
            origin,
            covered,
            reference: None,
            only_in_reference: vec![],
        }
    }

    pub fn with_expected(&mut self, case: &Case, result: &mut CaseResult) -> Result<(), Stop> {
        let mut findings = Findings::default();
        for ((argument, after), covered) in
            self.plan.arguments.iter().zip(self.after).zip(&mut self.covered)
        {
            if let Some(expected) = &argument.expected {
                let (element, wanted) =
                    (expected.element, argument.expected_data(expected, after)?);
                let compared = wanted.len() / element.bytes() * element.number_count();
                covered.bytes = wanted.len();
                let tolerance = expected.stated.tolerance;
                findings.compare(&argument.name, compared, element, [&wanted, after], tolerance);
            }
            for (field, tolerance) in &argument.expected_fields {
                let listed = field
                    .count()
                    .filter(|&count| argument.guessed_count && count <= argument.count);
                let count =
                    listed.unwrap_or_else(|| argument.used_length(after, self.plan.problem_items));
                let mut wanted = after[..count * argument.element.bytes()].to_vec();
                field
                    .write(argument.element, &mut wanted)
                    .map_err(|cause| PlanError::argument(&argument.name, cause))?;
                covered.fields.extend(field.slots.iter().map(|&slot| (slot, count)));
                let what = format!("{}.{}", argument.name, field.path);
                let compared = count * field.slots.len();
                findings.compare(&what, compared, argument.element, [&wanted, after], *tolerance);
            }
        }
        if case.must_mismatch && std::mem::take(&mut findings.mismatches).is_empty() {
            let message = "the output was expected to differ, and did not";
            return Err(Judgement::new(Verdict::Mismatch, message).into());
        }
        findings.conclude("the output is not what was expected", self.origin, result)
    }

    pub fn with_reference(
        &mut self,
        reference: &mut Reference,
        executor: &mut Executor,
        result: &mut CaseResult,
    ) -> Result<(), Stop> {
        let mut findings = self.compare_with_reference(reference, executor)?;
        if !findings.mismatches.is_empty() && reference.forget_other_build() {
            findings = self.compare_with_reference(reference, executor)?;
        }
        let name = self.reference.insert(reference.name().into());
        if findings.matched.is_empty() && findings.mismatches.is_empty() {
            findings.unchecked.push(format!(
                "nothing was checked: neither it nor {name} changed an output that both have"
            ));
        }
        findings.conclude(&format!("the output differs from that of {name}"), self.origin, result)
    }

    fn compare_with_reference(
        &mut self,
        reference: &mut Reference,
        executor: &mut Executor,
    ) -> Result<Findings, Stop> {
        let answer = reference.answer(self.plan, executor)?;
        let mut findings = Findings::default();
        if !answer.assumed.is_empty() {
            let assumed = answer.assumed.join(", ");
            findings.notes.push(format!("the reference {} ran with {assumed}", reference.name()));
        }
        self.only_in_reference = answer.unshared.clone();
        for (index, expected) in answer.outputs.iter().enumerate() {
            let argument = &self.plan.arguments[index];
            let Some(Expected { data, .. }) = expected.as_ref().filter(|_| !argument.is_scratch)
            else {
                continue;
            };
            self.covered[index].bytes = data.len();
            if **data != *argument.data || self.after[index] != *argument.data {
                self.compare_output(index, &answer, reference, executor, &mut findings);
            }
        }
        Ok(findings)
    }

    fn compare_output(
        &self,
        index: usize,
        answer: &Answer,
        reference: &Reference,
        executor: &mut Executor,
        findings: &mut Findings,
    ) {
        let (argument, after) = (&self.plan.arguments[index], self.after[index]);
        let Some(expected) = &answer.outputs[index] else { return };
        let Argument { name, element, .. } = argument;
        let length = argument.used_length(after, 1).max(argument.used_length(&expected.data, 1));
        let compared = length * element.number_count();
        let own = self.inspection.map(|inspection| Followed {
            inspection,
            parameter: index,
            element: *element,
        });
        let theirs = answer.inspection.as_deref().map(|inspection| Followed {
            inspection,
            parameter: expected.parameter,
            element: expected.element,
        });
        let mut pair = [&expected.data[..], after].map(|data| &data[..length * element.bytes()]);
        let sorted;
        let is_in_any_order =
            |side: &Followed| side.inspection.usage[side.parameter].is_in_any_order;
        let mut sides = [own, theirs];
        if sides.iter().flatten().any(is_in_any_order) {
            findings
                .notes
                .push(format!("atomics decide the order of {name}, so it is compared sorted"));
            sorted = pair.map(|data| sorted_elements(*element, data));
            (pair, sides) = (sorted.each_ref().map(|data| &data[..]), [None, None]);
        }
        if let Some(tolerance) = reference.against.tolerance {
            return findings.compare(name, compared, *element, pair, tolerance);
        }
        let tolerance = rounding::relative_tolerance(argument, &expected.data, self.plan);
        if let Some(Tolerance { relative, .. }) = tolerance {
            findings.notes.push(format!(
                "a value of {name} may differ from {}'s by {relative:.1e} of itself, or by its own rounding where terms cancel",
                reference.name()
            ));
        }
        let tolerance = tolerance.unwrap_or_default();
        let wrong = compare::wrong_values(*element, pair[0], pair[1], tolerance);
        let mut differences = Differences::new(wrong, *element, tolerance.relative, sides);
        differences.nudge(self.plan, &expected.data, |nudged| {
            Some(reference.run(nudged, None, executor).ok()?.outputs.swap_remove(index)?.data)
        });
        let mut mismatch = compare::summarise(name, *element, compared, differences.left());
        if let Some(few) = mismatch.take_if(|_| differences.may_be_close_calls(compared)) {
            findings.unchecked.push(format!(
                "{} of {name}, first {}, which differ where rounding could turn a comparison",
                count(few.differing, "value"),
                few.first[0].at
            ));
        }
        let beyond_rounding = compare::wrong_values(*element, pair[0], pair[1], ROUNDING);
        findings.add(name, compared, mismatch, beyond_rounding);
    }

    /// Warns of each output that the kernel changed beyond what was compared, if anything was.
    pub fn name_uncompared(&self, result: &mut CaseResult) {
        if self.reference.is_none() && result.matched.is_empty() {
            return;
        }
        let advice = |name: &str| match self.origin {
            Origin::Manifest => format!("if they do not matter, say scratch = [\"{name}\"]"),
            Origin::Flags | Origin::Piglit => {
                format!("if they do not matter, say --scratch {name}")
            }
        };
        for ((argument, after), covered) in
            self.plan.arguments.iter().zip(self.after).zip(&self.covered)
        {
            let Argument { name, element, .. } = argument;
            let Some((first, left)) = uncompared(argument, after, covered) else { continue };
            let (values, advice) = (count(left, "written value"), advice(name));
            result.leave_uncompared(match &self.reference {
                _ if covered.bytes > 0 || !covered.fields.is_empty() => format!(
                    "{values} of {name}, from {name}{}, which the expected values do not cover",
                    element.subscript(first)
                ),
                Some(other) => {
                    format!("{values} of {name}, which has no namesake in {other}; {advice}")
                }
                None => format!("{values} of {name}, of which nothing is expected; {advice}"),
            });
        }
        for (name, changed) in &self.only_in_reference {
            let (values, kernel) = (count(*changed, "written value"), &self.plan.kernel);
            let what =
                format!("{values} of the reference's {name}, which has no namesake in {kernel}");
            result.leave_uncompared(format!("{what}; {}", advice(name)));
        }
    }
}

/// The index of the first value that was changed and not compared, and how many there are.
fn uncompared(argument: &Argument, after: &[u8], covered: &Covered) -> Option<(usize, usize)> {
    if argument.is_scratch || !argument.has_contents() || covered.bytes >= after.len() {
        return None;
    }
    let element = argument.element;
    let is_covered = |index: usize| {
        let start = element.offset_of(index);
        let is_in_field = |(slot, structs): &(&Slot, usize)| {
            start % element.bytes() == slot.offset && start / element.bytes() < *structs
        };
        start < covered.bytes || covered.fields.iter().any(is_in_field)
    };
    let changed = compare::wrong_values(element, &argument.data, after, Tolerance::default());
    let mut left = changed.map(|value| value.index).filter(|&index| !is_covered(index));
    Some((left.next()?, 1 + left.count()))
}

fn sorted_elements(element: Element, data: &[u8]) -> Vec<u8> {
    let numbers = |one| element.numbers(one).map(|(scalar, bytes)| scalar.decode(bytes).as_f64());
    let mut elements: Vec<_> = data.chunks_exact(element.bytes()).collect();
    elements.sort_by(|first, second| {
        let orders =
            numbers(first).zip(numbers(second)).map(|(first, second)| first.total_cmp(&second));
        orders.fold(std::cmp::Ordering::Equal, std::cmp::Ordering::then)
    });
    elements.concat()
}
