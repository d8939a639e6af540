//! Hands a plan to the model, with what in it is a guess.

use std::rc::Rc;

use super::argument::{Argument, Role};
use super::launch_size::LaunchSize;
use super::planner::Planner;
use super::ready::Plan;
use crate::kernel::interpret::{Bytes, Extent, USUAL_SUB_GROUP};
use crate::kernel::spec::Case;
use crate::kernel::trace::{Depth, Given, Inspection, Unfollowed};

/// Where the driver picks the group, the model takes this, in one, two and three dimensions.
const ANY_GROUP: [[usize; 3]; 3] = [[64, 1, 1], [8, 8, 1], [4, 4, 4]];

impl Planner<'_> {
    /// The plan must still have its contents.
    pub fn inspect(&self, plan: &Plan, depth: Depth) -> Result<Rc<Inspection>, Unfollowed> {
        let arguments: Vec<_> = plan.arguments.iter().map(given).collect();
        let inspector = self.models.inspector.as_ref().map_err(Clone::clone)?;
        inspector.inspect(&arguments, &plan.extent, depth)
    }

    pub(super) fn sub_group(&self, case: &Case) -> usize {
        let required =
            self.models.inspector.as_ref().ok().and_then(|own| own.kernel.required_sub_group);
        required.or(case.sub_group).unwrap_or(USUAL_SUB_GROUP)
    }

    pub(super) fn extent(&self, case: &Case, size: &LaunchSize, arguments: &[Argument]) -> Extent {
        let on_axes = |sizes: &[usize], otherwise| {
            [0, 1, 2].map(|axis| *sizes.get(axis).unwrap_or(&otherwise))
        };
        let (work, dimensions) = (&size.work, size.work.global.len());
        let global = on_axes(&work.global, 1);
        let group = match &work.local {
            Some(local) => on_axes(local, 1),
            None => [0, 1, 2].map(|axis| ANY_GROUP[dimensions - 1][axis].min(global[axis])),
        };
        let is_global_guessed = case.global.is_none() || case.is_global_guess;
        let is_group_stated = case.local.is_some() && !case.is_local_guess;
        let is_stated = |argument: &Argument| {
            argument.guessed_bytes.contains(&false)
                || (!argument.is_count_guess && !argument.is_value())
        };
        // A stated count that the code holds its work-items to is a promise of that many.
        let stated_count = |axis: usize| {
            let mut on_axis =
                arguments.iter().zip(&size.axes).filter(|(_, own)| **own == Some(axis));
            on_axis.find_map(|(count, _)| {
                self.models.outline.bounded_axis(&count.name, true)?;
                count.size().filter(|_| is_stated(count))
            })
        };
        let certain = if !is_global_guessed {
            global
        } else if is_group_stated || arguments.iter().any(is_stated) {
            let least = if is_group_stated { group } else { [1; 3] };
            [0, 1, 2].map(|axis| stated_count(axis).unwrap_or(0).max(least[axis]))
        } else {
            [0; 3]
        };
        Extent {
            dimensions,
            global,
            offset: on_axes(work.offset.as_deref().unwrap_or_default(), 0),
            group,
            sub_group: self.sub_group(case),
            is_global_guessed,
            is_group_guessed: !is_group_stated && self.kernel.signature.required_group.is_none(),
            certain,
        }
    }
}

fn given(argument: &Argument) -> Given {
    let bytes = Bytes { data: argument.data.clone(), guessed: argument.guessed_bytes.clone() };
    let is_length_guessed = argument.is_count_guess;
    match argument.role {
        Role::Value => Given::Value(bytes),
        Role::Buffer { writable, .. } => {
            Given::Memory { bytes, is_length_guessed, is_read_only: !writable }
        }
        Role::Local => Given::Memory { bytes, is_length_guessed, is_read_only: false },
        Role::NullBuffer => Given::Null,
        Role::Image { shape, .. } => {
            Given::Image { extent: shape.extent(), is_guessed: is_length_guessed }
        }
        Role::Sampler(_) => Given::Sampler,
    }
}
