//! Finds indexes that end just past a size, or at a size rounded up to the work-group.

use super::measure::{Dimension, Length, Measure, dimensions};
use crate::kernel::checkers::{AXES, Kind, verb};
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::{Input, Purpose};
use crate::kernel::probe::review::Suspicion;
use crate::kernel::trace::{AccessKey, Accessed, Bounds};

/// Fewer elements for each work-item are a vector, whose tail a kernel should look after.
const LEAST_BLOCK: i64 = 16;
/// The widest border that a missing test is looked for at.
const MAX_HALO: i64 = 8;
/// A group with fewer work-items on a side is no tile.
const LEAST_TILE: usize = 4;

/// What is wrong with a dimension. Two trials agree if their overruns are equal.
#[derive(Clone, Copy, PartialEq)]
struct Overrun {
    kind: Kind,
    /// The length's place in the list, which is the same in every trial.
    length: usize,
    /// How many steps make one element of that length.
    interleaved: i64,
}

impl Measure<'_> {
    /// Every way in which the dimension might be an overrun. Most are accidents of these sizes.
    fn overruns(&self, key: &AccessKey, depth: usize, dimension: &Dimension) -> Vec<Overrun> {
        let extent = dimension.extent();
        let mut overruns = Vec::new();
        for (length, value, interleaved) in self.candidates() {
            let whole = value.saturating_mul(interleaved);
            let is_constant = self.lengths[length].factors.is_empty();
            let is_stride_or_outermost =
                dimension.room.is_none_or(|room| room == whole || !self.is_made_of_sizes(room));
            if extent <= whole
                || !is_stride_or_outermost
                || (is_constant && interleaved > 1)
                || self.is_in_last_block(length, (extent - 1) / interleaved + 1)
            {
                continue;
            }
            let (elements, is_row) =
                ((extent - 1) / interleaved + 1, dimension.room == Some(whole));
            let mut add = |kind| overruns.push(Overrun { kind, length, interleaved });
            if !is_constant
                && (is_row || self.is_count_for(length, key, interleaved))
                && self.is_rounded_up(elements, value, dimension)
                && !self.is_stride_of(length, dimension)
            {
                add(Kind::MISSING_GUARD);
            }
            if elements == value + 1
                && !self.follows_groups(length, key)
                && (is_row || !self.may_be_one_longer(key.target, depth, whole + interleaved))
            {
                add(Kind::OFF_BY_ONE);
            }
            if is_row && elements - value <= MAX_HALO && !is_constant {
                add(Kind::OUT_OF_BOUNDS);
            }
        }
        overruns
    }

    /// Whether a buffer that is indexed by work-item should have a length's elements. One that has
    /// an entry for each work-item or group, such as for partial sums, is as long as the launch.
    fn is_count_for(&self, length: usize, key: &AccessKey, interleaved: i64) -> bool {
        let (study, trace) = (self.study, &self.trial.trace);
        let sizes = || self.lengths[length].factors.iter().map(|&place| &study.inputs[place]);
        let is_by_global_id = |origin: Provenance| origin.contains(Provenance::GLOBAL_ID);
        let guards = trace.limits.guards.values();
        let mut guards = guards.filter(|own| sizes().any(|size| size.is_in(own.inputs))).peekable();
        // Among many sizes, one that only clamps is likely to be another buffer's.
        let has_many_sizes = study.with_purpose(Purpose::Size).count() > 2;
        let is_only_clamped =
            has_many_sizes && guards.peek().is_some() && guards.clone().all(|guard| guard.is_clamp);
        let is_other_index = guards.peek().is_some()
            && guards.all(|guard| is_by_global_id(guard.origin))
            && !is_by_global_id(trace.accesses[key].origin);
        let strides_by_launch =
            study.outline.knows_its_launch() && trace.accesses[key].rows.is_empty();
        let is_updated = trace.accesses.iter().any(|(other, own)| {
            other.is_write
                && other.target == key.target
                && own.statement == trace.accesses[key].statement
        });
        let may_be_partial = if key.is_write || is_updated {
            is_other_index || strides_by_launch || is_only_clamped
        } else {
            strides_by_launch && interleaved > 1
        };
        let moves = trace.accesses[key].origin & Provenance::GROUPS;
        let is_on_its_axis = |size: &Input| {
            moves.is_empty()
                || size.axis.is_none_or(|axis| moves.contains(Provenance::group(axis)))
                || size.is_in(study.uses.factor)
        };
        sizes().all(|size| size.is_in(study.uses.item_limit) && is_on_its_axis(size))
            && !may_be_partial
    }

    /// Whether a size is how far apart these rows lie, while another axis has a size to count them.
    fn is_stride_of(&self, length: usize, dimension: &Dimension) -> bool {
        let &[place] = &self.lengths[length].factors[..] else { return false };
        let size = &self.study.inputs[place];
        let mut axes = self.study.with_purpose(Purpose::Size).filter_map(|(_, own)| own.axis);
        dimension.room.is_none()
            && !dimension.accesses.rows.is_empty()
            && size.is_in(dimension.accesses.inputs & self.study.uses.factor)
            && size.axis == Some(0)
            && axes.any(|axis| axis != 0)
    }

    /// Where each group takes one row, no group is spare, and an access to the rows needs no guard.
    fn follows_groups(&self, length: usize, key: &AccessKey) -> bool {
        let &[place] = &self.lengths[length].factors[..] else { return false };
        let size = &self.study.inputs[place];
        size.axis.is_some_and(|axis| {
            !size.is_in(self.study.uses.item_limit)
                && self.study.far_along(&self.trial.situation, axis).accesses.contains_key(key)
        })
    }

    /// A kernel whose work-items each take a block, and whose only test of a count is of the
    /// block's first element, was written for whole blocks.
    fn is_in_last_block(&self, length: usize, elements: i64) -> bool {
        let Length { value, factors, .. } = &self.lengths[length];
        let &[place] = &factors[..] else { return false };
        let (trace, size) = (&self.trial.trace, &self.study.inputs[place]);
        let mut guards = trace.limits.guards.values().filter(|guard| size.is_in(guard.inputs));
        let (Some(guard), None) = (guards.next(), guards.next()) else { return false };
        let is_of_first = guard.least_by_group.get(&0) == Some(&0)
            && guard.origin.contains(Provenance::GLOBAL_ID);
        is_of_first
            && guard.limit == *value
            && guard.spacing >= LEAST_BLOCK
            && elements <= (*value as u64).next_multiple_of(guard.spacing as u64) as i64
    }

    /// Whether `elements` is `size` rounded up to whole work-groups, tiles or vectors, with a halo.
    fn is_rounded_up(&self, elements: i64, size: i64, dimension: &Dimension) -> bool {
        let situation = &self.trial.situation;
        let sides = situation.group.into_iter().chain([situation.group.iter().product()]);
        let sides = sides.filter(|&side| side >= LEAST_TILE);
        let mut tiles =
            sides.flat_map(|side| [1, 2, 4, 8].map(|per_item| (side * per_item) as u64));
        let is_outer_row = dimension.room.is_none() && !dimension.accesses.rows.is_empty();
        let halo = if is_outer_row { 0 } else { MAX_HALO / 2 };
        let is_tile = |tile: u64| {
            (0..=halo).contains(&(elements - (size as u64).next_multiple_of(tile) as i64))
        };
        let is_vector = |lanes: u64| elements == (size as u64).next_multiple_of(lanes) as i64;
        // A loop that was cut short ends anywhere.
        let is_reached_in_full = dimension.accesses.origin.intersects(Provenance::LOCAL_IDS)
            || self.trial.trace.stop.is_none();
        self.study.takes_any_size()
            && is_reached_in_full
            && (tiles.any(is_tile) || [4, 8, 16].into_iter().any(is_vector))
    }

    /// Row starts have an entry more than there are rows, and a padded array has several more.
    fn may_be_one_longer(&self, target: Accessed, depth: usize, extent: i64) -> bool {
        let trace = &self.trial.trace;
        let same_target = trace.accesses.iter().filter(|(key, _)| key.target == target);
        let (mut all, mut has_first) = (Bounds::default(), false);
        for dimension in same_target.filter_map(|(key, _)| self.dimension(key, depth)) {
            all.include(dimension.bounds.least, dimension.bounds.most);
            has_first |= depth > 0
                && dimension.accesses.bytes.least - dimension.accesses.offsets.least
                    < dimension.step_bytes;
        }
        let guards = trace.limits.guards.values();
        let mut firsts = guards.filter_map(|guard| guard.least_by_group.get(&0)).peekable();
        let adds_one = firsts.peek().is_some() && firsts.all(|&first| first >= 1);
        let counts_from_one =
            all.least == 1 && !has_first && (adds_one || self.study.outline.counts_from_one);
        trace.limits.buffers.contains(&target.parameter)
            || self.study.row_starts.contains(&target.parameter)
            || all.most >= extent
            || counts_from_one
    }

    fn describe_overrun(
        &self,
        key: &AccessKey,
        depth: usize,
        overrun: Overrun,
    ) -> Option<Suspicion> {
        let all = dimensions(&self.trial.trace.accesses[key]);
        let (dimension, outermost) = (all.get(depth)?, all.last()?);
        let Length { name: size, value, factors } = &self.lengths[overrun.length];
        let limit = if factors.is_empty() { size.clone() } else { format!("{size}={value}") };
        let buffer = &self.study.parameters[key.target.parameter].name;
        let last = dimension.bounds.most / overrun.interleaved;
        let place = match key.target.coordinate {
            Some(axis) => format!("{buffer} at {}={last}", AXES[axis]),
            None if all.len() == 1 => format!(
                "{buffer}[{}]",
                dimension.accesses.bytes.most / self.study.unit_bytes(key.target.parameter)
            ),
            None => format!("{} {last} of {buffer}", ["column", "row", "plane"][depth.min(2)]),
        };
        let advice = match overrun.kind {
            Kind::MISSING_GUARD => "past the count: nothing holds this index to it",
            Kind::OFF_BY_ONE => "one past the count",
            _ => "past the end of the row",
        };
        let message = format!("with {limit} it {} {place}, {advice}", verb(key.is_write));
        let steps =
            if dimension.room.is_none() { value * overrun.interleaved } else { outermost.extent() };
        let offset = dimension.accesses.offsets.most;
        let bytes = steps.saturating_mul(outermost.step_bytes).saturating_add(offset).max(1) as u64;
        let overrun_bytes =
            key.target.coordinate.is_none().then_some((key.target.parameter, bytes));
        let statement = dimension.accesses.statement;
        let suspicion = Suspicion::new(self.study, self.trial, overrun.kind, statement, message);
        Some(Suspicion { overrun: overrun_bytes, ..suspicion })
    }
}

/// The measures are of the first trial, the second and the nudged one.
pub fn past_end(key: &AccessKey, depth: usize, measures: [&Measure; 3]) -> Option<Suspicion> {
    let [first, second, nudged] = measures;
    if first.study.row_starts.contains(&key.target.parameter)
        && !first.trial.trace.accesses[key].rows.is_empty()
    {
        return None;
    }
    let [own, larger, smaller] = measures.map(|measure| measure.dimension(key, depth));
    let dimensions = [own?, larger?, smaller?];
    let extents = dimensions.map(|dimension| dimension.extent());
    let excess = |length: usize, interleaved: i64| {
        [0, 1, 2].map(|trial| {
            extents[trial]
                .saturating_sub(measures[trial].lengths[length].value.saturating_mul(interleaved))
        })
    };
    let is_steady = |[first, second, nudged]: [i64; 3]| first == second && second == nudged;
    let ends_within =
        |excess: [i64; 3]| is_steady(excess) && (-MAX_HALO / 2..=0).contains(&excess[0]);
    let mut excesses =
        first.candidates().map(|(length, _, interleaved)| excess(length, interleaved));
    let has_moved = extents[0] != extents[1] || first.has_stated_sizes;
    if has_moved && excesses.any(ends_within) {
        return None;
    }
    let repeated = second.overruns(key, depth, &dimensions[1]);
    let is_confirmed = |overrun: &Overrun| match overrun.kind {
        // An index that no size limits follows the launch, and not the count within its last group.
        Kind::MISSING_GUARD => {
            let is_product = first.lengths[overrun.length].factors.len() > 1;
            let is_unmoved = extents[0] == extents[2]
                || (is_product && nudged.overruns(key, depth, &dimensions[2]).contains(overrun));
            has_moved && is_unmoved
        }
        _ => is_steady(excess(overrun.length, overrun.interleaved)),
    };
    let overruns = first.overruns(key, depth, &dimensions[0]).into_iter();
    let confirmed = overruns.filter(|overrun| repeated.contains(overrun) && is_confirmed(overrun));
    let rank = |own: &Overrun| (own.kind, own.interleaved, -first.lengths[own.length].value);
    first.describe_overrun(key, depth, confirmed.min_by_key(rank)?)
}

/// A column below 0 is the end of the row before, so it stays within the buffer.
pub fn before_row(
    key: &AccessKey,
    depth: usize,
    [measure, second]: [&Measure; 2],
) -> Option<Suspicion> {
    let (dimension, again) = (measure.dimension(key, depth)?, second.dimension(key, depth)?);
    let (column, accesses) = (dimension.bounds.least, dimension.accesses);
    let is_suspect = (-MAX_HALO..0).contains(&column)
        && again.bounds.least == column
        && accesses.offsets.most == 0
        && measure.is_made_of_sizes(dimension.room?);
    let buffer = &measure.study.parameters[key.target.parameter].name;
    let (verb, line) = (verb(key.is_write), ["column", "row"][depth.min(1)]);
    let message = format!("it {verb} {line} {column} of {buffer}, before the start");
    let Measure { study, trial, .. } = measure;
    is_suspect
        .then(|| Suspicion::new(study, trial, Kind::OUT_OF_BOUNDS, accesses.statement, message))
}
