//! Further runs of a kernel that passed, which look for what deserves a warning.

use crate::kernel::CaseResult;
use crate::kernel::Fill;
use crate::kernel::check::judge;
use crate::kernel::data::element::Number;
use crate::kernel::execute::build::Described;
use crate::kernel::execute::launch::{Launch, Value};
use crate::kernel::execute::trial::Trial;
use crate::kernel::infer::argument::{Planned, Role};
use crate::kernel::infer::clues::{Clues, Meaning};
use crate::kernel::infer::plan::Plan;
use crate::kernel::result::Halt;
use crate::kernel::spec::case::Case;
use starpu_machine::units::count;

pub struct Scrutiny<'a, 'b> {
    pub trial: &'a mut Trial<'b>,
    pub kernel: &'a Described,
    pub case: &'a Case,
    pub clues: &'a Clues<'a>,
    pub plan: &'a Plan,
}

impl Scrutiny<'_, '_> {
    pub fn probe_other_inputs(mut self, result: &mut CaseResult) {
        let plan = self.plan;
        let has_outputs = plan.arguments.iter().any(Planned::is_writable);
        let has_spoken = !result.matched.is_empty()
            || result.printed.as_ref().is_some_and(|text| !text.is_empty());
        if result.changes.is_empty() && !has_spoken && has_outputs {
            self.explain_idleness(result);
        }
        result.warnings.extend(self.off_by_one().unwrap_or_default());

        let unblessed =
            self.case.arguments.iter().filter(|spec| spec.unblessed && !self.trial.options.bless);
        result.warnings.extend(
            unblessed.map(|spec| {
                format!("{} has no expected values yet; --bless records them", spec.name)
            }),
        );
        let (asked, given) = (self.clues.dimensions(), plan.size.global.len());
        if asked > given {
            let asked = count(asked, "dimension");
            result.notes.push(format!("the code asks for {asked}, and the launch has {given}"));
        }
        let mut buffers =
            plan.arguments.iter().filter(|own| matches!(own.role, Role::Buffer { .. }));
        if let Some(roomy) = buffers.find(|own| own.guessed_count && self.trial.is_simulated()) {
            result.notes.push(format!(
                "guessed lengths are roomy and hide small overruns; give the real ones, as in '{}[COUNT]'",
                roomy.name
            ));
        }
    }

    fn explain_idleness(&mut self, result: &mut CaseResult) {
        let mut arguments = self.plan.arguments.iter();
        let zeroed = arguments.find(|own| {
            own.element.is_struct
                && own.guessed_values
                && matches!(own.role, Role::Value | Role::Buffer { .. })
        });
        if self.acts_on_other_guesses() {
            result
                .notes
                .push("no output changed with these guesses, but it does with others".into());
        } else if let Some(zeroed) = zeroed {
            // No other values are safe to try in a struct whose fields are unknown.
            result
                .notes
                .push(format!("no output changed, perhaps because {} is zeroed", zeroed.name));
        } else {
            result
                .warnings
                .push("no output changed: the kernel does nothing with these inputs".into());
        }
    }

    /// Runs other inputs, and says for each argument whether the kernel changed an element before
    /// the one at `boundary`, that one, and one after it. These inputs are not the case's own, so
    /// neither is a fault under them.
    fn probe(&mut self, case: &Case, boundary: usize) -> Option<Vec<[bool; 3]>> {
        // A pipe has nothing more to give.
        let mut fills = case.arguments.iter().flat_map(|spec| {
            spec.fill.iter().chain(spec.expect.as_ref().map(|expect| &expect.fill))
        });
        if fills.any(Fill::is_stream) {
            return None;
        }
        let plan = Plan::new(self.kernel, case, self.clues, self.trial.abilities()).ok()?;
        let mut unused = CaseResult::new(self.trial.suite, self.trial.device);
        let ran = self.trial.launch(&plan, self.trial.launch_of(&plan), &mut unused, |contents| {
            let mut written = vec![[false; 3]; plan.arguments.len()];
            contents.visit(|index, offset, after| {
                let Planned { data, element, .. } = &plan.arguments[index];
                for changed in judge::changed(*element, &data[offset..], after) {
                    let zone = (changed + offset / element.bytes()).cmp(&boundary);
                    written[index][(zone as i8 + 1) as usize] = true;
                }
            })?;
            Ok(written)
        });
        ran.ok().map(|(written, _)| written)
    }

    /// A sound kernel may skip a border as wide as the launch, or act only on some modes and
    /// values. No integer is tried at 0, which could be the step of a loop.
    fn acts_on_other_guesses(&mut self) -> bool {
        let plan = self.plan;
        let has_guesses = plan.arguments.iter().any(|argument| argument.guessed_values);
        let guesses = [(1, 0.5, 0.25), (2, 0.5, -1.0), (3, 0.01, -4.0), (4, 2.0, -4.0)];
        has_guesses
            && guesses.into_iter().any(|(integer, real, lowest)| {
                let mut case = self.case.clone();
                if plan.arguments.iter().all(|argument| argument.guessed_values)
                    && plan.size.global.len() == 2
                {
                    case.global
                        .get_or_insert(plan.size.global.iter().map(|extent| extent * 4).collect());
                }
                for argument in plan.arguments.iter().filter(|argument| argument.guessed_values) {
                    case.argument(&argument.name).fill =
                        match (argument.role, argument.element.scalar.is_float()) {
                            (Role::Value, true) => Some(Fill::List(vec![Number::Real(real)])),
                            (Role::Value, _)
                                if !argument.element.is_struct
                                    && self.clues.meaning(&argument.name) == Meaning::Other =>
                            {
                                Some(Fill::List(vec![Number::Integer(integer)]))
                            }
                            (Role::Buffer { .. } | Role::Image(..), true) => {
                                Some(Fill::Random(Some((lowest, f64::max(1.0, -lowest)))))
                            }
                            _ => None,
                        };
                }
                self.probe(&case, 0).is_some_and(|written| written.as_flattened().contains(&true))
            })
    }

    /// A roomy buffer hides `i <= n`. It shows with more work-items than `n`, as a write at `n`
    /// and none after it. Several seeds, because a written value can equal the one it replaces.
    fn off_by_one(&mut self) -> Option<Vec<String>> {
        let plan = self.plan;
        let (bound, &[items]) =
            (plan.arguments.iter().find(|argument| argument.is_size)?, &plan.size.global[..])
        else {
            return None;
        };
        let all_guessed = plan.arguments.iter().all(|argument| argument.guessed_values);
        let limit = if all_guessed { (items * 25 / 64).min(100) } else { bound.size()? };
        if limit == 0 || limit.saturating_add(8) > items {
            return None;
        }
        let mut case =
            Case { global: Some(vec![items]), local: plan.size.local.clone(), ..self.case.clone() };
        if bound.guessed_values {
            case.argument(&bound.name).fill =
                Some(Fill::List(vec![Number::Integer(limit as i128)]));
        }
        // Whether each buffer was written before the count, at it, and after it.
        let mut written = vec![[false; 3]; plan.arguments.len()];
        for _ in 0..4 {
            let now = self.probe(&case, limit)?;
            for (zone, is_written) in written.as_flattened_mut().iter_mut().zip(now.as_flattened())
            {
                *zone |= is_written;
            }
            case.seed = case.seed.wrapping_add(1);
        }
        let suspects =
            plan.arguments.iter().zip(written).filter(|(_, zones)| *zones == [true, true, false]);
        Some(suspects.map(|(argument, _)| format!("with {0}={limit} it wrote {1}[{limit}], one past the count: is a test against {0} off by one?", bound.name, argument.name)).collect())
    }
}

/// Warns of new NaNs, and of outputs that differ in a second run. `after` is each argument's bytes
/// after the first.
pub fn check_outputs(
    trial: &mut Trial,
    plan: &Plan,
    after: &[&[u8]],
    result: &mut CaseResult,
) -> Result<(), Halt> {
    let outputs = plan.arguments.iter().zip(after).filter(|(argument, _)| argument.is_writable());
    result
        .warnings
        .extend(outputs.filter_map(|(argument, after)| judge::new_nans(argument, after)));
    repeat(trial, plan, after, result)
}

/// Runs the kernel again with other bytes around the buffers whose lengths are stated. If the
/// outputs differ, further runs tell a stray read from a kernel that is unsteady anyway.
fn repeat(
    trial: &mut Trial,
    plan: &Plan,
    after: &[&[u8]],
    result: &mut CaseResult,
) -> Result<(), Halt> {
    let is_stated = |&index: &usize| {
        let own = &plan.arguments[index];
        matches!(own.role, Role::Buffer { guarded: true, .. }) && !own.guessed_count
    };
    let stated: Vec<_> = (0..plan.arguments.len()).filter(is_stated).collect();
    let mut difference = |refilled: &[usize]| -> Result<Option<String>, Halt> {
        let launch = with_other_guards(trial.launch_of(plan), refilled);
        let (first_difference, _) = trial.launch(plan, launch, result, |contents| {
            let mut first_difference = None;
            contents.visit(|index, offset, second| {
                let Planned { name, element, .. } = &plan.arguments[index];
                if first_difference.is_none()
                    && let Some(place) =
                        judge::first_difference(*element, &after[index][offset..], second)
                {
                    let place = place + offset / element.bytes() * element.lanes;
                    first_difference = Some(format!("{name}{}", element.subscript(place)));
                }
            })?;
            Ok(first_difference)
        })?;
        Ok(first_difference)
    };
    let Some(at) = difference(&stated)? else { return Ok(()) };
    let mut suspects = Vec::new();
    if !stated.is_empty() && difference(&[])?.is_none() {
        for &index in &stated {
            suspects.extend(difference(&[index])?.map(|_| &plan.arguments[index]));
        }
    }
    if suspects.is_empty() {
        result.warnings.push(format!(
                "two runs gave different results, first at {at}: look for a race or uninitialised memory"
            ));
    }
    result.warnings.extend(suspects.iter().map(|own| {
        format!(
            "it seems to read outside the {} of {}: the result depends on the memory around them",
            count(own.count(), "element"),
            own.name
        )
    }));
    Ok(())
}

/// As floats the usual fillers are tiny, and these are large.
fn with_other_guards(mut launch: Launch, arguments: &[usize]) -> Launch {
    for &index in arguments {
        if let Value::Buffer { guard, .. } = &mut launch.values[index] {
            guard.filler = !guard.filler;
        }
    }
    launch
}
