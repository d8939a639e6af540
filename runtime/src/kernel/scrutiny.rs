//! Further runs of a kernel that passed, which look for what deserves a warning.

use super::case::{Case, Tolerance};
use super::clues::{Clues, Meaning};
use super::element::Number;
use super::execute::{Described, Ran};
use super::plan::{self, Plan, Role};
use super::trial::{Halt, Trial, contents};
use super::{CaseResult, Fill, judge};

pub(super) struct Scrutiny<'a, 'b> {
    pub trial: &'a mut Trial<'b>,
    pub kernel: &'a Described,
    pub case: &'a Case,
    pub clues: &'a Clues<'a>,
    pub plan: &'a Plan,
}

impl Scrutiny<'_, '_> {
    /// `after` is each argument's bytes after the first run.
    pub fn warn(mut self, after: &[&[u8]], result: &mut CaseResult) -> Result<(), Halt> {
        let plan = self.plan;
        let again = self.trial.launch(plan, self.trial.launch_of(plan), result)?;
        let runs = plan.arguments.iter().zip(after).zip(contents(plan, &again));
        for ((argument, first), second) in runs.filter(|((own, _), _)| own.is_writable()) {
            result.warnings.extend(judge::new_nans(argument, first));
            if let Some(unsteady) = judge::compare(
                &argument.name,
                argument.element,
                first,
                second,
                Tolerance::default(),
            ) {
                result.warnings.push(format!("two runs gave different results, first at {}: look for a race or uninitialised memory", unsteady.first[0].at));
            }
        }
        let has_spoken = plan.arguments.iter().any(|argument| argument.expected.is_some())
            || result.printed.as_ref().is_some_and(|text| !text.is_empty());
        if result.changes.is_empty() && !has_spoken && !result.outputs.is_empty() {
            if self.acts_on_other_guesses() {
                result.message =
                    Some("no output changed with these guesses, but it does with others".into());
            } else {
                result
                    .warnings
                    .push("no output changed: the kernel does nothing with these inputs".into());
            }
        }
        result.warnings.extend(self.off_by_one().unwrap_or_default());
        Ok(())
    }

    /// These inputs are not the case's own, so neither is a fault under them.
    fn probe(&mut self, case: &Case) -> Option<(Plan, Ran)> {
        let plan =
            plan::plan(self.kernel, case, self.clues, self.trial.device.info.local_memory_bytes)
                .ok()?;
        let mut unused = CaseResult::new(self.trial.suite, self.trial.device);
        let ran = self.trial.launch(&plan, self.trial.launch_of(&plan), &mut unused).ok()?;
        Some((plan, ran))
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
                self.probe(&case).is_some_and(|(_, ran)| ran.changed.iter().any(Option::is_some))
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
        let count = if all_guessed { (items * 25 / 64).min(100) } else { bound.size()? };
        if count == 0 || count.saturating_add(8) > items {
            return None;
        }
        let mut case =
            Case { global: Some(vec![items]), local: plan.size.local.clone(), ..self.case.clone() };
        if bound.guessed_values {
            case.argument(&bound.name).fill =
                Some(Fill::List(vec![Number::Integer(count as i128)]));
        }
        // Whether each buffer was written before the count, at it, and after it.
        let mut written = vec![[false; 3]; plan.arguments.len()];
        for _ in 0..4 {
            let (plan, ran) = self.probe(&case)?;
            for ((argument, after), zones) in
                plan.arguments.iter().zip(&ran.changed).zip(&mut written)
            {
                let indexes = after.iter().flat_map(|after| judge::changed(argument, after));
                indexes.for_each(|index| zones[(index.cmp(&count) as i8 + 1) as usize] = true);
            }
            case.seed = case.seed.wrapping_add(1);
        }
        let suspects =
            plan.arguments.iter().zip(written).filter(|(_, zones)| *zones == [true, true, false]);
        Some(suspects.map(|(argument, _)| format!("with {0}={count} it wrote {1}[{count}], one past the count: is a test against {0} off by one?", bound.name, argument.name)).collect())
    }
}
