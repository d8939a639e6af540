//! Works out the sizes that a case gives as formulas.

use std::cell::{Cell, LazyCell, RefCell};

use super::error::PlanError;
use super::planner::Planner;
use crate::kernel::data::{Fill, Number};
use crate::kernel::spec::{ArgumentSpec, Case, Formula, Located, refers_to};

impl Planner<'_> {
    /// Returns the case with no formulas, and with guesses that keep to its contract.
    pub fn settle(
        &self,
        case: &Case,
        constant: &dyn Fn(&str) -> Option<i128>,
    ) -> Result<Case, Located<PlanError>> {
        if case.require.is_empty() {
            return self.work_out(case, constant);
        }
        // A formula follows the scalars as the contract has moved them.
        let moved = self.keep_contract(&self.work_out(case, constant)?, constant)?;
        let mut again = Case { require: moved.require, ..case.clone() };
        let is_moved = |spec: &&ArgumentSpec| {
            spec.is_fill_guess && case.formulas().any(|formula| formula.may_use(&spec.name))
        };
        for spec in moved.arguments.iter().filter(is_moved) {
            spec.fill.iter().for_each(|fill| again.guess(&spec.name, fill.clone()));
        }
        self.keep_contract(&self.work_out(&again, constant)?, constant)
    }

    /// Returns the case without formulas. The scalars that one needs and the case leaves open are
    /// guessed first, and what follows from a guess is one too.
    ///
    /// A name is an integer argument, a field of one, or else whatever `constant` knows it as.
    fn work_out(
        &self,
        case: &Case,
        constant: &dyn Fn(&str) -> Option<i128>,
    ) -> Result<Case, Located<PlanError>> {
        let guessed = RefCell::new(Vec::new());
        let used_guess = Cell::new(false);
        // This plan ignores the formulas, and so may fail where the real one will not.
        let guesses = LazyCell::new(|| self.plan_with(case, keep_only_scalars).ok());
        let value_of = |name: &str| {
            let (argument, field) = name
                .split_once('.')
                .map_or((name, None), |(argument, field)| (argument, Some(field)));
            let parameters = &self.kernel.signature.parameters;
            let Some(index) = parameters.iter().position(|parameter| parameter.name == argument)
            else {
                return constant(name);
            };
            let mut specs =
                case.arguments.iter().filter(|spec| refers_to(&spec.name, index, argument));
            let given = specs.find_map(|spec| match field {
                Some(path) => {
                    let field = spec.fields.iter().find(|own| own.path == path)?;
                    Some((field.fill.clone()?, field.is_guess))
                }
                None => Some((spec.fill.clone()?, spec.is_fill_guess)),
            });
            let (fill, is_guess) = given.or_else(|| {
                let guess = guesses.as_ref()?.arguments.get(index);
                let guess = guess.filter(|own| own.is_value() && field.is_none())?;
                guessed.borrow_mut().push((name.to_owned(), guess.fill.clone()));
                Some((guess.fill.clone(), true))
            })?;
            used_guess.set(used_guess.get() || is_guess);
            whole_number(&fill)
        };
        let evaluate = |formula: &mut Option<Formula>, sizes: &mut Option<Vec<usize>>| {
            if let Some(formula) = formula.take() {
                let located = |error| Located::new(case.place.as_ref(), error);
                *sizes = Some(formula.evaluate(&value_of).map_err(located)?);
            }
            Ok::<_, Located<PlanError>>(used_guess.take())
        };
        let mut settled = case.clone();
        settled.is_global_guess |= evaluate(&mut settled.global_formula, &mut settled.global)?;
        settled.is_local_guess |= evaluate(&mut settled.local_formula, &mut settled.local)?;
        for spec in &mut settled.arguments {
            spec.is_count_guess |= evaluate(&mut spec.extent_formula, &mut spec.extent)?;
        }
        for (name, fill) in guessed.into_inner() {
            settled.guess(&name, fill);
        }
        Ok(settled)
    }
}

pub(super) fn keep_only_scalars(case: &mut Case) {
    case.require.clear();
    for spec in &mut case.arguments {
        spec.expect = None;
        spec.fill.take_if(|fill| !matches!(fill, Fill::List(_)) || spec.extent_formula.is_some());
    }
}

fn whole_number(fill: &Fill) -> Option<i128> {
    match fill {
        Fill::List(list) | Fill::Repeat(list) if list.len() == 1 => match list[0] {
            Number::Integer(whole) => Some(whole),
            Number::Real(real) => (real.fract() == 0.0).then_some(real as i128),
        },
        _ => None,
    }
}
