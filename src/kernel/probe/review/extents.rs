//! Holds what a kernel accesses to the lengths that its sizes imply, under several sets of sizes.
//!
//! It can miss an index that comes from data, or from arithmetic that hides its rows and columns.

use std::collections::BTreeMap;

use super::measure::{Measure, constant_sizes, dimensions};
use super::overruns::{before_row, past_end};
use super::strides::wrong_stride;
use crate::kernel::plan::study::{Purpose, Recipe, Round, Sizing, Study, Trial};
use crate::kernel::probe::review::Suspicion;

const WIDE_BORDER: f64 = 16.0;

impl Study<'_> {
    pub(super) fn wrong_extents(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let mut suspicions = self.compare_extents(recipe, first);
        // A border may have to be wider than was guessed.
        if !suspicions.is_empty()
            && let Some(wider) = self.with_all(recipe, Purpose::Small, WIDE_BORDER)
        {
            let trial = self.attempt(&wider);
            let mut faulty = self.compare_extents(&wider, &trial);
            faulty.extend(Suspicion::all_in(self, &trial, |_, _| true));
            let is_run = |suspicion: &Suspicion| {
                let mut statements = trial.trace.accesses.values().map(|own| own.statement);
                statements.any(|statement| self.program.line(statement) == suspicion.line)
            };
            suspicions.retain(|suspicion| {
                !is_run(suspicion) || faulty.iter().any(|other| other.line == suspicion.line)
            });
        }
        suspicions
    }

    /// A finding must show with larger sizes too, and with sizes that are a little less.
    fn compare_extents(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let has_sizes = self.with_purpose(Purpose::Size).next().is_some();
        let second = has_sizes
            .then(|| self.try_out(self.situation(recipe, Round::Second), recipe.settings()));
        let nudged = self
            .takes_any_size()
            .then(|| self.try_out(self.nudged(&recipe.terms, &first.situation), recipe.settings()));
        let reversed = self.reversed(recipe).map(|recipe| self.attempt(&recipe));

        let wrong_count = second.as_ref().and_then(|second| self.wrong_count([first, second]));
        let (constants, has_stated_sizes) =
            (constant_sizes(first), self.without_sizes(&recipe.terms) != *recipe.terms);
        let measure = |trial| Measure { has_stated_sizes, ..Measure::new(self, trial, &constants) };
        let [second, nudged] =
            [&second, &nudged].map(|trial| measure(trial.as_ref().unwrap_or(first)));
        let (first, reversed) = (measure(first), reversed.as_ref().map(measure));
        let trace = &first.trial.trace;
        let mut found = BTreeMap::new();
        for (key, accesses) in
            trace.accesses.iter().filter(|(key, _)| !self.parameters[key.target.parameter].is_local)
        {
            let may_wrap =
                trace.limits.has_whole_index && !key.is_write && !accesses.rows.is_empty();
            for depth in 0..dimensions(accesses).len() {
                let mut suspicion = reversed
                    .as_ref()
                    .and_then(|reversed| wrong_stride(key, depth, [&first, &second, reversed]));
                if suspicion.is_none() && !may_wrap {
                    suspicion = past_end(key, depth, [&first, &second, &nudged])
                        .or_else(|| before_row(key, depth, [&first, &second]));
                }
                // Of a read and a write in one line, the write is told.
                found.extend(
                    suspicion.map(|suspicion| ((suspicion.line.clone(), !key.is_write), suspicion)),
                );
            }
        }
        found.into_values().chain(wrong_count).collect()
    }

    /// The recipe with its sizes in the opposite order, if that is another.
    fn reversed(&self, recipe: &Recipe) -> Option<Recipe> {
        let sizing = match recipe.sizing {
            _ if !self.takes_any_size() || self.with_purpose(Purpose::Size).count() < 2 => {
                return None;
            }
            Sizing::Ordinary => Sizing::Reversed,
            Sizing::Reversed => Sizing::Ordinary,
            _ => return None,
        };
        Some(Recipe { sizing, ..recipe.clone() })
    }
}
