//! The limits that the code holds its indexes to.

use std::collections::{BTreeMap, BTreeSet};

use super::uses::Uses;
use crate::kernel::interpret::{Inputs, Provenance, Value};
use crate::kernel::source::Site;

#[derive(Default)]
pub struct Limits {
    pub guards: BTreeMap<Site, Guard>,
    /// The constants that an index or a loop was compared with.
    pub constants: BTreeSet<i64>,
    /// The buffers whose contents were used as limits, as the row starts of a sparse matrix are.
    pub buffers: BTreeSet<usize>,
    /// The greatest common divisor of the loops' counters that were compared with some inputs.
    pub steps: BTreeMap<Inputs, i64>,
    /// Whether an index of rows and columns was compared as a whole. Its columns may then be meant
    /// to run over into the next row.
    pub has_whole_index: bool,
}

/// One place where a work-item's position on an axis is compared with a fixed limit.
#[derive(Clone, Debug)]
pub struct Guard {
    pub axis: usize,
    pub limit: i64,
    pub inputs: Inputs,
    /// Whether it only moves an index back, as `min` does, and stops no work-item.
    pub is_clamp: bool,
    /// What the compared value came from.
    pub origin: Provenance,
    /// The greatest common divisor of the values that were compared.
    pub spacing: i64,
    /// The least value that was compared, by the group's place on the axis.
    pub least_by_group: BTreeMap<usize, i64>,
}

impl Guard {
    /// How many groups it takes for some work-item to meet the limit.
    pub fn groups_to_cover(&self) -> Option<usize> {
        let (&last, &end) = self.least_by_group.last_key_value()?;
        // A test of the lower border may have kept the first group's work-items from this one.
        let start = self.least_by_group.get(&0).copied().unwrap_or(0);
        let step = ((end as f64 - start as f64) / last as f64).round();
        let groups = ((self.limit as f64 - end as f64) / step + last as f64).floor() + 1.0;
        (last > 0 && step >= 1.0 && groups >= 1.0).then_some(groups as usize)
    }
}

fn greatest_common_divisor(first: i64, second: i64) -> i64 {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}

impl Limits {
    /// Notes that two values were compared in a group, if one of them is fixed and limits the
    /// other.
    pub(super) fn note(
        &mut self,
        [first, second]: [&Value; 2],
        (site, is_clamp): (Site, bool),
        group: [usize; 3],
        uses: &mut Uses,
    ) {
        let (index, limit) = if first.origin.varies() { (first, second) } else { (second, first) };
        // In `p < start + count` both sides vary, and the count is what sets them apart.
        let is_of_data = (index.origin | limit.origin).contains(Provenance::DATA);
        if limit.origin.varies() && limit.shape.shift > 0 && index.shape.shift == 0 && !is_of_data {
            uses.limit |= limit.inputs;
        }
        let is_unknown = is_of_data || index.origin.contains(Provenance::UNSET);
        if !index.origin.varies() || limit.origin.varies() || is_unknown {
            return;
        }
        uses.limit |= limit.inputs;
        if index.origin.intersects(Provenance::LOCAL_IDS) {
            uses.item_limit |= limit.inputs;
        }
        let place =
            index.origin & (Provenance::LOCAL_IDS | Provenance::GROUPS | Provenance::COUNTER);
        if Provenance::LOCAL_IDS.contains(place) {
            uses.local_limit |= limit.inputs;
        } else if place == Provenance::COUNTER && limit.inputs == 0 && limit.bits == 0 {
            // A loop that counts down is limited by where it starts.
            uses.limit |= index.inputs;
        } else if place == Provenance::COUNTER {
            let step = self.steps.entry(limit.inputs).or_default();
            *step = greatest_common_divisor(*step, index.bits.saturating_abs());
        }
        self.has_whole_index |= limit.inputs.count_ones() > 1
            && index.shape.terms().any(|term| i64::from(term.stride) < limit.bits);
        if limit.inputs == 0 {
            self.constants.insert(limit.bits);
        }
        let is_on_axis =
            |&axis: &usize| index.origin & Provenance::GROUPS == Provenance::group(axis);
        let Some(axis) = (0..3).find(is_on_axis) else { return };
        let guard = self.guards.entry(site).or_insert_with(|| Guard {
            axis,
            is_clamp,
            limit: limit.bits,
            inputs: limit.inputs,
            origin: index.origin,
            spacing: 0,
            least_by_group: BTreeMap::new(),
        });
        guard.spacing = greatest_common_divisor(guard.spacing, index.bits.saturating_abs());
        let least = guard.least_by_group.entry(group[axis]).or_insert(index.bits);
        *least = index.bits.min(*least);
    }
}
