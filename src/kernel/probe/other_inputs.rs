//! Launches a kernel on other guesses, for what the model cannot tell.

use std::cmp::Ordering;
use std::rc::Rc;

use super::finding::Finding;
use crate::kernel::check::changed_elements;
use crate::kernel::data::{Fill, Number};
use crate::kernel::execute::Executor;
use crate::kernel::infer::{Argument, Meaning, Plan, Planner, Role};
use crate::kernel::model::{Depth, Found, Inspection, Kind};
use crate::kernel::spec::Case;

/// Other values to try in place of the guessed ones.
struct OtherGuess {
    /// This is never 0, since the integer could be the step of a loop.
    integer: i128,
    float: f64,
    lowest_in_buffers: f64,
}

const OTHER_GUESSES: [OtherGuess; 4] = [
    OtherGuess { integer: 1, float: 0.5, lowest_in_buffers: 0.25 },
    OtherGuess { integer: 2, float: 0.5, lowest_in_buffers: -1.0 },
    OtherGuess { integer: 3, float: 0.01, lowest_in_buffers: -4.0 },
    OtherGuess { integer: 4, float: 2.0, lowest_in_buffers: -4.0 },
];
/// A guessed launch in two dimensions is tried with sides this many times as long.
const WIDENING: usize = 4;
/// The search for an off-by-one needs this many work-items beyond the count.
const SPARE_ITEMS: usize = 8;
/// It tries several seeds, because a written value can equal the one that it replaces.
const SEEDS: u64 = 4;

/// Where a kernel changed a buffer, in relation to one element of it.
#[derive(Clone, Copy, Default)]
struct Writes {
    before: bool,
    at: bool,
    after: bool,
}

pub struct OtherInputs<'a, 'b> {
    pub executor: Executor<'b>,
    /// The name of the executor's device.
    pub device: &'a str,
    pub planner: Planner<'a>,
    pub case: &'a Case,
    /// The plan that passed, without its contents.
    pub plan: &'a Plan,
    /// What the launches have come upon.
    pub findings: &'a mut Vec<Finding>,
}

impl OtherInputs<'_, '_> {
    /// A sound kernel may skip a border as wide as the launch, or act only on some values.
    pub fn acts_on_other_guesses(&mut self) -> bool {
        let Plan { arguments, size, .. } = self.plan;
        if !arguments.iter().any(|argument| argument.guessed_values) {
            return false;
        }
        let may_widen =
            arguments.iter().all(|argument| argument.guessed_values) && size.global.len() == 2;
        for guess in &OTHER_GUESSES {
            let planner = self.planner;
            let change = |case: &mut Case| {
                if may_widen {
                    case.global
                        .get_or_insert(size.global.iter().map(|side| side * WIDENING).collect());
                }
                for (spec, argument) in case.arguments.iter_mut().zip(arguments) {
                    if argument.guessed_values {
                        spec.fill = guess.fill_for(argument, planner);
                    }
                }
            };
            let mut writes = vec![Writes::default(); arguments.len()];
            self.observe_writes(change, 0, &mut writes);
            if writes.iter().any(|writes| writes.at || writes.after) {
                return true;
            } else if !self.findings.is_empty() {
                break;
            }
        }
        false
    }

    /// A roomy buffer hides `i <= n`. With more work-items than `n`, that shows as a write at `n`
    /// and none after it. Returns `None` if this cannot be tried, or shows nothing.
    pub fn off_by_one(&mut self) -> Option<()> {
        let Plan { arguments, size, .. } = self.plan;
        let bound_index = arguments.iter().position(|argument| argument.is_size)?;
        let bound = &arguments[bound_index];
        let &[items] = &size.global[..] else { return None };
        let all_guessed = arguments.iter().all(|argument| argument.guessed_values);
        // This gives 100 for the usual launch of 256, and the same share of a smaller one.
        let limit = if all_guessed { (items * 25 / 64).min(100) } else { bound.size()? };
        if limit == 0 || limit.saturating_add(SPARE_ITEMS) > items {
            return None;
        }
        let mut writes = vec![Writes::default(); arguments.len()];
        let mut tried = None;
        for round in 0..SEEDS {
            let change = |case: &mut Case| {
                case.global = Some(vec![items]);
                case.local = size.local.clone();
                case.seed = case.seed.wrapping_add(round);
                if bound.guessed_values {
                    case.arguments[bound_index].fill =
                        Some(Fill::single(Number::Integer(limit as i128)));
                }
            };
            tried = Some(self.observe_writes(change, limit, &mut writes)?);
        }
        let (buffer, _) = arguments
            .iter()
            .zip(writes)
            .find(|(_, writes)| writes.before && writes.at && !writes.after)?;
        let message = format!(
            "with {}={limit} it writes {}[{limit}], one past the count",
            bound.name, buffer.name
        );
        self.findings.push(Finding { kind: Kind::OffByOne, line: None, message, plan: tried? });
        Some(())
    }

    /// Runs a variant of the case, and adds to each argument's `writes` where it was changed in
    /// relation to the element at `boundary`. Returns the variant's plan, unless it cannot be
    /// made or fails. Its inputs are not the user's, so a fault is a finding and no verdict.
    fn observe_writes(
        &mut self,
        change: impl FnOnce(&mut Case),
        boundary: usize,
        writes: &mut Vec<Writes>,
    ) -> Option<Plan> {
        if self.case.reads_a_stream() {
            return None;
        }
        let plan = self.planner.plan_with(self.case, change).ok()?;
        let is_wild = |inspection: Rc<Inspection>| inspection.found.iter().any(Found::is_wild);
        if !self.executor.is_isolated()
            && self.planner.inspect(&plan, Depth::Brief).is_ok_and(is_wild)
        {
            return None;
        }
        let launch = plan.launch_for(&self.executor);
        let launched = self.executor.launch(&launch, |contents| {
            let mut writes = writes.clone();
            contents.for_each_chunk(|chunk| {
                let Argument { data, element, .. } = &plan.arguments[chunk.argument];
                let writes = &mut writes[chunk.argument];
                for changed in changed_elements(*element, &data[chunk.offset..], chunk.bytes) {
                    match (chunk.offset / element.bytes() + changed).cmp(&boundary) {
                        Ordering::Less => writes.before = true,
                        Ordering::Equal => writes.at = true,
                        Ordering::Greater => writes.after = true,
                    }
                }
            })?;
            Ok(writes)
        });
        match launched.outcome {
            Ok(completed) => *writes = completed.read,
            Err(fault) => {
                self.findings.extend(Finding::of_fault(fault, plan, self.device));
                return None;
            }
        }
        Some(plan)
    }
}

impl OtherGuess {
    /// Returns `None` to leave the argument to the usual guess.
    fn fill_for(&self, argument: &Argument, planner: Planner) -> Option<Fill> {
        let is_float = argument.element.scalar.is_float();
        match argument.role {
            Role::Value if is_float => Some(Fill::single(Number::Real(self.float))),
            Role::Value
                if !argument.element.is_struct
                    && planner.clues.meaning(&argument.name) == Meaning::Other =>
            {
                Some(Fill::single(Number::Integer(self.integer)))
            }
            Role::Buffer { .. } | Role::Image { .. } if is_float => {
                let lowest = self.lowest_in_buffers;
                Some(Fill::Random(Some((lowest, f64::max(1.0, -lowest)))))
            }
            _ => None,
        }
    }
}
