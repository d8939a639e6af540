//! Gathers faults on each path that the model can reach, by other switches, data and sizes.

use std::collections::BTreeSet;

use super::recipe::{Recipe, Round, Sizing};
use super::search::RUN_EFFORT;
use crate::kernel::model::run::Contents;
use crate::kernel::model::run::trace::{Fault, Site};
use crate::kernel::model::study::suspicion::Suspicion;
use crate::kernel::model::study::trial::Trial;
use crate::kernel::model::study::{Purpose, Study};

const OTHER_SWITCHES: [f64; 3] = [0.0, 2.0, 3.0];

impl Study<'_> {
    pub(super) fn faults_on_any_path(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let is_cheap = first.trace.effort < RUN_EFFORT / 4;
        let switched = OTHER_SWITCHES
            .iter()
            .filter(|_| is_cheap)
            .filter_map(|&value| self.with_all(recipe, Purpose::Switch, value));
        let switched: Vec<_> = switched
            .map(|recipe| (self.attempt(&recipe, Round::First, Contents::Positive), recipe))
            .collect();
        let trials = || [first].into_iter().chain(switched.iter().map(|(trial, _)| trial));
        // A switch may have a value that no caller gives it.
        let is_excused = |statement: Site| {
            trials().any(|trial| {
                trial.trace.statements_run.contains(&statement)
                    && !trial.faults().contains_key(&statement)
            })
        };
        let mut suspicions = Vec::new();
        for trial in trials() {
            suspicions.extend(self.suspicions_in(trial, |statement, _| !is_excused(statement)));
        }
        let mut seen: BTreeSet<_> = first.trace.accesses.keys().collect();
        for (trial, recipe) in &switched {
            let known = seen.len();
            seen.extend(trial.trace.accesses.keys());
            if seen.len() > known {
                suspicions.extend(self.wrong_extents(recipe, trial));
            }
        }
        if first.trace.branches_on_data {
            // Data takes branches that leave a value unset, and other data is no excuse for that.
            let signed = self.attempt(recipe, Round::First, Contents::Mixed);
            let is_new_and_unset = |statement, fault: &Fault| {
                matches!(fault, Fault::Unset { .. }) && !first.faults().contains_key(&statement)
            };
            suspicions.extend(self.suspicions_in(&signed, |statement, fault| {
                is_new_and_unset(statement, fault) || !is_excused(statement)
            }));
        }
        if self.has_barriers()
            && self.takes_any_size()
            && recipe.sizing == Sizing::Ordinary
            && first.faults().is_empty()
        {
            // A tile that is only partly filled still holds the tile before it, unless it is the
            // first.
            let minimal_sizes = self
                .with_purpose(Purpose::Size)
                .filter(|(_, size)| size.is_in(self.uses.item_limit))
                .map(|(place, _)| place)
                .collect();
            let tiny = self.attempt(
                &Recipe { minimal_sizes, sizing: Sizing::Tiny, ..recipe.clone() },
                Round::First,
                Contents::Positive,
            );
            suspicions
                .extend(self.suspicions_in(&tiny, |_, fault| matches!(fault, Fault::Unset { .. })));
        }
        suspicions
    }
}
