//! What must be known of a kernel to launch it for other sizes and scalars.

use std::collections::BTreeMap;

use super::recipe::MEASURING_GROUPS;
use super::{RunSettings, Situation, Study};
use crate::kernel::interpret::{Provenance, Sampling};
use crate::kernel::trace::{AccessKey, Accesses, Trace};

const EFFORT: usize = 800_000;
/// A kernel whose work-items are still busy this far along an axis sets that axis no limit.
const FAR_ITEMS: usize = 1 << 22;

/// How a kernel limits its work-items on one axis.
#[derive(Clone, Copy, PartialEq)]
pub enum Cover {
    /// This many groups do all the work, and further ones none.
    Groups(usize),
    /// The first group does it all.
    Any,
    /// Every work-item works, so the launch must be exact.
    Unlimited,
    /// The kernel runs too long to tell.
    Unknown,
}

/// The last number that a launch reads, and that it writes, by the buffer's name.
#[derive(Default, PartialEq)]
pub struct Footprint(BTreeMap<(String, bool), i64>);

impl Footprint {
    pub(super) fn of(study: &Study, trace: &Trace) -> Self {
        let mut ends = BTreeMap::new();
        for (key, accesses) in &trace.accesses {
            let parameter = &study.parameters[key.target.parameter];
            if !parameter.is_local && !accesses.bytes.is_empty() {
                let end = ends.entry((parameter.name.clone(), key.is_write)).or_insert(0);
                *end = (accesses.bytes.most / accesses.number_bytes as i64).max(*end);
            }
        }
        Self(ends)
    }

    pub(super) fn goes_further_than(&self, other: &Self) -> bool {
        self.0.iter().any(|(key, end)| other.0.get(key).is_some_and(|other| end > other))
    }

    /// Whether some buffer ends at the same place in `same`, and elsewhere in `other`.
    pub fn has_step(&self, same: &Self, other: &Self) -> bool {
        self.0.iter().any(|(key, end)| {
            same.0.get(key) == Some(end) && other.0.get(key).is_some_and(|other| other != end)
        })
    }

    /// In how many buffers the writes end elsewhere, and in how many the reads.
    pub fn distance(&self, other: &Self) -> (usize, usize) {
        let differs = |is_write: bool| {
            let shared = self.0.iter().filter(|((_, own), _)| *own == is_write);
            shared.filter(|(key, end)| other.0.get(key).is_some_and(|other| other != *end)).count()
        };
        (differs(true), differs(false))
    }
}

impl Study<'_> {
    fn sample(&self, situation: &Situation, sampling: Sampling) -> Trace {
        self.trace(situation, RunSettings::new(sampling, EFFORT))
    }

    /// Only the corners are run, so the launch must have no spare work-items.
    pub fn footprint(&self, situation: &Situation) -> Footprint {
        Footprint::of(self, &self.sample(situation, Sampling::Corners))
    }

    pub fn is_faulty(&self, situation: &Situation) -> bool {
        self.sample(situation, Sampling::Groups).findings.distinct().next().is_some()
    }

    /// What a few work-items of the last of so many groups on one axis do.
    pub fn last_of(&self, situation: &Situation, axis: usize, count: usize) -> Trace {
        let groups = [0, 1, 2].map(|own| if own == axis { count } else { 1 });
        self.sample(&Situation { groups, ..situation.clone() }, Sampling::Last)
    }

    /// What a few work-items do that lie far beyond any size on one axis.
    pub fn far_along(&self, situation: &Situation, axis: usize) -> Trace {
        self.last_of(situation, axis, FAR_ITEMS / situation.group[axis])
    }

    /// The groups of `situation` do not matter.
    pub fn cover(&self, situation: &Situation, axis: usize) -> Cover {
        if !self.tells_groups_apart(axis) {
            return Cover::Any;
        }
        let with_groups = |count: usize| {
            let groups = [0, 1, 2].map(|own| if own == axis { count } else { 1 });
            Situation { groups, ..situation.clone() }
        };
        let first = self.sample(&with_groups(MEASURING_GROUPS), Sampling::Corners);
        let estimate = first.guards_on(axis).filter_map(|guard| guard.groups_to_cover()).max();
        let far = (FAR_ITEMS / situation.group[axis]).max(4 * estimate.unwrap_or(0));
        let last_group = |count: usize| self.last_of(situation, axis, count);
        let far_trace = last_group(far);
        // A result for each group is written by idle groups too, and so says nothing.
        let is_own = |(key, accesses): &(&AccessKey, &Accesses)| {
            accesses.origin.contains(Provenance::group(axis))
                && (!key.is_write || accesses.origin.intersects(Provenance::LOCAL_IDS))
        };
        let has = |trace: &Trace, only_writes: bool| {
            trace.accesses.iter().filter(is_own).any(|(key, _)| key.is_write || !only_writes)
        };
        // Some kernels load whatever lies there, and hold only their stores to the limit.
        let only_writes = has(&far_trace, false);
        if only_writes && (has(&far_trace, true) || !has(&first, true)) {
            return Cover::Unlimited;
        } else if first.stop.is_some() || far_trace.stop.is_some() {
            return Cover::Unknown;
        }
        let is_busy = |count: usize| has(&last_group(count), only_writes);
        let enough = estimate.unwrap_or(1);
        if !is_busy(enough + 1) {
            let is_spare = enough > 1 && !is_busy(enough);
            return estimate.map_or(Cover::Any, |_| Cover::Groups(enough - usize::from(is_spare)));
        }
        let (mut busy, mut idle) = (enough + 1, far);
        while idle - busy > 1 {
            let middle = busy.midpoint(idle);
            *if is_busy(middle) { &mut busy } else { &mut idle } = middle;
        }
        Cover::Groups(busy)
    }
}
