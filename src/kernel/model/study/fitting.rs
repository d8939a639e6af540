//! What must be known of a kernel to launch it for other sizes and scalars.

use std::collections::BTreeMap;

use super::{Input, Situation, Study};
use crate::kernel::model::run::trace::{AccessKey, Accesses, Trace};
use crate::kernel::model::run::value::Provenance;
use crate::kernel::model::run::{Contents, Coverage};

const EFFORT: usize = 800_000;
/// A limit is placed by what the first and the last of this many groups compare with it.
const MEASURING_GROUPS: usize = 9;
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
    fn sample(&self, situation: &Situation, coverage: Coverage) -> Trace {
        self.trace(situation, Contents::Positive, coverage, EFFORT)
    }

    /// Only the corners are run, so the launch must have no spare work-items.
    pub fn footprint(&self, situation: &Situation) -> Footprint {
        let mut ends = BTreeMap::new();
        for (key, accesses) in self.sample(situation, Coverage::Sample).accesses {
            let parameter = &self.parameters[key.target.parameter];
            if !parameter.is_local && !accesses.bytes.is_empty() {
                let end = ends.entry((parameter.name.clone(), key.is_write)).or_insert(0);
                *end = (accesses.bytes.most / accesses.number_bytes as i64).max(*end);
            }
        }
        Footprint(ends)
    }

    pub fn is_faulty(&self, situation: &Situation) -> bool {
        !self
            .try_out(situation.clone(), Contents::Positive, Coverage::Groups, EFFORT)
            .faults()
            .is_empty()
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
        let first = self.sample(&with_groups(MEASURING_GROUPS), Coverage::Sample);
        let guards = first.guards.values().filter(|guard| guard.axis == axis);
        let estimate = guards.filter_map(|guard| guard.groups_to_cover()).max();
        let far = (FAR_ITEMS / situation.group[axis]).max(4 * estimate.unwrap_or(0));
        let last_group = |count: usize| self.sample(&with_groups(count), Coverage::Last);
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

    /// The effort of all that it has been asked so far.
    pub fn effort_spent(&self) -> usize {
        self.effort.get()
    }

    pub fn is_for_one_group(&self) -> bool {
        self.uses_groups() && (0..3).all(|axis| !self.tells_groups_apart(axis))
    }

    /// Whether the work-items can tell how many they are, and so may take several elements each.
    pub fn knows_its_launch(&self) -> bool {
        self.calls_any(&["get_global_size", "get_num_groups"])
    }

    /// Whether it asks how large its groups are, and so is meant for more than one size of them.
    pub fn knows_its_group(&self) -> bool {
        self.calls_any(&["get_local_size"])
    }

    pub fn is_mask(&self, input: &Input) -> bool {
        input.is_in(self.uses.bitwise)
    }

    pub fn is_divisor(&self, input: &Input) -> bool {
        input.is_in(self.uses.divisor)
    }

    fn places_of(&self, input: &Input) -> impl Iterator<Item = usize> {
        let is_named = |word: &str| input.name.split(['.', '[']).any(|part| part == word);
        (0..self.words.len()).filter(move |&place| is_named(self.words[place]))
    }

    pub fn mentions(&self, input: &Input) -> bool {
        self.places_of(input).next().is_some()
    }

    /// The values that make sense for an integer, if the code does nothing but choose by it.
    pub fn modes(&self, input: &Input) -> Option<Vec<f64>> {
        let mut modes = vec![0.0, 1.0];
        for place in self.places_of(input) {
            let word = |place: usize| self.words.get(place).copied().unwrap_or_default();
            let number =
                |place| word(place).trim_end_matches(['u', 'U']).parse::<u8>().map(f64::from);
            match [place.wrapping_sub(2), place.wrapping_sub(1), place + 1].map(word) {
                [_, _, "==" | "!="] => modes.push(number(place + 2).ok()?),
                [_, "==" | "!=", _] => modes.push(number(place.wrapping_sub(2)).ok()?),
                ["switch", "(", ")"] => modes.extend([2.0, 3.0]),
                ["if", "(", ")"] | [_, "!" | "&&" | "||", ")" | "&&" | "||" | "?"] => {}
                [_, "(" | "=" | "," | "return", "?" | "&&" | "||"] => {}
                _ => return None,
            }
        }
        modes.sort_by(f64::total_cmp);
        modes.dedup();
        Some(modes)
    }
}
