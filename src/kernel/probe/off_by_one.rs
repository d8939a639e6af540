//! Looks on the device for a write one past a count, in a kernel that the model cannot follow.

use super::Probe;
use super::finding::Finding;
use crate::kernel::check::changed_elements;
use crate::kernel::checkers::Kind;
use crate::kernel::data::{Fill, Number};
use crate::kernel::plan::{Argument, Plan};
use crate::kernel::spec::Case;

/// The count that is tried in a launch of 256, which is no multiple of a group. A smaller launch
/// gets the same share.
const USUAL_COUNT: usize = 100;
const USUAL_ITEMS: usize = 256;
/// The launch needs this many work-items beyond the count.
const SPARE_ITEMS: usize = 8;
/// Several seeds are tried, because a written value can equal the one that it replaces.
const SEEDS: u64 = 4;

impl Probe<'_, '_> {
    /// A roomy buffer hides `i <= n`. With more work-items than `n`, that shows as a write at `n`
    /// and none after it. The inputs are not the user's, so a fault is a finding and no verdict.
    pub(super) fn off_by_one(&mut self) -> Option<Finding> {
        let Plan { arguments, size, .. } = self.plan;
        let bound_index = arguments.iter().position(|argument| argument.is_size)?;
        let bound = &arguments[bound_index];
        let &[items] = &size.global[..] else { return None };
        let all_guessed = arguments.iter().all(|argument| argument.guessed_values);
        let limit = if all_guessed {
            items.min(USUAL_ITEMS) * USUAL_COUNT / USUAL_ITEMS
        } else {
            bound.size()?
        };
        if limit == 0 || limit.saturating_add(SPARE_ITEMS) > items || self.case.reads_a_stream() {
            return None;
        }
        // For each argument, the first and the last element that changed.
        let (mut changed, mut tried) = (vec![(usize::MAX, 0); arguments.len()], None);
        for round in 0..SEEDS {
            let change = |case: &mut Case| {
                (case.global, case.local) = (Some(vec![items]), size.local.clone());
                case.seed = case.seed.wrapping_add(round);
                if bound.guessed_values {
                    case.arguments[bound_index].fill =
                        Some(Fill::single(Number::Integer(limit as i128)));
                }
            };
            let plan = self.planner.plan_with(self.case, change).ok()?;
            let launched = self.executor.launch(&plan.launch_for(&self.executor), |contents| {
                let mut changed = changed.clone();
                contents.for_each_chunk(|chunk| {
                    let Argument { data, element, .. } = &plan.arguments[chunk.argument];
                    let (first, last) = &mut changed[chunk.argument];
                    for index in changed_elements(*element, &data[chunk.offset..], chunk.bytes) {
                        let index = chunk.offset / element.bytes() + index;
                        (*first, *last) = (index.min(*first), index.max(*last));
                    }
                })?;
                Ok(changed)
            });
            match launched.outcome {
                Ok(completed) => (changed, tried) = (completed.read, Some(plan)),
                Err(fault) => return Finding::of_fault(fault, plan, &self.device.info.name),
            }
        }
        let place = changed.iter().position(|&(first, last)| first < limit && last == limit)?;
        let (count, buffer) = (&bound.name, &arguments[place].name);
        let message =
            format!("with {count}={limit} it writes {buffer}[{limit}], one past the count");
        Some(Finding { kind: Kind::OFF_BY_ONE, line: None, message, plan: tried? })
    }
}
