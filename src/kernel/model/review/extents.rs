//! Holds what a kernel accesses to the lengths that its sizes imply, under several sets of sizes.

use std::collections::BTreeMap;

use super::measure::{Measure, constant_sizes, dimensions};
use super::overruns::{before_row, past_end};
use super::recipe::{Recipe, Round, Sizing};
use super::search::RUN_EFFORT;
use super::strides::wrong_stride;
use crate::kernel::model::run::{Contents, Coverage};
use crate::kernel::model::study::suspicion::Suspicion;
use crate::kernel::model::study::trial::Trial;
use crate::kernel::model::study::{Purpose, Study};

const WIDE_BORDER: f64 = 16.0;

impl Study<'_> {
    pub(super) fn wrong_extents(&self, recipe: &Recipe, first: &Trial) -> Vec<Suspicion> {
        let mut suspicions = self.compare_extents(recipe, first);
        // A border may have to be wider than was guessed.
        if !suspicions.is_empty()
            && let Some(wider) = self.with_all(recipe, Purpose::Small, WIDE_BORDER)
        {
            let trial = self.attempt(&wider, Round::First, Contents::Positive);
            let mut faulty = self.compare_extents(&wider, &trial);
            faulty.extend(self.suspicions_in(&trial, |_, _| true));
            let is_run = |suspicion: &Suspicion| {
                trial
                    .trace
                    .accesses
                    .values()
                    .any(|accesses| self.program.line(accesses.statement) == suspicion.line)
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
        let second = has_sizes.then(|| self.attempt(recipe, Round::Second, Contents::Positive));
        let nudged = self.takes_any_size().then(|| {
            self.try_out(
                self.nudged(&first.situation),
                Contents::Positive,
                Coverage::Groups,
                RUN_EFFORT,
            )
        });
        let reversed = self
            .reversed(recipe)
            .map(|recipe| self.attempt(&recipe, Round::First, Contents::Positive));

        let constants = constant_sizes(first);
        let measure = |trial| Measure::new(self, trial, &constants);
        let [second, nudged] =
            [&second, &nudged].map(|trial| measure(trial.as_ref().unwrap_or(first)));
        let (first, reversed) = (measure(first), reversed.as_ref().map(measure));
        let trace = &first.trial.trace;
        let mut found = BTreeMap::new();
        for (key, accesses) in
            trace.accesses.iter().filter(|(key, _)| !self.parameters[key.target.parameter].is_local)
        {
            let may_wrap = trace.limits_whole_index && !key.is_write && !accesses.rows.is_empty();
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
        found.into_values().collect()
    }

    /// The recipe with its sizes in the opposite order, if that is another.
    fn reversed(&self, recipe: &Recipe) -> Option<Recipe> {
        let sizing = match recipe.sizing {
            _ if !self.takes_any_size() || self.with_purpose(Purpose::Size).count() < 2 => {
                return None;
            }
            Sizing::Ordinary => Sizing::Reversed,
            Sizing::Reversed => Sizing::Ordinary,
            Sizing::Tiny | Sizing::Ample | Sizing::Even => return None,
        };
        Some(Recipe { sizing, ..recipe.clone() })
    }
}
