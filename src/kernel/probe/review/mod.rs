//! Tries to break a kernel in the model, as a reviewer would.
//!
//! Its inputs are the soundest that have sizes which are all different and no multiple of the
//! work-group, several groups, and offsets other than 0. These rules look at them:
//! - `extents` holds its accesses to its sizes, with `measure`, `overruns`, `strides` and `counts`.
//! - `spare` follows the work-items beyond its guard.
//! - `ignored` looks for inputs that it fails to heed, and `views` for a struct's that it mixes up.
//! - `paths` gathers races, unset values and the like, under other data and switches too.
//!
//! `contracts` then looks for a condition under which the kernel is sound.

mod contracts;
mod counts;
mod extents;
mod ignored;
mod measure;
mod overruns;
mod paths;
mod spare;
mod strides;
mod suspicion;
mod views;

use std::collections::BTreeMap;

pub use contracts::Need;
pub use suspicion::Suspicion;

use crate::kernel::checkers::Kind;
use crate::kernel::interpret::Provenance;
use crate::kernel::plan::study::{Recipe, Study, Terms, Trial};
use crate::kernel::source::{Line, ReadError};
use crate::kernel::trace::Unfollowed;

/// Oclgrind takes a few tenths of a second for a launch of this effort.
const SIMULATOR_EFFORT: usize = 600_000;
/// One bug often shows in many places, so only the first few of each kind are told.
const MAX_OF_A_KIND: usize = 3;
/// Statements that no input reached are told if they are one in this many, or more.
const UNREACHED_SHARE: usize = 3;
/// The rules set accesses beside each other, so a kernel with more places of access is left out.
const MAX_ACCESSES: usize = 2000;

/// Where a bug of the first kinds is found, one of the second kind is likely to be the same bug, if
/// the third says rightly whether it is in local memory.
const CAUSES_AND_EFFECTS: [(&[Kind], Kind, bool); 3] = [
    (&[Kind::MISALIGNED], Kind::OFF_BY_ONE, false),
    // A wrong index makes work-items collide.
    (&[Kind::WRONG_STRIDE, Kind::MISSING_GUARD, Kind::OFF_BY_ONE], Kind::RACE, false),
    // What is read too early has not been set yet.
    (&[Kind::RACE, Kind::DIVERGENT_BARRIER], Kind::UNINITIALISED, true),
];

pub struct Review {
    pub suspicions: Vec<Suspicion>,
    /// The conditions that the kernel needs, and that the terms lack.
    pub needs: Vec<Need>,
    /// The awkward inputs that suited the kernel best, and what it did with them.
    recipe: Recipe,
    pub trial: Trial,
    /// Why a part of the kernel was not reviewed.
    pub unfollowed: Option<Unfollowed>,
}

impl Review {
    /// Whether made-up data decides where it reads, or where or whether it writes.
    pub fn is_steered_by_data(&self) -> bool {
        self.trial.trace.steered_by_data || self.trial.trace.has_index_from(Provenance::DATA)
    }

    /// Whether the whole launch is small enough for a simulator.
    pub fn is_small(&self) -> bool {
        let Trial { trace, situation, .. } = &self.trial;
        let group_effort = trace.effort / trace.groups_run.max(1);
        trace.stop.is_none()
            && group_effort.saturating_mul(situation.groups.iter().product()) <= SIMULATOR_EFFORT
    }
}

impl Study<'_> {
    /// `known_group` is one that the kernel was launched with. It is tried if the likeliest faults.
    ///
    /// The rules tell a bug from an accident of the numbers by varying the sizes. So they look with
    /// the sizes left open, and what they find must then show with the stated ones.
    pub fn review(&self, terms: &Terms, known_group: Option<[usize; 3]>) -> Review {
        let open = self.without_sizes(terms);
        let mut review =
            self.with_contracts(self.apply_rules(open.clone(), known_group), known_group);
        if open != *terms {
            // What the stated sizes or the stated launch rule out needs no saying.
            review.needs.retain(|need| !self.is_settled_by(need, terms));
            if !review.suspicions.is_empty() {
                self.keep_what_shows(&mut review, terms, known_group);
            }
        }
        let mut told = BTreeMap::<Kind, usize>::new();
        review.suspicions.retain(|own| {
            let count = told.entry(own.kind).or_default();
            *count += 1;
            *count <= MAX_OF_A_KIND
        });
        review
    }

    /// Where the stated sizes take too long, the suspicions stand as they were found.
    fn keep_what_shows(&self, review: &mut Review, terms: &Terms, known_group: Option<[usize; 3]>) {
        let stated = self.apply_rules(terms.clone(), known_group);
        let shown = |own: &Suspicion| {
            let again = stated
                .suspicions
                .iter()
                .find(|other| other.line == own.line && other.kind == own.kind);
            again.or(stated.unfollowed.as_ref().map(|_| own)).cloned()
        };
        review.suspicions = review.suspicions.iter().filter_map(shown).collect();
        if review.suspicions.is_empty() {
            review.needs.retain(|need| need.is_plain);
        }
    }

    fn apply_rules(&self, terms: Terms, known_group: Option<[usize; 3]>) -> Review {
        let (recipe, trial) = self.soundest(terms.into(), known_group);
        let too_large =
            (trial.trace.accesses.len() > MAX_ACCESSES).then(|| ReadError::TooLarge.into());
        let (mut suspicions, mut needs) = (Vec::new(), Vec::new());
        if too_large.is_none() {
            let ignored =
                ignored::IgnoredInputs { study: self, trial: &trial, terms: &recipe.terms };
            suspicions = self.wrong_extents(&recipe, &trial);
            if suspicions.iter().all(|own| own.kind != Kind::MISSING_GUARD) {
                suspicions.extend(self.spare_access(&trial, &recipe.terms));
            }
            ignored.add_to(&mut suspicions, &mut needs);
            suspicions
                .extend(self.swapped_strides(&trial).into_iter().chain(self.narrow_index(&trial)));
        }
        suspicions.extend(self.faults_on_any_path(&recipe, &trial));
        for (causes, effect, is_of_local_memory) in CAUSES_AND_EFFECTS {
            if suspicions.iter().any(|suspicion| causes.contains(&suspicion.kind)) {
                suspicions.retain(|own| {
                    (own.kind, own.is_of_local_memory) != (effect, is_of_local_memory)
                });
            }
        }
        suspicions.sort_by_key(|suspicion| (suspicion.kind, suspicion.line.clone()));
        suspicions.dedup_by_key(|suspicion| (suspicion.kind, suspicion.line.clone()));
        let unfollowed = trial.trace.stop.clone().map(Into::into).or(too_large);
        Review { suspicions, needs, recipe, trial, unfollowed }
    }

    /// The lines of the kernel's body that no input has reached, if they are a good part of it.
    pub fn unreached(&self) -> Vec<Line> {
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
