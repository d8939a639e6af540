//! Tries to tell a kernel from its reference, by varying whatever the case leaves open.
//!
//! `rounds` has the inputs to try, `freedom` says which of them a case allows, and `launches` gives
//! each kernel a launch that suits them. In a `search`, the model keeps only inputs on which the
//! reference is sound. A kernel that then differs, or has a fault of its own, fails.

mod freedom;
mod launches;
mod rounds;
mod search;

use std::rc::Rc;

use launches::{Pair, Side, Values};
use search::Search;

use super::check::{Answer, CaseResult, Reference};
use super::data::{Fill, Number};
use super::execute::Executor;
use super::spec::{Case, Sizes, Suite};
use crate::kernel::plan::study::{Situation, Study};
use crate::kernel::plan::{Argument, Plan, Planner, product};
use crate::kernel::trace::Depth;

/// Guessed sizes that multiply to a larger launch than this are made short.
const MAX_GUESSED_ITEMS: usize = 1 << 16;
const SHORT_SIZE: f64 = 16.0;

/// A case that has a reference, on one device.
pub struct Contrast<'a> {
    /// Those of the kernel and of its reference.
    planners: [Planner<'a>; 2],
    reference_suite: &'a Suite,
    first_case: Case,
    /// The case as it was written, which may have arguments that only the reference takes.
    written: &'a Case,
    constant: &'a dyn Fn(&str) -> Option<i128>,
}

impl<'a> Contrast<'a> {
    /// `case` is `written` as it is for this kernel.
    pub fn new(
        planners: [Planner<'a>; 2],
        reference_suite: &'a Suite,
        [case, written]: [&'a Case; 2],
        constant: &'a dyn Fn(&str) -> Option<i128>,
    ) -> Self {
        let mut contrast =
            Self { planners, reference_suite, first_case: case.clone(), written, constant };
        let uses_atomics = planners.iter().any(|planner| planner.models.outline.uses_atomics());
        if (uses_atomics || !has_global(case))
            && let Some(plans) = contrast.plans(case)
        {
            contrast.correct_launches(&plans);
            if uses_atomics {
                contrast.clear_accumulators(&plans);
            }
        }
        contrast
    }

    /// The case for the first launch, with guesses that suit both kernels.
    pub fn first_case(&self) -> &Case {
        &self.first_case
    }

    pub fn reference<'b>(
        &'b self,
        case: &'b Case,
        last: &'b mut Option<Rc<Answer>>,
        depth: Option<Depth>,
    ) -> Reference<'b> {
        Reference {
            suite: self.reference_suite,
            planner: self.planners[1],
            against: case.against.as_ref().expect("the case has a reference"),
            stated: self.written,
            constant: self.constant,
            last,
            depth,
        }
    }

    /// The kernel must have agreed with its reference on the first launch. That `is_large` if the
    /// model could not run all of it.
    pub fn try_other_inputs(
        &self,
        is_large: bool,
        executor: &mut Executor,
        result: &mut CaseResult,
    ) {
        let mut case = self.first_case.clone();
        // Guessed sizes may have been shortened, and an accumulator keeps the zeros that it was
        // given.
        let is_kept =
            |fill: &Fill| *fill == zeros() || matches!(fill, Fill::List(list) if list.len() == 1);
        let kept: Vec<_> =
            case.arguments.iter().map(|spec| spec.fill.clone().filter(is_kept)).collect();
        case.forget_guesses();
        let against = case.against.as_mut().expect("the case has a reference");
        if std::mem::take(&mut against.is_launch_guess) {
            (against.global, against.local) = (None, None);
        }
        (case.split, case.is_global_guess, case.is_local_guess) = (None, false, false);
        for (spec, kept) in case.arguments.iter_mut().zip(kept) {
            spec.fill = spec.fill.take().or(kept);
            (spec.expect, spec.save, spec.awaits_blessing) = (None, None, false);
            spec.fields.iter_mut().for_each(|field| field.expect = None);
        }
        match self.plans(&case) {
            Some(plans) => Search::run(self, &case, &plans, is_large, executor, result),
            None => result.leave_unchecked(
                "whether it agrees with the reference on other inputs, since the case cannot be planned again".into(),
            ),
        }
    }

    fn plans(&self, case: &Case) -> Option<[Plan; 2]> {
        if case.reads_a_stream() {
            return None;
        }
        let own =
            self.planners[0].plan(&self.planners[0].settle(case, self.constant).ok()?).ok()?;
        let reference = self.reference(case, &mut None, None).plan(&own).ok()?;
        Some([own, reference])
    }

    /// `None` unless the model can follow both. Without `learns_rules`, the launches stay as they
    /// are.
    fn pair(&self, plans: &[Plan; 2], learns_rules: bool) -> Option<Pair<'a>> {
        let [own, reference] = [0, 1].map(|side| {
            let (study, plan) = (self.planners[side].models.study()?, &plans[side]);
            let first =
                plan.forecast.as_ref().filter(|_| plan.size.global.len() == study.dimensions)?;
            let new = if learns_rules { Side::new } else { Side::fixed };
            Some(new(study, first.situation.clone(), plan.size.local.is_some()))
        });
        Some(Pair::new(own?, reference?))
    }

    /// A guessed launch has a work-item for each element, and a kernel may take a vector or a row.
    fn correct_launches(&mut self, plans: &[Plan; 2]) -> Option<()> {
        let pair = (!has_global(&self.first_case)).then(|| self.pair(plans, true))??;
        let mut values = first_values(&pair);
        let is_open = |own: &&Argument| {
            own.is_value() && own.guessed_values && pair.sizes.contains(&own.name)
        };
        let open_sizes = || plans[0].arguments.iter().filter(is_open);
        let is_large = |launch: Situation| product(&launch.items()) > MAX_GUESSED_ITEMS;
        if Pair::corrected(&pair.own, &values).is_some_and(is_large) {
            values.extend(open_sizes().map(|size| (size.name.clone(), SHORT_SIZE)));
        }
        let case = &mut self.first_case;
        if let Some(launch) = Pair::corrected(&pair.own, &values) {
            let [global, local] = work_size(&launch, pair.own.study);
            (case.global, case.is_global_guess) = (Some(global), true);
            if case.local.is_none() && case.local_formula.is_none() {
                (case.local, case.is_local_guess) = (Some(local), true);
            }
            // The sizes were guessed from the launch, and must not follow its change.
            for size in open_sizes() {
                case.guess(&size.name, Fill::single(Number::Integer(values[&size.name] as i128)));
            }
        }
        let is_changed = case.is_global_guess;
        let against =
            case.against.as_mut().filter(|own| own.global.is_none() && own.local.is_none())?;
        let launch = Pair::corrected(&pair.reference, &values)
            .or(is_changed.then(|| pair.reference.launch(&values)).flatten())?;
        let [global, local] = work_size(&launch, pair.reference.study).map(Sizes::Known).map(Some);
        (against.global, against.local, against.is_launch_guess) = (global, local, true);
        Some(())
    }

    /// A kernel that adds to an output with atomics counts on zeros where the other simply stores.
    fn clear_accumulators(&mut self, plans: &[Plan; 2]) -> Option<()> {
        let [own, reference] =
            [0, 1].map(|side| self.planners[side].inspect(&plans[side], Depth::Brief).ok());
        let (own, reference) = (own?, reference?);
        for (argument, own) in plans[0].arguments.iter().zip(&own.usage) {
            let Some(place) =
                plans[1].arguments.iter().position(|other| other.name == argument.name)
            else {
                continue;
            };
            if argument.guessed_values
                && !argument.element.is_struct
                && own.is_accumulator != reference.usage[place].is_accumulator
            {
                self.first_case.guess(&argument.name, zeros());
            }
        }
        Some(())
    }
}

fn zeros() -> Fill {
    Fill::Repeat(vec![Number::Integer(0)])
}

fn has_global(case: &Case) -> bool {
    case.global.is_some() || case.global_formula.is_some()
}

fn first_values(pair: &Pair) -> Values {
    let names = pair.reference.study.inputs.iter().map(|input| input.name.clone());
    names.zip(pair.reference.first.values.iter().copied()).collect()
}

/// The global and the local size.
fn work_size(launch: &Situation, study: &Study) -> [Vec<usize>; 2] {
    [launch.items(), launch.group].map(|sizes| sizes[..study.dimensions].to_vec())
}
