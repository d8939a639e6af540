//! Looks for inputs under which a kernel is sound.

use super::recipe::{Recipe, Round, Sizing};
use crate::kernel::model::run::trace::Fault;
use crate::kernel::model::run::{Contents, Coverage};
use crate::kernel::model::study::trial::Trial;
use crate::kernel::model::study::{Purpose, Study};

/// About a fifth of a second.
pub const RUN_EFFORT: usize = 3_000_000;
/// No further recipe is tried after this much effort.
const SEARCH_EFFORT: usize = 12_000_000;

/// One way of changing a recipe.
#[derive(Clone, Copy)]
enum Change {
    /// Smaller sizes, for a kernel that runs too long.
    Shorten,
    Group([usize; 3]),
    Sizing(Sizing),
    /// One size, by its place.
    Minimal(usize),
    /// Every input of a purpose.
    All(Purpose, f64),
    One(usize, f64),
}

impl Study<'_> {
    pub(super) fn attempt(&self, recipe: &Recipe, round: Round, contents: Contents) -> Trial {
        self.try_out(self.situation(recipe, round), contents, Coverage::Groups, RUN_EFFORT)
    }

    /// Changes the recipe, one choice at a time, while that rids the kernel of faults.
    pub(super) fn soundest(
        &self,
        mut recipe: Recipe,
        known_group: Option<[usize; 3]>,
    ) -> (Recipe, Trial) {
        let start = self.effort.get();
        let mut best = self.attempt(&recipe, Round::First, Contents::Positive);
        for change in self.recipe_changes(known_group) {
            let is_cut_short = best.trace.stop.is_some();
            if self.effort.get() - start > SEARCH_EFFORT
                || (best.faults().is_empty() && best.did_work() && !is_cut_short)
            {
                break;
            }
            let Some(changed) = self.changed_recipe(&recipe, change, &best) else { continue };
            let trial = self.attempt(&changed, Round::First, Contents::Positive);
            let gets_further = (!best.did_work() && trial.did_work())
                || (is_cut_short && trial.trace.stop.is_none() && trial.did_work());
            if gets_further || trial.excuses(&best) {
                (recipe, best) = (changed, trial);
            }
        }
        (recipe, best)
    }

    fn recipe_changes(&self, known_group: Option<[usize; 3]>) -> Vec<Change> {
        let mut changes = vec![Change::Shorten];
        if self.uses_groups() {
            // A lone work-item has no races.
            changes.extend(
                known_group
                    .filter(|&group| self.may_run(group) && group != [1; 3])
                    .map(Change::Group),
            );
            changes.extend(self.groups.iter().map(|&group| Change::Group(group)));
        }
        changes.extend(
            [Sizing::Tiny, Sizing::Ample, Sizing::Even, Sizing::Reversed].map(Change::Sizing),
        );
        changes.extend(
            self.with_purpose(Purpose::Size)
                .filter(|(_, size)| size.axis.is_none() && size.is_in(self.uses.limit))
                .map(|(place, _)| Change::Minimal(place)),
        );
        // No radius is 0, since that would excuse every missing test of a border.
        changes.extend([1.0, 4.0, 16.0].map(|value| Change::All(Purpose::Small, value)));
        changes.extend([0.0, 16.0].map(|value| Change::All(Purpose::Offset, value)));
        changes.extend([0.0, 2.0, 3.0].map(|value| Change::All(Purpose::Switch, value)));
        changes.extend([1.0, 2.0].map(|value| Change::All(Purpose::Real, value)));
        for (place, _) in
            self.with_purpose(Purpose::Small).chain(self.with_purpose(Purpose::Switch))
        {
            changes.extend([1.0, 16.0].map(|value| Change::One(place, value)));
        }
        changes
    }

    /// `None` if the change makes no difference, or would only hide a fault.
    fn changed_recipe(&self, before: &Recipe, change: Change, best: &Trial) -> Option<Recipe> {
        let mut after = before.clone();
        let has_sizes = self.with_purpose(Purpose::Size).next().is_some();
        // With few elements there is one group and one tile, which hides races.
        let overruns_array = best
            .faults()
            .values()
            .any(|fault| matches!(fault, Fault::OutsideArray { length: Some(_), .. }));
        match change {
            Change::Shorten if best.trace.stop.is_some() && has_sizes => {
                after.sizing = Sizing::Tiny
            }
            Change::Sizing(Sizing::Tiny) if has_sizes && overruns_array => {
                after.sizing = Sizing::Tiny
            }
            Change::Sizing(Sizing::Ample) if has_sizes && !self.takes_any_size() => {
                after.sizing = Sizing::Ample
            }
            Change::Sizing(Sizing::Reversed)
                if self.takes_any_size()
                    && (!best.did_work()
                        || best
                            .faults()
                            .values()
                            .any(|fault| matches!(fault, Fault::OutsideArray { .. }))) =>
            {
                after.sizing = Sizing::Reversed
            }
            Change::Sizing(Sizing::Even)
                if self.takes_any_size() && !self.tells_groups_apart(0) =>
            {
                after.sizing = Sizing::Even
            }
            Change::Group(group) => after.group = group,
            Change::All(purpose, value) => after = self.with_all(before, purpose, value)?,
            Change::One(place, value) => after.values[place] = value,
            Change::Minimal(place) if overruns_array => after.minimal_sizes.push(place),
            Change::Shorten | Change::Sizing(_) | Change::Minimal(_) => {}
        }
        (after != *before).then_some(after)
    }
}
