//! The search for inputs that suit a kernel. It changes one choice of a recipe at a time, and keeps
//! each change that brings the trial nearer to its goal.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::{Purpose, Recipe, RunSettings, Situation, Sizing, Study, Terms, Trial, is_runnable};
use crate::kernel::interpret::Sampling;

/// The effort of one trial for a first launch, which takes a few hundredths of a second.
const LAUNCH_EFFORT: usize = 400_000;
/// No further change is tried after this much effort: for a first launch, and for a review.
const LAUNCH_SEARCH_EFFORT: usize = 5_000_000;
const REVIEW_SEARCH_EFFORT: usize = 13_000_000;
/// The side of the least group that still has a first and a last work-item.
const FEW_ITEMS: usize = 2;
/// A launch that was too small to do anything is made this many times as long on each axis.
const WIDENING: usize = 4;

/// The sizes of sub-group that devices have.
pub const SUB_GROUPS: [usize; 4] = [8, 16, 32, 64];

/// What may be changed.
pub struct Freedom {
    /// For each input.
    pub values: Vec<bool>,
    /// The most work-items that another group may have. It is 0 if the group must stay.
    pub max_group: usize,
    pub items: bool,
    /// For each parameter, the most bytes that its buffer may be given.
    pub max_bytes: Vec<u64>,
}

/// The best guesses for a first launch, and what the model expects of them.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub situation: Situation,
    /// By the buffer's parameter.
    pub needed_bytes: BTreeMap<usize, u64>,
    /// Whether integer data must be 0 or 1, since it indexes a very short array.
    pub needs_bits: bool,
    /// Whether it writes a NaN or an infinity whatever the data and the float inputs are.
    pub is_surely_non_finite: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// The kernel does real work, as safely as can be.
    Launch,
    /// The kernel is sound, without leaving out the code that was at fault.
    Review,
}

#[derive(Clone, Copy)]
enum Change {
    Group([usize; 3]),
    /// A launch of just one such group.
    OnlyGroup([usize; 3]),
    /// Every input of a purpose gets this value, or just one, by its place.
    All(Purpose, f64),
    One(usize, f64),
    /// The sizes that limit no work-item's place are cut to this.
    LoopSizes(f64),
    /// Several sizes may multiply to more than the model can run, and so more than it can foresee.
    SizesAtMost(f64),
    SizesTimes(f64),
    Widen,
    /// Each float is this much more than the one before, so that `low < high` or the reverse.
    Floats {
        first: f64,
        step: f64,
    },
    /// Tiny sizes, for a kernel that runs too long.
    Shorten,
    /// The least sizes for its loops, and the least groups for one that has no use for groups.
    ShortLoops,
    FewItems,
    /// More effort, for one that runs too long even so.
    Patience,
    SubGroup(usize),
    Sizing(Sizing),
    /// One size, by its place, is made to fit a short array.
    Minimal(usize),
}

use Change::{
    All, FewItems, Floats, Group, LoopSizes, Minimal, One, OnlyGroup, Patience, ShortLoops,
    Shorten, SizesAtMost, SizesTimes, SubGroup, Widen,
};

impl Study<'_> {
    /// Keeps the guesses in `first` unless the model finds fault with them.
    pub fn forecast(&self, first: Situation, freedom: &Freedom) -> Forecast {
        let mut changes = vec![LoopSizes(16.0), SizesAtMost(16.0)];
        changes.extend([Group(self.groups[0]), OnlyGroup(self.groups[0])]);
        changes.extend(self.groups[1..].iter().copied().map(Group));
        changes.extend([LoopSizes(4.0), LoopSizes(2.0), Widen]);
        changes.extend([2.0, 0.0, 3.0, 4.0].map(|value| All(Purpose::Switch, value)));
        changes.extend([2.0, 4.0, 16.0].map(|value| All(Purpose::Small, value)));
        changes.extend([All(Purpose::Offset, 16.0), SizesTimes(4.0), SizesTimes(0.25)]);
        let floats = [(0.25, 0.5), (4.0, -0.25), (2.0, 0.0), (0.01, 0.0)];
        changes.extend(floats.map(|(first, step)| Floats { first, step }));
        for (place, input) in self.inputs.iter().enumerate() {
            let values: &[f64] = match input.purpose {
                Purpose::Small | Purpose::Switch => &[16.0, 2.0, 0.0],
                Purpose::Size => &[16.0, 4.0, 2.0, 1.0, 1024.0],
                _ => &[],
            };
            changes.extend(values.iter().map(|&value| One(place, value)));
        }
        let recipe = Recipe::new(first, Sizing::Given, Rc::default());
        let (_, best) = Search { study: self, goal: Goal::Launch, freedom }.run(recipe, changes);
        // A few work-items get further than all, and tell the buffers' lengths as well.
        let sample = best.is_cut_short().then(|| {
            self.try_out(
                best.situation.clone(),
                RunSettings::new(Sampling::Corners, LAUNCH_SEARCH_EFFORT),
            )
        });
        Forecast {
            needed_bytes: self.needed_bytes(sample.as_ref().unwrap_or(&best)),
            needs_bits: self.takes_only_bits || best.trace.data_overruns_array,
            is_surely_non_finite: best.trace.is_surely_non_finite,
            situation: best.situation,
        }
    }

    /// The awkward inputs that suit the kernel best. `known_group` is one that it was launched
    /// with.
    pub fn soundest(&self, terms: Rc<Terms>, known_group: Option<[usize; 3]>) -> (Recipe, Trial) {
        // A lone work-item has no races.
        let known_group = known_group.filter(|&group| is_runnable(group) && group != [1; 3]);
        let mut changes = vec![Shorten, ShortLoops, FewItems, Patience];
        changes.extend(SUB_GROUPS.map(SubGroup));
        changes.extend(known_group.iter().chain(&self.groups).copied().map(Group));
        changes.extend(
            [Sizing::Tiny, Sizing::Ample, Sizing::Even, Sizing::Reversed, Sizing::Narrow]
                .map(Change::Sizing),
        );
        let of_loops = self
            .with_purpose(Purpose::Size)
            .filter(|(_, size)| size.axis.is_none() && size.is_in(self.uses.limit));
        changes.extend(of_loops.map(|(place, _)| Minimal(place)));
        // No radius is 0, since that would excuse every missing test of a border.
        changes.extend([1.0, 4.0, 16.0].map(|value| All(Purpose::Small, value)));
        changes.extend([0.0, 16.0].map(|value| All(Purpose::Offset, value)));
        changes.extend([0.0, 2.0, 3.0].map(|value| All(Purpose::Switch, value)));
        changes.extend([1.0, 2.0].map(|value| All(Purpose::Real, value)));
        for (place, _) in
            self.with_purpose(Purpose::Small).chain(self.with_purpose(Purpose::Switch))
        {
            changes.extend([One(place, 1.0), One(place, 16.0)]);
        }
        let values = vec![true; self.inputs.len()];
        let freedom =
            &Freedom { values, max_group: usize::MAX, items: true, max_bytes: Vec::new() };
        Search { study: self, goal: Goal::Review, freedom }.run(self.first_recipe(terms), changes)
    }
}

struct Search<'s> {
    study: &'s Study<'s>,
    goal: Goal,
    freedom: &'s Freedom,
}

impl Search<'_> {
    fn run(&self, mut recipe: Recipe, changes: Vec<Change>) -> (Recipe, Trial) {
        let budget =
            if self.goal == Goal::Launch { LAUNCH_SEARCH_EFFORT } else { REVIEW_SEARCH_EFFORT };
        let end = self.study.effort.get() + budget;
        let mut best = self.attempt(&recipe);
        for change in changes.into_iter().take_while(|_| self.study.effort.get() <= end) {
            if self.may_help(change, &best)
                && let Some(changed) = self.changed(&recipe, change)
                && let trial = self.attempt(&changed)
                && self.study.is_kept(&changed.terms, &trial.situation)
                && (self.is_better(&trial, &best) || self.is_shorter(change, &trial, &best))
            {
                (recipe, best) = (changed, trial);
            }
        }
        (recipe, best)
    }

    fn attempt(&self, recipe: &Recipe) -> Trial {
        let Self { study, freedom, .. } = self;
        if self.goal == Goal::Review {
            return study.attempt(recipe);
        }
        let mut situation = recipe.base.clone();
        for (place, input) in
            study.inputs.iter().enumerate().filter(|(place, _)| freedom.values[*place])
        {
            situation.values[place] =
                input.aligned(input.at_least_a_block(situation.values[place]));
        }
        let guesses = situation.values.clone();
        if study.with_purpose(Purpose::Stride).any(|(place, _)| freedom.values[place]) {
            study.set_strides(&mut situation, |place, least| {
                let guess = guesses[place] as i64;
                // The sample that measured the rows may have missed their last few elements.
                let roomy =
                    study.inputs[place].aligned((least as u64).next_power_of_two() as f64) as i64;
                if freedom.values[place] && guess < least { roomy } else { guess }
            });
        }
        let sampling =
            if study.outline.has_barriers() { Sampling::Groups } else { Sampling::Corners };
        study.try_out(situation, RunSettings::new(sampling, LAUNCH_EFFORT))
    }

    fn is_too_large(&self, trial: &Trial) -> bool {
        let exceeds = |(parameter, bytes)| {
            self.freedom.max_bytes.get(parameter).is_some_and(|&most| bytes > most)
        };
        self.study.needed_bytes(trial).into_iter().any(exceeds)
    }

    /// A change that would only hide a fault is no help.
    fn may_help(&self, change: Change, best: &Trial) -> bool {
        let (study, sizes) = (self.study, self.study.with_purpose(Purpose::Size).count());
        let is_unsound = !best.faults.is_empty() || !best.did_work() || self.is_too_large(best);
        let is_unsettled = is_unsound || (self.goal == Goal::Review && best.is_cut_short());
        match change {
            Group(_) | OnlyGroup(_) => {
                let may_be_small = self.goal == Goal::Launch && best.trace.data_overruns_array;
                (is_unsettled || may_be_small) && study.outline.uses_groups()
            }
            SizesAtMost(_) => sizes > 1 && (best.is_cut_short() || self.is_too_large(best)),
            LoopSizes(_) => is_unsound || best.is_cut_short(),
            Floats { .. } => is_unsound || best.trace.wrote_non_finite,
            // A switch may turn most of a kernel off.
            All(Purpose::Switch, _) if self.goal == Goal::Launch => true,
            Shorten => sizes > 0 && best.is_cut_short(),
            ShortLoops | Patience => best.is_cut_short(),
            FewItems => best.is_cut_short() && !study.outline.uses_groups(),
            SubGroup(_) => is_unsound && study.has_open_sub_groups(),
            // With few elements there is one group and one tile, which hides races.
            Change::Sizing(Sizing::Tiny) | Minimal(_) => sizes > 0 && best.overruns_array(),
            Change::Sizing(Sizing::Ample) => is_unsettled && sizes > 0 && !study.takes_any_size(),
            Change::Sizing(Sizing::Narrow) => {
                is_unsound && !study.takes_any_size() && !study.outline.uses_groups()
            }
            Change::Sizing(Sizing::Even) => {
                is_unsettled && study.takes_any_size() && !study.tells_groups_apart(0)
            }
            Change::Sizing(_) => study.takes_any_size() && (!best.did_work() || best.strays() > 0),
            _ => is_unsettled,
        }
    }

    /// `None` if there is no room for the change, or it makes no difference.
    fn changed(&self, before: &Recipe, change: Change) -> Option<Recipe> {
        let (mut after, items) = (before.clone(), before.base.items());
        let base = &mut after.base;
        match change {
            Group(group) | OnlyGroup(group)
                if group.iter().product::<usize>() <= self.freedom.max_group =>
            {
                let is_only = matches!(change, OnlyGroup(_)) || self.goal == Goal::Review;
                base.group = group;
                base.groups = [0, 1, 2]
                    .map(|axis| if is_only { 1 } else { items[axis].div_ceil(group[axis]) });
            }
            Widen => {
                base.groups[..self.study.dimensions].iter_mut().for_each(|count| *count *= WIDENING)
            }
            Shorten => after.sizing = Sizing::Tiny,
            // Each of these includes those before it, since none of them was enough.
            ShortLoops | FewItems | Patience => {
                let loops = self
                    .study
                    .with_purpose(Purpose::Size)
                    .filter(|(_, size)| self.study.limits_only_loops(size));
                (after.sizing, after.minimal_sizes) =
                    (Sizing::Tiny, loops.map(|(place, _)| place).collect());
                if !matches!(change, ShortLoops) && !self.study.outline.uses_groups() {
                    base.group = base.group.map(|side| side.min(FEW_ITEMS));
                }
                after.is_patient = matches!(change, Patience);
            }
            SubGroup(size) => base.sub_group = size,
            Change::Sizing(sizing) => after.sizing = sizing,
            Minimal(place) => after.minimal_sizes.push(place),
            _ => {}
        }
        let (new_items, mut floats_before) = (base.items(), 0.0);
        for (place, input) in
            self.study.inputs.iter().enumerate().filter(|(place, _)| self.freedom.values[*place])
        {
            let (value, axis) = (base.values[place], input.axis.unwrap_or(0));
            base.values[place] = input.fitted(match (change, input.purpose) {
                // Sizes that were the launch's stay so.
                (Group(_) | OnlyGroup(_), Purpose::Size | Purpose::Stride)
                    if value == items[axis] as f64 =>
                {
                    new_items[axis] as f64
                }
                (All(purpose, new), own) if purpose == own => new,
                (One(chosen, new), _) if chosen == place => new,
                (LoopSizes(most), Purpose::Size) if input.axis.is_none() => value.min(most),
                (SizesAtMost(most), Purpose::Size) => value.min(most),
                (SizesTimes(times), Purpose::Size) => (value * times).ceil(),
                (Widen, Purpose::Size) => value * WIDENING as f64,
                (Floats { first, step }, Purpose::Real) => first + step * floats_before,
                _ => value,
            });
            floats_before += f64::from(input.purpose == Purpose::Real);
        }
        (after != *before && (self.freedom.items || new_items == items)).then_some(after)
    }

    /// Of two launches that the model cannot finish, it foresees more of the smaller.
    fn is_shorter(&self, change: Change, trial: &Trial, best: &Trial) -> bool {
        matches!(change, LoopSizes(_) | SizesAtMost(_))
            && best.is_cut_short()
            && !self.is_better(best, trial)
    }

    fn is_better(&self, trial: &Trial, best: &Trial) -> bool {
        if self.goal == Goal::Review {
            let is_finished = best.is_cut_short() && !trial.is_cut_short();
            return (trial.did_work() && (!best.did_work() || is_finished)) || trial.excuses(best);
        }
        let [defects, least] = [trial, best].map(|own| {
            let is_idle = !own.did_work() && !own.is_cut_short();
            let lesser =
                (own.trace.data_overruns_array, own.is_cut_short(), own.trace.wrote_non_finite);
            (is_idle, self.is_too_large(own), own.strays(), own.faults.len(), lesser)
        });
        let [run, best_run] = [trial, best].map(|own| own.trace.statements_run.len());
        defects < least || (defects == least && run > best_run + best_run / 2)
    }
}
