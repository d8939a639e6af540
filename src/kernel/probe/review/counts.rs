//! Finds an index that is held to the wrong count, or that is too narrow for its sizes.

use super::Suspicion;
use crate::kernel::checkers::{Kind, verb};
use crate::kernel::plan::study::names::{self, Named};
use crate::kernel::plan::study::{Input, Purpose, Study, Trial};
use crate::kernel::trace::{AccessKey, Accesses};

impl Study<'_> {
    /// A buffer whose entry at one count is used, as that of row starts is, has about that many.
    /// Another access must not run on to a second count. The trials have different sizes.
    pub(super) fn wrong_count(&self, trials: [&Trial; 2]) -> Option<Suspicion> {
        // The size at which an access ends in both trials, or just before which it does.
        let end_of = |key: &AccessKey| {
            let ends_at = |place: usize, trial: &Trial| {
                let Some(own) = trial
                    .trace
                    .accesses
                    .get(key)
                    .filter(|own| own.rows.is_empty() && !own.bytes.is_empty())
                else {
                    return false;
                };
                let last =
                    (own.bytes.most - own.offsets.most) / self.unit_bytes(key.target.parameter);
                (0..=1).contains(&(trial.situation.values[place] as i64 - last))
            };
            let varies = |place: usize| {
                trials[0].situation.values[place] != trials[1].situation.values[place]
            };
            self.with_purpose(Purpose::Size).find(|&(place, _)| {
                varies(place) && trials.iter().all(|trial| ends_at(place, trial))
            })
        };
        let (all, values) = (&trials[0].trace.accesses, &trials[0].situation.values);
        let is_at_count = |(_, own): &(&AccessKey, &Accesses)| {
            !own.origin.varies() && own.inputs.is_power_of_two()
        };
        all.iter().filter(is_at_count).find_map(|(last_entry, entry)| {
            let (own_place, own) =
                end_of(last_entry).filter(|(_, size)| names::meaning(&size.name) == Named::Size)?;
            // Only row starts and running sums, which are integers, have an entry at the count.
            let (parameter, count) =
                (&self.parameters[last_entry.target.parameter], values[own_place] as i64);
            let is_index =
                !parameter.element().scalar().is_float() && entry.number_bytes >= size_of::<u32>();
            let is_at_end =
                entry.bytes.least == count * self.unit_bytes(last_entry.target.parameter);
            if is_at_end
                && !is_index
                && !last_entry.is_write
                && own.axis.is_some()
                && self.with_purpose(Purpose::Size).count() == 1
            {
                let message = format!(
                    "with {}={count} it reads {}[{count}], one past the count",
                    own.name, parameter.name
                );
                let overrun = Some((last_entry.target.parameter, entry.bytes.least as u64));
                return Some(Suspicion {
                    overrun,
                    ..Suspicion::new(self, trials[0], Kind::OFF_BY_ONE, entry.statement, message)
                });
            }
            let mut others = all
                .iter()
                .filter(|(key, own)| key.target == last_entry.target && own.origin.varies());
            others.find_map(|(key, accesses)| {
                let (place, other) =
                    end_of(key).filter(|&(place, _)| values[place] > values[own_place])?;
                let (verb, buffer) =
                    (verb(key.is_write), &self.parameters[key.target.parameter].name);
                let message = format!(
                    "it {verb} {buffer} up to {}={}, though its last entry seems to be at {}={}",
                    other.name, values[place], own.name, values[own_place]
                );
                Some(Suspicion::new(
                    self,
                    trials[0],
                    Kind::WRONG_COUNT,
                    accesses.statement,
                    message,
                ))
            })
        })
    }

    /// A kernel whose sizes all have 64 bits is meant for large buffers. Structs do not count,
    /// since they are shared by kernels that are meant for small ones.
    pub(super) fn narrow_index(&self, trial: &Trial) -> Option<Suspicion> {
        let sizes = || self.with_purpose(Purpose::Size).map(|(_, size)| size);
        let is_wide = |size: &Input| size.scalar.bytes() == 8 && !size.name.contains('.');
        sizes().all(is_wide).then_some(())?;
        trial.trace.narrowed.iter().find_map(|(&inputs, &statement)| {
            let size = sizes().find(|size| size.is_in(inputs & self.uses.index & self.uses.limit))?;
            let message = format!("{} has 64 bits, but an index that is made from it is cut to 32, and wraps in a large buffer", size.name);
            Some(Suspicion::new(self, trial, Kind::NARROW_INDEX, statement, message))
        })
    }
}
