//! Sets what one trial accessed beside the lengths that its sizes imply.
//!
//! An index like `y * width + x` has a dimension for its columns and one for its rows. In a sound
//! kernel each ends at a size, or at a product of sizes.

use crate::kernel::plan::study::{Purpose, Study, Trial};
use crate::kernel::trace::{AccessKey, Accesses, Bounds};

/// How many numbers an element may have that the code indexes one by one, as in `3 * i + 2`.
const MAX_INTERLEAVED: i64 = 16;
/// Products are made of at most this many sizes.
const MAX_FACTORS: usize = 6;
/// People fix sizes at multiples of these. Only the first few such constants are looked at.
const ROUND_STEPS: [i64; 2] = [32, 50];
const MAX_CONSTANTS: usize = 8;

/// A size, or a product of sizes, in one trial.
#[derive(Clone)]
pub struct Length {
    pub name: String,
    pub value: i64,
    /// The places of its factors among the inputs. A constant has none.
    pub factors: Vec<usize>,
}

/// One dimension of the accesses at one place in the code.
#[derive(Clone, Copy)]
pub struct Dimension<'a> {
    pub accesses: &'a Accesses,
    /// In steps of `step_bytes`.
    pub bounds: Bounds,
    pub step_bytes: i64,
    /// How many steps the next dimension's stride leaves room for. The outermost has no such limit.
    pub room: Option<i64>,
}

impl Dimension<'_> {
    pub fn extent(&self) -> i64 {
        self.bounds.most.saturating_add(1)
    }
}

/// The innermost comes first.
pub fn dimensions(accesses: &Accesses) -> Vec<Dimension<'_>> {
    if accesses.columns.is_empty() {
        return Vec::new();
    }
    let number_bytes = accesses.number_bytes as i64;
    let columns = Bounds {
        least: accesses.columns.least.div_euclid(number_bytes),
        most: accesses.columns.most.div_euclid(number_bytes),
    };
    let mut dimensions =
        vec![Dimension { accesses, bounds: columns, step_bytes: number_bytes, room: None }];
    // A product like `plane * height * width` leaves a stride behind that is never stepped by.
    for (&step_bytes, &bounds) in
        accesses.rows.iter().filter(|(_, steps)| (steps.least, steps.most) != (0, 0))
    {
        if let Some(inner) = dimensions.last_mut() {
            // Zero stands for a stride that is no whole number of the inner steps.
            inner.room = Some(if step_bytes % inner.step_bytes == 0 {
                step_bytes / inner.step_bytes
            } else {
                0
            });
        }
        dimensions.push(Dimension { accesses, bounds, step_bytes, room: None });
    }
    dimensions
}

pub struct Measure<'a> {
    pub study: &'a Study<'a>,
    pub trial: &'a Trial,
    pub lengths: Vec<Length>,
    /// Whether the user fixed the sizes or the launch, so that other trials may have the same.
    pub has_stated_sizes: bool,
}

impl<'a> Measure<'a> {
    pub fn new(study: &'a Study, trial: &'a Trial, constants: &[i64]) -> Self {
        let sizes = study
            .with_purpose(Purpose::Size)
            .filter(|(_, size)| size.is_in(study.uses.limit | study.uses.divisor));
        let sizes: Vec<_> = sizes
            .filter(|(place, _)| study.launch_sizes().all(|(other, _)| other != *place))
            .map(|(place, size)| Length {
                name: size.name.clone(),
                value: trial.situation.values[place] as i64,
                factors: vec![place],
            })
            .collect();
        let mut lengths = sizes.clone();
        let factors = &sizes[..sizes.len().min(MAX_FACTORS)];
        let times = |left: &Length, right: &Length| Length {
            name: format!("{}*{}", left.name, right.name),
            value: left.value.saturating_mul(right.value),
            factors: [&left.factors[..], &right.factors].concat(),
        };
        for (first, left) in factors.iter().enumerate() {
            for (second, right) in factors.iter().enumerate().skip(first) {
                let pair = times(left, right);
                let triples: Vec<_> =
                    factors[second + 1..].iter().map(|third| times(&pair, third)).collect();
                lengths.push(pair);
                lengths.extend(triples);
            }
        }
        lengths.extend(constants.iter().map(|&value| Length {
            name: value.to_string(),
            value,
            factors: Vec::new(),
        }));
        Self { study, trial, lengths, has_stated_sizes: false }
    }

    pub fn dimension(&self, key: &AccessKey, depth: usize) -> Option<Dimension<'a>> {
        dimensions(self.trial.trace.accesses.get(key)?).get(depth).copied()
    }

    /// Every length with every interleaving that it may have.
    pub fn candidates(&self) -> impl Iterator<Item = (usize, i64, i64)> {
        (1..=MAX_INTERLEAVED).flat_map(move |interleaved| {
            let lengths = self.lengths.iter().enumerate();
            lengths.map(move |(place, length)| (place, length.value, interleaved))
        })
    }

    pub fn is_made_of_sizes(&self, room: i64) -> bool {
        self.candidates().any(|(length, value, interleaved)| {
            !self.lengths[length].factors.is_empty() && value.saturating_mul(interleaved) == room
        })
    }
}

/// A round constant that an index is compared with is likely to be a size that a macro fixes.
pub fn constant_sizes(trial: &Trial) -> Vec<i64> {
    let is_round = |&limit: &i64| limit > 0 && ROUND_STEPS.iter().any(|step| limit % step == 0);
    let sides = [trial.situation.items(), trial.situation.group].concat();
    let is_size = |limit: &i64| is_round(limit) && !sides.contains(&(*limit as usize));
    trial.trace.limits.constants.iter().copied().filter(is_size).take(MAX_CONSTANTS).collect()
}
