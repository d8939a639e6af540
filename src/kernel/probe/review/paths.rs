//! Gathers faults on each path that the model can reach, by other switches, data and sizes.

use std::collections::BTreeSet;

use crate::kernel::checkers::Kind;
use crate::kernel::plan::study::{Purpose, Recipe, Sizing, Study, Trial};
use crate::kernel::probe::review::Suspicion;
use crate::kernel::source::{Scalar, Site};

/// Other switches are tried only for a kernel whose trial takes less effort than this.
const CHEAP_EFFORT: usize = 750_000;
const MAX_SWITCHED: usize = 16;
const OTHER_SWITCHES: [f64; 3] = [0.0, 2.0, 3.0];

impl Study<'_> {
    /// The recipe with every flag set, with one value for all switches, and then with one switch
    /// changed.
    fn other_switches(&self, recipe: &Recipe) -> Vec<Recipe> {
        let with = |changes: &mut dyn Iterator<Item = (usize, f64)>| {
            let mut other = recipe.clone();
            changes.for_each(|(place, value)| other.base.values[place] = value);
            other
        };
        let switches = || {
            self.with_purpose(Purpose::Switch)
                .filter(|(_, own)| self.outline.mentions(own.identifier()))
        };
        let flags = switches().filter(|(_, own)| own.is_in(self.uses.flags));
        let mut others =
            vec![with(&mut flags.map(|(place, own)| (place, own.fitted(i32::MAX.into()))))];
        others.extend(
            OTHER_SWITCHES.map(|value| with(&mut switches().map(|(place, _)| (place, value)))),
        );
        for (place, switch) in switches() {
            let values = self.outline.modes(switch.identifier()).unwrap_or(OTHER_SWITCHES.into());
            others.extend(values.into_iter().map(|value| with(&mut [(place, value)].into_iter())));
        }
        others.retain(|other| other != recipe);
        others.truncate(MAX_SWITCHED);
        others
    }

    pub(super) fn faults_on_any_path(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let is_cheap = first.trace.effort < CHEAP_EFFORT;
        let mut switched = Vec::new();
        for (number, other) in
            self.other_switches(recipe).into_iter().enumerate().filter(|_| is_cheap)
        {
            // Beyond the first few, they are tried only for code that has not been reached.
            if number <= OTHER_SWITCHES.len() || !self.unreached().is_empty() {
                let trial = self.attempt(&other);
                switched
                    .extend(self.is_kept(&other.terms, &trial.situation).then_some((trial, other)));
            }
        }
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
            let signed = self.try_out(first.situation.clone(), recipe.settings().with_mixed_data());
            let is_new_and_unset = |statement, kind| {
                kind == Kind::UNINITIALISED && !first.faults.contains_key(&statement)
            };
            suspicions.extend(Suspicion::all_in(self, &signed, |statement, kind| {
                is_new_and_unset(statement, kind) || !is_excused(statement)
            }));
        }
        let has_tiles = self.outline.has_barriers() && self.takes_any_size();
        let has_unsigned_size = self.with_purpose(Purpose::Size).any(|(_, size)| {
            matches!(size.scalar, Scalar::Unsigned(_)) && size.is_in(self.uses.limit)
        });
        if (has_tiles || (has_unsigned_size && is_cheap))
            && recipe.sizing == Sizing::Ordinary
            && first.faults.is_empty()
        {
            // A tile that is only partly filled still holds the tile before it, unless it is the
            // first. And a few less than a small size is below 0.
            let sizes = self.with_purpose(Purpose::Size);
            let of_items = sizes.filter(|(_, size)| {
                size.is_in(if has_tiles { self.uses.item_limit } else { self.uses.limit })
            });
            let minimal_sizes = of_items.map(|(place, _)| place).collect();
            let tiny =
                self.attempt(&Recipe { minimal_sizes, sizing: Sizing::Tiny, ..recipe.clone() });
            suspicions.extend(Suspicion::all_in(self, &tiny, |_, kind| {
                kind == Kind::UNSIGNED_WRAP || (has_tiles && kind == Kind::UNINITIALISED)
            }));
        }
        suspicions
    }
}
