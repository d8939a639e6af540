//! Finds out what a kernel does with each input, by running a little of it.

use super::{Footprint, Input, Purpose, RunSettings, Situation, Study, groups, names};
use crate::kernel::interpret::{Provenance, Sampling, Stop, USUAL_SUB_GROUP};
use crate::kernel::source::{Scalar, Type};
use crate::kernel::trace::{AccessKey, Trace, Uses};

/// What the survey looks for shows early.
const SURVEY: RunSettings = RunSettings::new(Sampling::Corners, 60_000).with_mixed_data();
/// An input may first be used at the end of a long, unrolled loop.
const LONGER: RunSettings = RunSettings::new(Sampling::Corners, 600_000).with_mixed_data();
/// Every size has this value, which is beyond two small groups and no multiple of anything.
const SIZE: f64 = 67.0;
/// Two values of a limit that both lie within one small group.
const LIMITS: [f64; 2] = [3.0, 7.0];
/// The size of `double16`, which suits any type.
const WIDEST_TYPE: f64 = 128.0;
/// A greater divisor is no size of a type or a block.
const MAX_SCALE: i64 = 256;
/// A table of row starts is read at this many places in the code at most.
const ROW_START_READS: usize = 4;

impl Study<'_> {
    /// Runs a few work-items under unlike values, to see what the code does with each input.
    pub(super) fn survey(&mut self) -> Result<(), Stop> {
        let (required_group, sub_group) = (self.required_group, self.usual_sub_group());
        let group = required_group.unwrap_or(groups::SMALL_GROUPS[self.dimensions - 1]);
        let groups = [0, 1, 2].map(|axis| if axis < self.dimensions { 2 } else { 1 });
        let mut traces: Vec<Trace> = Vec::new();
        let situation = |inputs: &[Input], unknown: f64| {
            let value_of = |input: &Input| match input.purpose {
                Purpose::Size | Purpose::Stride => SIZE,
                Purpose::Real => 0.5,
                Purpose::Small => 2.0,
                Purpose::Offset => 0.0,
                Purpose::Switch => unknown,
            };
            Situation { values: inputs.iter().map(value_of).collect(), group, groups, sub_group }
        };
        // Integers of no known purpose are in turn small, as large as a size, 1 and 0.
        for unknown in [2.0, SIZE, 1.0, 0.0] {
            let mut trace = self.trace(&situation(&self.inputs, unknown), SURVEY);
            let is_open = |input: &Input| {
                input.purpose_by(&trace.uses) == Purpose::Switch
                    && self.outline.mentions(&input.name)
            };
            if traces.is_empty() && trace.stop.is_some() && self.inputs.iter().any(is_open) {
                trace = self.trace(&situation(&self.inputs, unknown), LONGER);
            }
            if let Some(stop @ Stop::Unsupported(_)) = trace.stop {
                return Err(stop);
            }
            self.uses = trace.uses;
            self.accessed_types.extend(trace.accessed_types.clone());
            traces.push(trace);
            if self.inputs.iter().all(|input| input.purpose != Purpose::Switch) {
                break;
            }
            // What has shown itself to be a size must stay one, or the code beyond it is not
            // reached.
            for input in
                self.inputs.iter_mut().filter(|input| input.purpose_by(&self.uses) == Purpose::Size)
            {
                input.purpose = Purpose::Size;
            }
        }
        // What only the work-items beyond a size use shows with the least sizes.
        let is_unseen = |input: &Input| {
            input.purpose_by(&self.uses) == Purpose::Switch && self.outline.mentions(&input.name)
        };
        if self.inputs.iter().any(is_unseen) {
            let mut small = situation(&self.inputs, 2.0);
            self.with_purpose(Purpose::Size).for_each(|(place, _)| small.values[place] = 1.0);
            let Uses { factor, index, .. } = self.trace(&small, SURVEY).uses;
            let unseen = self
                .inputs
                .iter()
                .filter(|input| is_unseen(input))
                .fold(0, |all, input| all | input.bit);
            self.uses.factor |= factor & index & unseen;
            self.uses.index |= factor & index & unseen;
        }
        self.inputs.iter_mut().for_each(|input| input.purpose = input.purpose_by(&self.uses));
        for place in 0..self.inputs.len() {
            if self.is_misnamed_size(place, situation(&self.inputs, 1.0)) {
                self.inputs[place].purpose = Purpose::Size;
            }
        }
        for input in &mut self.inputs {
            let mut guards = traces.iter().flat_map(|trace| trace.limits.guards.values());
            let guard =
                guards.find(|guard| input.purpose == Purpose::Size && input.is_in(guard.inputs));
            input.axis = guard.map(|guard| guard.axis);
        }
        self.row_starts = (0..self.parameters.len())
            .filter(|&place| traces.iter().any(|trace| self.holds_row_starts(place, trace)))
            .collect();
        let hands_out_indexes =
            traces.iter().filter(|trace| trace.has_index_from(Provenance::ORDER));
        self.counters = hands_out_indexes.flat_map(|trace| trace.accumulators.clone()).collect();
        self.counters.retain(|&place| matches!(self.parameters[place].element(), Type::Number(own, 1) if !own.is_float()));
        self.find_granules(&traces, situation(&self.inputs, 1.0));
        self.takes_only_bits = traces.iter().any(|trace| trace.data_overruns_array);
        self.groups = match required_group {
            Some(group) => vec![group],
            None => {
                // Where only the group's place is asked for, its work-items would all do the same.
                // So would those that share local memory and have no place of their own in it.
                let shares =
                    self.outline.has_barriers() && self.outline.calls_any(&["get_local_id"]);
                let places: &[&str] =
                    if shares { &["get_local_id"] } else { &["get_global_id", "get_local_id"] };
                let tells_items_apart = [0, 1, 2].map(|axis| self.outline.asks_for(places, axis));
                let macros = self.program.constants(names::may_size_group);
                groups::candidates(&traces, &macros, self.dimensions, group, tells_items_apart)
            }
        };
        Ok(())
    }

    pub(super) fn usual_sub_group(&self) -> usize {
        self.kernel.required_sub_group.unwrap_or(USUAL_SUB_GROUP)
    }

    /// An offset or a stride counts bytes if an odd value of it alone misaligns an access, or if
    /// the code divides it.
    fn find_granules(&mut self, traces: &[Trace], mut situation: Situation) {
        let is_distance = |input: &Input| match input.purpose {
            Purpose::Offset | Purpose::Stride => true,
            _ => {
                input.purpose == Purpose::Small && !input.is_in(self.uses.limit | self.uses.factor)
            }
        };
        let distances = Vec::from_iter(
            (0..self.inputs.len()).filter(|&place| is_distance(&self.inputs[place])),
        );
        distances.iter().for_each(|&place| situation.values[place] = WIDEST_TYPE);
        let aligned = self.outline.casts_pointers.then(|| self.trace(&situation, SURVEY));
        for input in &mut self.inputs {
            let divisors = traces.iter().filter_map(|trace| trace.divisors.get(&input.bit));
            input.scale =
                divisors.max().copied().filter(|by| (2..=MAX_SCALE).contains(by)).unwrap_or(1);
        }
        for place in distances {
            let lacked = aligned
                .as_ref()
                .filter(|_| self.inputs[place].is_in(self.uses.index))
                .and_then(|aligned| {
                    let mut odd = situation.clone();
                    odd.values[place] += 1.0;
                    let is_new = |key: &AccessKey| {
                        aligned.accesses.get(key).is_some_and(|own| own.lacked_alignment == 0)
                    };
                    let accesses = self.trace(&odd, SURVEY).accesses.into_iter();
                    accesses
                        .filter(|(key, _)| is_new(key))
                        .map(|(_, own)| own.lacked_alignment as i64)
                        .max()
                });
            let input = &mut self.inputs[place];
            input.granule = input.scale.max(lacked.unwrap_or(1));
        }
    }

    /// A name like `level_size` or `min_len` suggests a border or an offset. But an integer that is
    /// only ever a limit, and lets the kernel go further in a buffer as it grows, is a size.
    fn is_misnamed_size(&self, place: usize, mut situation: Situation) -> bool {
        let (input, uses) = (&self.inputs[place], &self.uses);
        let is_only_limit = input.is_in(uses.limit)
            && !input
                .is_in(uses.addend | uses.subtrahend | uses.negated | uses.exponent | uses.bitwise);
        // A radius may end a loop too.
        let may_be_size = input.is_in(uses.item_limit) || names::is_problem_size(&input.name);
        if input.purpose == Purpose::Size || !is_only_limit || !may_be_size {
            return false;
        }
        let [less, more] = LIMITS.map(|limit| {
            situation.values[place] = limit;
            let settings = RunSettings::new(Sampling::Groups, SURVEY.effort);
            Footprint::of(self, &self.trace(&situation, settings))
        });
        more.goes_further_than(&less)
    }

    /// Whether a buffer of integers is only read, at neighbouring places, and its values are
    /// limits or give lengths.
    fn holds_row_starts(&self, parameter: usize, trace: &Trace) -> bool {
        let &Type::Number(scalar @ (Scalar::Signed(4..) | Scalar::Unsigned(4..)), 1) =
            self.parameters[parameter].element()
        else {
            return false;
        };
        let own = || trace.accesses.iter().filter(|(key, _)| key.target.parameter == parameter);
        let starts: Vec<_> = own().map(|(_, accesses)| accesses.all_bytes.least).collect();
        let has_next = |start: &i64| starts.contains(&start.saturating_add(scalar.bytes() as i64));
        let has_neighbours = starts.len() <= ROW_START_READS && starts.iter().any(has_next);
        // In `pairs[2 * i]` and `pairs[2 * i + 1]`, no entry is read for two rows.
        let takes_each = own()
            .all(|(_, own)| own.address_bits & scalar.bytes() as i64 != 0 || !own.origin.varies());
        let gives_lengths =
            (self.outline.has_loop && !trace.limits.buffers.is_empty()) || trace.subtracts_stored;
        let is_only_read = own().all(|(key, _)| !key.is_write);
        let leads_to_rows = gives_lengths && trace.has_index_from(Provenance::STORED_INDEX);
        let is_named = names::may_hold_starts(&self.parameters[parameter].name);
        has_neighbours && takes_each && is_only_read && (leads_to_rows || is_named)
    }
}
