//! Finds out what a kernel does with each input, by running a little of it.

use super::{Input, Purpose, Situation, Study, asks_for, groups};
use crate::kernel::model::run::trace::Trace;
use crate::kernel::model::run::value::Provenance;
use crate::kernel::model::run::{Contents, Coverage, Stop};
use crate::kernel::model::source::types::{Primitive, Type};

/// The effort of one run of the survey. What it looks for shows early.
const SURVEY_EFFORT: usize = 60_000;

impl Study<'_> {
    /// Runs a few work-items under unlike values, to see what the code does with each input.
    pub(super) fn survey(&mut self, required_group: Option<[usize; 3]>) -> Result<(), Stop> {
        const SIZE: f64 = 67.0;
        let group = required_group.unwrap_or(groups::DEFAULTS[self.dimensions - 1]);
        let groups = [0, 1, 2].map(|axis| if axis < self.dimensions { 2 } else { 1 });
        let mut traces: Vec<Trace> = Vec::new();
        // Integers of no known purpose are in turn small, as large as a size, 1 and 0.
        for unknown in [2.0, SIZE, 1.0, 0.0] {
            let value_of = |input: &Input| match input.purpose {
                Purpose::Size | Purpose::Stride => SIZE,
                Purpose::Real => 0.5,
                Purpose::Small => 2.0,
                Purpose::Offset => 0.0,
                Purpose::Switch => unknown,
            };
            let situation =
                Situation { values: self.inputs.iter().map(value_of).collect(), group, groups };
            let trace = self.trace(&situation, Contents::Mixed, Coverage::Sample, SURVEY_EFFORT);
            if let Some(stop @ Stop::Unsupported(_)) = trace.stop {
                return Err(stop);
            }
            self.uses |= trace.uses;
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
        for input in &mut self.inputs {
            input.purpose = input.purpose_by(&self.uses);
            let mut guards = traces.iter().flat_map(|trace| trace.guards.values());
            let guard =
                guards.find(|guard| input.purpose == Purpose::Size && input.is_in(guard.inputs));
            input.axis = guard.map(|guard| guard.axis);
        }
        self.row_starts = (0..self.parameters.len())
            .filter(|&place| traces.iter().any(|trace| self.holds_row_starts(place, trace)))
            .collect();
        self.takes_only_bits = traces.iter().any(|trace| trace.data_overruns_array);
        self.groups = match required_group {
            Some(group) => vec![group],
            None => {
                // Where only the group's place is asked for, its work-items would all do the same.
                let tells_items_apart = [0, 1, 2]
                    .map(|axis| asks_for(&self.words, &["get_global_id", "get_local_id"], axis));
                groups::candidates(&traces, self.dimensions, group, tells_items_apart)
            }
        };
        Ok(())
    }

    /// Whether a buffer of integers is only read, at neighbouring places, and its values are
    /// limits.
    fn holds_row_starts(&self, parameter: usize, trace: &Trace) -> bool {
        let &Type::Number(primitive @ (Primitive::Signed(4..) | Primitive::Unsigned(4..)), 1) =
            self.element(parameter)
        else {
            return false;
        };
        let own = || trace.accesses.iter().filter(|(key, _)| key.target.parameter == parameter);
        let starts: Vec<_> = own().map(|(_, accesses)| accesses.all_bytes.least).collect();
        let has_neighbours = starts
            .iter()
            .any(|start| starts.contains(&start.saturating_add(primitive.bytes() as i64)));
        let is_in_a_loop = self.calls_any(&["for", "while"]) && !trace.limit_buffers.is_empty();
        has_neighbours
            && is_in_a_loop
            && own().all(|(key, _)| !key.is_write)
            && own().count() <= 4
            && trace
                .accesses
                .values()
                .any(|accesses| accesses.origin.contains(Provenance::STORED_INDEX))
    }
}
