//! Runs a kernel that passed on other inputs, in search of what deserves a warning.

use std::cmp::Ordering;

use starpu_machine::units::count;

use super::compare;
use super::result::CaseResult;
use crate::kernel::data::{Fill, Number};
use crate::kernel::execute::Executor;
use crate::kernel::infer::{Argument, Meaning, Plan, Planner, Role};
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

pub struct Probes<'a, 'b> {
    pub executor: &'a mut Executor<'b>,
    pub planner: Planner<'a>,
    pub case: &'a Case,
    /// The plan that passed, without its contents.
    pub plan: &'a Plan,
}

impl Probes<'_, '_> {
    /// Says why a kernel that has outputs seems to have done nothing.
    pub fn explain_unchanged_outputs(&mut self, result: &mut CaseResult) {
        let arguments = &self.plan.arguments;
        let has_printed = result.printed.as_ref().is_some_and(|text| !text.is_empty());
        let had_effect = !result.changes.is_empty() || !result.matched.is_empty() || has_printed;
        if had_effect || !arguments.iter().any(Argument::is_writable) {
            return;
        }
        let zeroed = arguments.iter().find(|argument| {
            argument.element.is_struct
                && argument.guessed_values
                && (argument.is_value() || argument.is_buffer())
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

    /// Notes what this launch could not have shown.
    pub fn note_blind_spots(&self, result: &mut CaseResult) {
        let asked = self.planner.clues.dimensions();
        let given = self.plan.size.global.len();
        if asked > given {
            let asked = count(asked, "dimension");
            result.notes.push(format!("the code asks for {asked}, and the launch has {given}"));
        }
        let is_roomy = |argument: &&Argument| argument.is_buffer() && argument.guessed_count;
        if self.executor.is_simulated()
            && let Some(roomy) = self.plan.arguments.iter().find(is_roomy)
        {
            result.notes.push(format!(
                "guessed lengths are roomy and hide small overruns; \
                 give the real ones, as in '{}[COUNT]'",
                roomy.name
            ));
        }
    }

    /// A sound kernel may skip a border as wide as the launch, or act only on some values.
    fn acts_on_other_guesses(&mut self) -> bool {
        let Plan { arguments, size, .. } = self.plan;
        if !arguments.iter().any(|argument| argument.guessed_values) {
            return false;
        }
        let may_widen =
            arguments.iter().all(|argument| argument.guessed_values) && size.global.len() == 2;
        OTHER_GUESSES.iter().any(|guess| {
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
            self.observe_writes(change, 0, &mut writes).is_some()
                && writes.iter().any(|writes| writes.at || writes.after)
        })
    }

    /// A roomy buffer hides `i <= n`. With more work-items than `n`, that shows as a write at `n`
    /// and none after it. Returns `None` if this cannot be tried.
    pub fn off_by_one(&mut self) -> Option<Vec<String>> {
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
            self.observe_writes(change, limit, &mut writes)?;
        }
        let suspects = arguments
            .iter()
            .zip(writes)
            .filter(|(_, writes)| writes.before && writes.at && !writes.after);
        let warnings = suspects.map(|(buffer, _)| {
            format!(
                "with {0}={limit} it wrote {1}[{limit}], one past the count: \
                 is a test against {0} off by one?",
                bound.name, buffer.name
            )
        });
        Some(warnings.collect())
    }

    /// Runs a variant of the case, and adds to each argument's `writes` where it was changed in
    /// relation to the element at `boundary`. Returns `None` if the variant cannot be planned or
    /// fails. Its inputs are not the user's, so that is no verdict on the case.
    fn observe_writes(
        &mut self,
        change: impl FnOnce(&mut Case),
        boundary: usize,
        writes: &mut Vec<Writes>,
    ) -> Option<()> {
        if self.case.reads_a_stream() {
            return None;
        }
        let plan = self.planner.plan_with(self.case, change).ok()?;
        let launch = plan.launch_for(self.executor);
        let launched = self.executor.launch(&launch, |contents| {
            let mut writes = writes.clone();
            contents.for_each_chunk(|chunk| {
                let Argument { data, element, .. } = &plan.arguments[chunk.argument];
                let writes = &mut writes[chunk.argument];
                for changed in
                    compare::changed_elements(*element, &data[chunk.offset..], chunk.bytes)
                {
                    match (chunk.offset / element.bytes() + changed).cmp(&boundary) {
                        Ordering::Less => writes.before = true,
                        Ordering::Equal => writes.at = true,
                        Ordering::Greater => writes.after = true,
                    }
                }
            })?;
            Ok(writes)
        });
        *writes = launched.outcome.ok()?.read;
        Some(())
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
