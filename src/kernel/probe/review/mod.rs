//! Tries to break a kernel in the model, as a reviewer would.
//!
//! Its inputs are the soundest that have sizes which are all different and no multiple of the
//! work-group, several groups, and offsets other than 0. Three kinds of rule look at them:
//! - `extents` holds its accesses to its sizes, with `measure`, `overruns` and `strides`.
//! - `ignored` looks for inputs that it fails to heed.
//! - `paths` gathers races, unset values and the like, under other data and switches too.

mod extents;
mod ignored;
mod measure;
mod overruns;
mod paths;
mod strides;
mod suspicion;

use std::collections::BTreeMap;

pub use suspicion::Suspicion;

use crate::kernel::checkers::Kind;
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::{Situation, Study};
use crate::kernel::source::{Line, ReadError};
use crate::kernel::trace::Unfollowed;

/// Oclgrind takes a few tenths of a second for a launch of this effort.
const SIMULATOR_EFFORT: usize = 600_000;
/// One bug often shows in many places, so only the first few are told.
const MAX_SUSPICIONS: usize = 3;
/// Statements that no input reached are told if they are one in this many, or more.
const UNREACHED_SHARE: usize = 3;
/// The rules set accesses beside each other, so a kernel with more places of access is left out.
const MAX_ACCESSES: usize = 2000;

/// Where a bug of the first kinds is found, one of the second kinds is likely to be the same bug.
const CAUSES_AND_EFFECTS: [(&[Kind], &[Kind]); 3] = [
    (&[Kind::MISALIGNED], &[Kind::OFF_BY_ONE]),
    // A wrong index makes work-items collide.
    (&[Kind::WRONG_STRIDE, Kind::MISSING_GUARD, Kind::OFF_BY_ONE], &[Kind::RACE]),
    // What is read too early has not been set yet.
    (&[Kind::RACE, Kind::DIVERGENT_BARRIER], &[Kind::UNINITIALISED]),
];

pub struct Review {
    pub suspicions: Vec<Suspicion>,
    /// The awkward inputs that suited the kernel best.
    pub situation: Situation,
    /// How long each buffer should be under them, by parameter.
    pub needed_bytes: BTreeMap<usize, u64>,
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
        let (recipe, first) = self.soundest(known_group);
        let too_large =
            (first.trace.accesses.len() > MAX_ACCESSES).then(|| ReadError::TooLarge.into());
        let mut suspicions = Vec::new();
        if too_large.is_none() {
            suspicions = self.wrong_extents(&recipe, &first);
            suspicions.extend(ignored::IgnoredInputs { study: self, trial: &first }.suspicions());
        }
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
                || first.trace.has_index_from(Provenance::DATA),
            needed_bytes: self.needed_bytes(&first),
            is_small: first.trace.stop.is_none()
                && group_effort.saturating_mul(first.situation.groups.iter().product())
                    <= SIMULATOR_EFFORT,
            unreached: self.unreached(),
            unfollowed: first.trace.stop.map(Into::into).or(too_large),
            situation: first.situation,
        }
    }

    fn unreached(&self) -> Vec<Line> {
        let (all, reached) = (&self.outline.statements, self.reached.borrow());
        let unreached = all.iter().filter(|site| !reached.contains(site));
        let mut lines = Vec::from_iter(unreached.map(|&site| self.program.line(site)));
        if lines.len() * UNREACHED_SHARE < all.len() {
            lines.clear();
        }
        lines.dedup();
        lines
    }
}
