//! Gathers faults on each path that the model can reach, by other switches, data and sizes.

use std::collections::BTreeSet;

use crate::kernel::checkers::Kind;
use crate::kernel::plan::study::{AWKWARD, Purpose, Recipe, Sizing, Study, Trial};
use crate::kernel::probe::review::Suspicion;
use crate::kernel::source::Site;

const OTHER_SWITCHES: [f64; 3] = [0.0, 2.0, 3.0];

impl Study<'_> {
    pub(super) fn faults_on_any_path(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let is_cheap = first.trace.effort < AWKWARD.effort / 4;
        let switches = OTHER_SWITCHES.iter().filter(|_| is_cheap);
        let switched = switches.filter_map(|&value| self.with_all(recipe, Purpose::Switch, value));
        let switched: Vec<_> = switched.map(|recipe| (self.attempt(&recipe), recipe)).collect();
        let trials = || [first].into_iter().chain(switched.iter().map(|(trial, _)| trial));
        // A switch may have a value that no caller gives it.
        let is_excused = |statement: Site| {
            trials().any(|trial| {
                trial.trace.statements_run.contains(&statement)
                    && !trial.faults.contains_key(&statement)
            })
        };
        let mut suspicions = Vec::new();
        for trial in trials() {
            suspicions
                .extend(Suspicion::all_in(self, trial, |statement, _| !is_excused(statement)));
        }
        let mut seen: BTreeSet<_> = first.trace.accesses.keys().collect();
        for (trial, recipe) in &switched {
            let known = seen.len();
            seen.extend(trial.trace.accesses.keys());
            if seen.len() > known && seen.len() <= super::MAX_ACCESSES {
                suspicions.extend(self.wrong_extents(recipe, trial));
            }
        }
        if first.trace.branches_on_data {
            // Data takes branches that leave a value unset, and other data is no excuse for that.
            let signed = self.try_out(first.situation.clone(), AWKWARD.with_mixed_data());
            let is_new_and_unset = |statement, kind| {
                kind == Kind::UNINITIALISED && !first.faults.contains_key(&statement)
            };
            suspicions.extend(Suspicion::all_in(self, &signed, |statement, kind| {
                is_new_and_unset(statement, kind) || !is_excused(statement)
            }));
        }
        if self.outline.has_barriers()
            && self.takes_any_size()
            && recipe.sizing == Sizing::Ordinary
            && first.faults.is_empty()
        {
            // A tile that is only partly filled still holds the tile before it, unless it is the
            // first.
            let sizes = self.with_purpose(Purpose::Size);
            let of_items = sizes.filter(|(_, size)| size.is_in(self.uses.item_limit));
            let minimal_sizes = of_items.map(|(place, _)| place).collect();
            let tiny =
                self.attempt(&Recipe { minimal_sizes, sizing: Sizing::Tiny, ..recipe.clone() });
            suspicions
                .extend(Suspicion::all_in(self, &tiny, |_, kind| kind == Kind::UNINITIALISED));
        }
        suspicions
    }
}
