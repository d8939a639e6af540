//! Looks for other guesses, where the model finds that a launch's own would stray or hang.

use std::rc::Rc;

use super::argument::Role;
use super::fields::fill_of_inputs;
use super::planner::Planner;
use super::ready::Plan;
use crate::kernel::data::{Fill, Number};
use crate::kernel::spec::Case;
use crate::kernel::trace::{Depth, Inspection};

/// The sides of guessed images are multiplied by each of these in turn. Tensors are often kept in
/// images that are several times as long as the launch on one axis.
const IMAGE_GROWTHS: [[usize; 3]; 3] = [[8, 1, 1], [1, 8, 1], [4, 4, 4]];

/// Whether a fault that rests on a guess could harm a device.
fn has_harmful_guess(inspection: &Inspection) -> bool {
    inspection.found.iter().any(|found| found.is_harmful() && !found.is_proven)
}

impl Planner<'_> {
    /// `None` if the plan does no harm, or if no other guesses do better.
    pub fn safer(
        &self,
        case: &Case,
        plan: &Plan,
        inspection: &Inspection,
        depth: Depth,
    ) -> Option<(Plan, Rc<Inspection>)> {
        (has_harmful_guess(inspection) && !case.reads_a_stream()).then_some(())?;
        let try_with = |change: &dyn Fn(&mut Case)| {
            let plan = self.plan_with(case, change).ok()?;
            let inspection = self.inspect(&plan, depth).ok()?;
            let is_idle = !inspection.usage.iter().any(|usage| usage.is_written);
            (!has_harmful_guess(&inspection) && !is_idle).then_some((plan, inspection))
        };
        let steering = plan.arguments.iter().zip(&inspection.usage).filter(|(own, usage)| {
            let is_integers = !own.element.scalar.is_float() && !own.element.is_struct;
            own.is_buffer()
                && own.guessed_values
                && is_integers
                && (usage.is_in_index || usage.ends_loop)
        });
        let steering = Vec::from_iter(steering.map(|(own, _)| &own.name));
        let [zero, one] = [0, 1].map(Number::Integer);
        let fills = [
            Fill::Range { start: zero, step: one },
            Fill::Repeat(vec![one]),
            Fill::Repeat(vec![zero]),
        ];
        let with_fill = |fill: &Fill| {
            try_with(&|case| steering.iter().for_each(|name| case.guess(name, fill.clone())))
        };
        let images = plan.arguments.iter().filter_map(|own| match own.role {
            Role::Image { shape, .. } if own.guessed_count && own.guessed_values => {
                Some((&own.name, shape))
            }
            _ => None,
        });
        let with_larger_images = |growth: &[usize; 3]| {
            images.clone().next()?;
            try_with(&|case| {
                // A launch that is left open would grow with the images.
                if case.global.is_none() {
                    (case.global, case.is_global_guess) = (Some(plan.size.global.clone()), true);
                }
                for (name, shape) in images.clone() {
                    let spec = case.argument(name);
                    if !spec.is_output() {
                        let sides = shape.sizes().into_iter().zip(growth);
                        spec.extent = Some(sides.map(|(side, times)| side * times).collect());
                        spec.is_count_guess = true;
                    }
                }
            })
        };
        let filled = fills.iter().filter(|_| !steering.is_empty()).find_map(with_fill);
        filled.or_else(|| IMAGE_GROWTHS.iter().find_map(with_larger_images)).or_else(|| {
            // The review's inputs are the soundest that a longer search finds.
            let study = self.models.study()?;
            let situation = study.soundest(self.terms(plan).into(), None).1.situation;
            try_with(&|case| {
                for (index, argument) in
                    plan.arguments.iter().enumerate().filter(|(_, own)| own.guessed_values)
                {
                    let fill = fill_of_inputs(study, index, argument.element, &situation.values);
                    fill.into_iter().for_each(|fill| case.guess(&argument.name, fill));
                }
                if plan.extent.is_global_guessed {
                    let on_axes = |sides: [usize; 3]| Some(sides[..study.dimensions].to_vec());
                    (case.global, case.is_global_guess) = (on_axes(situation.items()), true);
                    (case.local, case.is_local_guess) =
                        (on_axes(situation.group), plan.extent.is_group_guessed);
                }
            })
        })
    }
}
