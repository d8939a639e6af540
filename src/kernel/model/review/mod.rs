//! Tries to break a kernel in the model, as a reviewer would.
//!
//! A `recipe` gives sizes that are all different and no multiple of the work-group, several groups,
//! and offsets other than 0. If the kernel faults, a `search` tries other recipes before it is
//! blamed. Three kinds of rule then look at the best one:
//! - `extents` holds its accesses to its sizes, with `measure`, `overruns` and `strides`.
//! - `ignored` looks for inputs that it fails to heed.
//! - `paths` gathers races, unset values and the like, under other data and switches too.

mod extents;
mod ignored;
mod measure;
mod overruns;
mod paths;
mod recipe;
mod search;
mod strides;

use std::collections::BTreeMap;

use super::run::value::Provenance;
use super::source::Line;
use super::study::suspicion::{Kind, Suspicion};
use super::study::{Reach, Situation, Study, Unfollowed};

/// Oclgrind takes a few tenths of a second for a launch of this effort.
const SIMULATOR_EFFORT: usize = 600_000;
/// One bug often shows in many places, so only the first few are told.
const MAX_SUSPICIONS: usize = 3;

/// Where a bug of the first kinds is found, one of the second kinds is likely to be the same bug.
const CAUSES_AND_EFFECTS: [(&[Kind], &[Kind]); 3] = [
    (&[Kind::Misaligned], &[Kind::OffByOne]),
    // A wrong index makes work-items collide.
    (&[Kind::WrongStride, Kind::MissingGuard, Kind::OffByOne], &[Kind::Race]),
    // What is read too early has not been set yet.
    (&[Kind::Race, Kind::DivergentBarrier], &[Kind::Uninitialised]),
];

pub struct Review {
    pub suspicions: Vec<Suspicion>,
    /// The awkward inputs that suited the kernel best.
    pub situation: Situation,
    /// How far it goes in each buffer under them, by parameter.
    pub reaches: BTreeMap<usize, Reach>,
    /// Whether made-up data decides where it reads, or where or whether it writes.
    pub is_steered_by_data: bool,
    /// Whether the whole launch is small enough for a simulator.
    pub is_small: bool,
    /// The lines of the kernel's body that no input reached, if they are a good part of it.
    pub unreached: Vec<Line>,
    /// Why a part of the kernel was not reviewed.
    pub unfollowed: Option<Unfollowed>,
}

impl Study<'_> {
    /// `known_group` is one that the kernel was launched with. It is tried if the likeliest faults.
    pub fn review(&self, known_group: Option<[usize; 3]>) -> Review {
        let (recipe, first) = self.soundest(self.first_recipe(self.groups[0]), known_group);
        let mut suspicions = self.wrong_extents(&recipe, &first);
        suspicions.extend(ignored::IgnoredInputs { study: self, trial: &first }.suspicions());
        suspicions.extend(self.faults_on_any_path(&recipe, &first));
        for (causes, effects) in CAUSES_AND_EFFECTS {
            if suspicions.iter().any(|suspicion| causes.contains(&suspicion.kind)) {
                suspicions.retain(|suspicion| !effects.contains(&suspicion.kind));
            }
        }
        suspicions.sort_by_key(|suspicion| (suspicion.kind, suspicion.line.clone()));
        suspicions.dedup_by_key(|suspicion| suspicion.kind);
        suspicions.truncate(MAX_SUSPICIONS);
        let group_effort = first.trace.effort / first.trace.groups_run.max(1);
        Review {
            suspicions,
            is_steered_by_data: first.trace.steered_by_data
                || first
                    .trace
                    .accesses
                    .values()
                    .any(|accesses| accesses.origin.contains(Provenance::DATA)),
            reaches: self.reaches(&first),
            is_small: first.trace.stop.is_none()
                && group_effort.saturating_mul(first.situation.groups.iter().product())
                    <= SIMULATOR_EFFORT,
            unreached: self.unreached(),
            unfollowed: first.trace.stop.map(Into::into),
            situation: first.situation,
        }
    }

    fn unreached(&self) -> Vec<Line> {
        let (all, reached) =
            (self.program.expression_statements(&self.kernel), self.reached.borrow());
        let mut lines: Vec<_> = all
            .iter()
            .filter(|site| !reached.contains(site))
            .map(|&site| self.program.line(site))
            .collect();
        if lines.len() * 3 < all.len() {
            lines.clear();
        }
        lines.dedup();
        lines
    }
}
