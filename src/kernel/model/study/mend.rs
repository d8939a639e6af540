//! Mends the guesses of a first launch, so that a sound kernel does real work without a fault.

use std::collections::BTreeMap;

use super::trial::Trial;
use super::{Purpose, Reach, Situation, Study};
use crate::kernel::model::run::trace::Fault;
use crate::kernel::model::run::{Contents, Coverage};

const RUN_EFFORT: usize = 400_000;
/// No further guess is tried after this much effort.
const SEARCH_EFFORT: usize = 5_000_000;
/// A launch that was too small to do anything is made this many times as long on each axis.
const WIDENING: usize = 4;

/// What a case leaves open.
pub struct Freedom {
    /// For each input.
    pub values: Vec<bool>,
    /// The most work-items that another group may have. It is 0 if the group must stay.
    pub max_group: usize,
    pub items: bool,
    /// For each parameter, the most bytes that its buffer may be given.
    pub max_bytes: Vec<u64>,
}

/// The best guesses that were found, and what the model expects of them.
#[derive(Clone, Debug)]
pub struct Forecast {
    pub situation: Situation,
    pub reaches: BTreeMap<usize, Reach>,

    /// Whether integer data must be 0 or 1, since it indexes a very short array.
    pub needs_bits: bool,
    /// Whether it writes a NaN or an infinity whatever the data and the float inputs are.
    pub is_surely_non_finite: bool,
}

/// One way of changing the guesses.
#[derive(Clone, Copy)]
enum Change {
    Group([usize; 3]),
    /// A launch of just one such group.
    OnlyGroup([usize; 3]),
    /// Every input of a purpose.
    All(Purpose, f64),
    One(usize, f64),
    /// The sizes that limit no work-item's place.
    LoopSizes(f64),
    /// Several sizes may multiply to more than the model can run, and so more than it can foresee.
    SizesAtMost(f64),
    Sizes {
        times: f64,
    },
    Widen,
    /// Each float is this much more than the one before, so that `low < high` or the reverse.
    Floats {
        first: f64,
        step: f64,
    },
}

impl Study<'_> {
    /// Keeps the guesses in `first` unless the model finds fault with them.
    pub fn mend(&self, first: Situation, freedom: &Freedom) -> Forecast {
        let start = self.effort.get();
        let mut best = self.try_gently(first, freedom);
        for change in self.changes() {
            if self.effort.get() - start > SEARCH_EFFORT {
                break;
            } else if !self.may_help(change, &best, freedom) {
                continue;
            }
            let Some(changed) = self.changed(&best.situation, change, freedom) else { continue };
            let trial = self.try_gently(changed, freedom);
            if self.is_better(&trial, &best, freedom) {
                best = trial;
            }
        }

        Forecast {
            reaches: self.reaches(&best),
            needs_bits: self.takes_only_bits || best.trace.data_overruns_array,
            is_surely_non_finite: best.trace.is_surely_non_finite,
            situation: best.situation,
        }
    }

    fn try_gently(&self, mut situation: Situation, freedom: &Freedom) -> Trial {
        let guessed = situation.values.clone();
        let is_any_free =
            self.with_purpose(Purpose::Stride).any(|(place, _)| freedom.values[place]);
        if is_any_free {
            self.set_strides(&mut situation, |place, least| {
                let guess = guessed[place] as i64;
                if freedom.values[place] { guess.max(least) } else { guess }
            });
        }
        let coverage = if self.has_barriers() { Coverage::Groups } else { Coverage::Sample };
        self.try_out(situation, Contents::Positive, coverage, RUN_EFFORT)
    }

    fn changes(&self) -> Vec<Change> {
        let mut changes = vec![Change::LoopSizes(16.0), Change::SizesAtMost(16.0)];
        changes.extend([Change::Group(self.groups[0]), Change::OnlyGroup(self.groups[0])]);
        changes.extend(self.groups[1..].iter().map(|&group| Change::Group(group)));
        changes.extend([Change::LoopSizes(4.0), Change::LoopSizes(2.0), Change::Widen]);
        changes.extend([2.0, 0.0, 3.0, 4.0].map(|value| Change::All(Purpose::Switch, value)));
        changes.extend([2.0, 4.0, 16.0].map(|value| Change::All(Purpose::Small, value)));
        changes.extend([
            Change::All(Purpose::Offset, 16.0),
            Change::Sizes { times: 4.0 },
            Change::Sizes { times: 0.25 },
        ]);
        changes.extend(
            [(0.25, 0.5), (4.0, -0.25), (2.0, 0.0), (0.01, 0.0)]
                .map(|(first, step)| Change::Floats { first, step }),
        );
        for (place, input) in self.inputs.iter().enumerate() {
            let values: &[f64] = match input.purpose {
                Purpose::Small | Purpose::Switch => &[16.0, 2.0, 0.0],
                Purpose::Size => &[16.0, 4.0, 2.0, 1.0, 1024.0],
                _ => &[],
            };
            changes.extend(values.iter().map(|&value| Change::One(place, value)));
        }
        changes
    }

    fn may_help(&self, change: Change, best: &Trial, freedom: &Freedom) -> bool {
        let is_unsound =
            !best.faults().is_empty() || !best.did_work() || self.is_too_large(best, freedom);
        match change {
            Change::Group(_) | Change::OnlyGroup(_) => {
                (is_unsound || best.trace.data_overruns_array) && self.uses_groups()
            }
            Change::SizesAtMost(_) => {
                self.with_purpose(Purpose::Size).count() > 1
                    && (best.trace.stop.is_some() || self.is_too_large(best, freedom))
            }
            Change::LoopSizes(_) => is_unsound || best.trace.stop.is_some(),
            Change::Floats { .. } => is_unsound || best.trace.wrote_non_finite,
            // A switch may turn most of a kernel off.
            Change::All(Purpose::Switch, _) => true,
            _ => is_unsound,
        }
    }

    /// `None` if the case leaves no room for the change.
    fn changed(&self, before: &Situation, change: Change, freedom: &Freedom) -> Option<Situation> {
        let mut after = before.clone();
        match change {
            Change::Group(group) | Change::OnlyGroup(group)
                if group.iter().product::<usize>() <= freedom.max_group =>
            {
                let items = before.items();
                after.group = group;
                after.groups = [0, 1, 2].map(|axis| items[axis].div_ceil(group[axis]));
                if matches!(change, Change::OnlyGroup(_)) {
                    after.groups = [1; 3];
                }
                // Sizes that were the launch's stay so.
                for (place, input) in
                    self.inputs.iter().enumerate().filter(|(place, _)| freedom.values[*place])
                {
                    let axis = input.axis.unwrap_or(0);
                    if matches!(input.purpose, Purpose::Size | Purpose::Stride)
                        && before.values[place] == items[axis] as f64
                    {
                        after.values[place] = after.items()[axis] as f64;
                    }
                }
            }
            Change::Widen => (0..self.dimensions).for_each(|axis| after.groups[axis] *= WIDENING),
            _ => {}
        }
        let mut floats_before = 0.0;
        for (place, input) in
            self.inputs.iter().enumerate().filter(|(place, _)| freedom.values[*place])
        {
            let value = &mut after.values[place];
            match (change, input.purpose) {
                (Change::All(purpose, new), _) if purpose == input.purpose => *value = new,
                (Change::One(chosen, new), _) if chosen == place => *value = new,
                (Change::LoopSizes(most), Purpose::Size) if input.axis.is_none() => {
                    *value = value.min(most)
                }
                (Change::SizesAtMost(most), Purpose::Size) => *value = value.min(most),
                (Change::Sizes { times }, Purpose::Size) => *value = (*value * times).ceil(),
                (Change::Widen, Purpose::Size) => *value *= WIDENING as f64,
                (Change::Floats { first, step }, Purpose::Real) => {
                    *value = first + step * floats_before;
                    floats_before += 1.0;
                }
                _ => {}
            }
            *value = input.fitted(*value);
        }
        (after != *before && (freedom.items || after.items() == before.items())).then_some(after)
    }

    fn is_too_large(&self, trial: &Trial, freedom: &Freedom) -> bool {
        self.reaches(trial)
            .iter()
            .any(|(&parameter, reach)| reach.needed > freedom.max_bytes[parameter])
    }

    fn is_better(&self, trial: &Trial, best: &Trial, freedom: &Freedom) -> bool {
        let is_idle = |trial: &Trial| !trial.did_work() && trial.trace.stop.is_none();
        // A stray access may bring the process down, and other faults only spoil the results.
        let strays = |trial: &Trial| {
            trial
                .faults()
                .values()
                .filter(|fault| {
                    matches!(fault, Fault::OutsideArray { .. } | Fault::Misaligned { .. })
                })
                .count()
        };
        let defects = |trial: &Trial| {
            (
                is_idle(trial),
                self.is_too_large(trial, freedom),
                strays(trial),
                trial.faults().len(),
                trial.trace.data_overruns_array,
                trial.trace.stop.is_some(),
                trial.trace.wrote_non_finite,
            )
        };
        let (run, best_run) = (trial.trace.statements_run.len(), best.trace.statements_run.len());
        if defects(trial) == defects(best) {
            run > best_run + best_run / 2
        } else {
            defects(trial) < defects(best)
        }
    }
}
