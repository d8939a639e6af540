//! The inputs that two kernels are compared on: sizes, scalars and data that are all unlike.

use crate::kernel::data::{Fill, Number};
use crate::kernel::source::Scalar;
use crate::kernel::trace::Usage;

/// No product of sizes is larger than this, so that the model can run the whole launch.
const MAX_VOLUME: usize = 30_000;
/// Odd, so that they suit the width of a filter, and each leaves another rest of a tile. Longer
/// lists of sizes take the smaller ones.
const AWKWARD: [&[usize]; 3] = [&[37, 19, 23], &[13, 7, 11, 5, 3], &[5, 3, 7, 3, 5, 3, 3]];
const TINY: [usize; 3] = [3, 5, 7];
/// These lie beyond the usual group of 256, and beyond four of them.
const LARGE: usize = 307;
const VERY_LARGE: usize = 1031;
/// At most this many sizes get a round in which they are the large one.
const MAX_LARGE_ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Sizing {
    /// In one of several orders.
    Awkward {
        turn: usize,
        is_reversed: bool,
    },
    /// Those that limit work-items are even.
    Even,
    Tiny,
    /// One is large, by its place.
    Large(usize),
    /// Unequal multiples of the first launch's, in one of several orders.
    Tiles(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    /// As in the first launch. All are above 0, so a 0 that is mixed in by mistake shows.
    Usual,
    Signed,
    /// Few different values, so that there are ties and zeros.
    Coarse,
    Negative,
    /// -1, 0 and 1.
    Units,
    Wide,
    Huge,
    /// Floats near 0, and integers from all of their type's range.
    Extreme,
    /// Floats that are halves, and integers at the powers of two.
    Edges,
    Zeros,
}

#[derive(Clone, Copy)]
pub struct Round {
    pub number: usize,
    pub sizing: Sizing,
    pub data: Data,
}

/// The rounds for a kernel that has this many sizes, the most telling first.
pub fn all(sizes: usize) -> Vec<Round> {
    let awkward = |turn, is_reversed| Sizing::Awkward { turn, is_reversed };
    let mut rounds = vec![
        (awkward(0, false), Data::Signed),
        (awkward(0, true), Data::Coarse),
        (awkward(1, false), Data::Negative),
        (Sizing::Large(0), Data::Wide),
        (Sizing::Tiny, Data::Units),
        (Sizing::Even, Data::Huge),
        (Sizing::Tiles(0), Data::Extreme),
        (awkward(1, true), Data::Zeros),
        (Sizing::Large(0), Data::Coarse),
        (awkward(0, false), Data::Edges),
        (awkward(1, false), Data::Usual),
    ];
    rounds
        .extend((1..sizes.min(MAX_LARGE_ROUNDS)).map(|place| (Sizing::Large(place), Data::Signed)));
    let numbered = |(number, (sizing, data))| Round { number, sizing, data };
    rounds.into_iter().enumerate().map(numbered).collect()
}

/// A size that is free to vary.
pub struct FreeSize {
    pub name: String,
    pub first: usize,
    pub limits_items: bool,
    /// Whether the reference takes it for a power of two.
    pub is_mask: bool,
}

impl Round {
    /// `is_cheap` says whether the kernels do so little that a very large size is affordable.
    pub fn sizes(&self, free: &[FreeSize], needs_whole_tiles: bool, is_cheap: bool) -> Vec<usize> {
        let count = free.len();
        let fits = |list: &&[usize]| {
            let mut sizes = list.iter().cycle().take(count);
            let volume = sizes.try_fold(1usize, |all, &size| all.checked_mul(size));
            volume.is_some_and(|all| all <= MAX_VOLUME) && list.len() >= count
        };
        let awkward = AWKWARD.into_iter().find(fits).unwrap_or(AWKWARD[2]);
        let sizing = match self.sizing {
            _ if needs_whole_tiles => Sizing::Tiles(self.number),
            sizing => sizing,
        };
        let size = |(place, size): (usize, &FreeSize)| {
            let nth = |list: &[usize], place: usize| list[place % list.len()];
            let value = match sizing {
                Sizing::Awkward { turn, is_reversed } if count == 1 => {
                    nth(awkward, turn + 2 * usize::from(is_reversed))
                }
                Sizing::Awkward { turn, is_reversed } => nth(
                    awkward,
                    (if is_reversed { count - 1 - place } else { place } + turn) % count,
                ),
                Sizing::Even => nth(awkward, place) + usize::from(size.limits_items || count == 1),
                Sizing::Large(_) if count == 1 && is_cheap && self.data == Data::Wide => VERY_LARGE,
                Sizing::Large(large) if large == place => LARGE,
                Sizing::Tiny | Sizing::Large(_) => nth(&TINY, place),
                Sizing::Tiles(turn) => size.first * nth(&[2, 1, 3], place + turn),
            };
            if size.is_mask { value.next_power_of_two() } else { value }
        };
        free.iter().enumerate().map(size).collect()
    }

    /// The float at `place` among `count`. They rise, as a lower limit comes before an upper one,
    /// and lie between 0 and 1, unless the reference never compares them with anything.
    pub fn real(&self, place: usize, count: usize, is_compared: bool) -> f64 {
        let spread = (100.0 * (0.15 + 0.7 * (place as f64 + 0.37) / count as f64)).round() / 100.0;
        match self.data {
            Data::Units if !is_compared && place + 1 == count => 0.0,
            // These are among the data, so that a threshold is met exactly.
            Data::Coarse | Data::Edges if count < 4 => 0.25 * (place + 1) as f64,
            Data::Negative if !is_compared => -spread,
            Data::Huge if !is_compared => 1.0 + 2.0 * spread,
            Data::Wide if !is_compared && place == 0 => -spread,
            _ => spread,
        }
    }

    /// The integer at `place` among those that take no part in an index.
    pub fn plain_integer(&self, place: usize, may_be_negative: bool) -> f64 {
        const VALUES: [usize; 9] = [3, 2, 5, 37, 0, 100, 7, 1, 1];
        let value = (VALUES[self.number % VALUES.len()] + 2 * place) as f64;
        if may_be_negative && self.data == Data::Wide { -value } else { value }
    }

    /// Over the rounds, the first few switches take every combination.
    pub fn mode(&self, place: usize, modes: &[f64]) -> f64 {
        modes[(self.number >> place.min(2)) % modes.len()]
    }

    pub fn small(&self, place: usize, is_mask: bool) -> f64 {
        let value = [2, 1, 3][(self.number + place) % 3];
        if is_mask { 1 << (value - 1) } else { value }.into()
    }

    /// A multiple of four is aligned even if it counts bytes.
    pub fn offset(&self, place: usize) -> f64 {
        if self.number % 3 == 2 { 0.0 } else { (4 * (place + 1)) as f64 }
    }

    /// All strides are padded, every other one, or none.
    pub fn padded(&self, stride_number: usize, least: i64) -> i64 {
        let is_padded =
            [true, stride_number % 2 == 1, false, stride_number.is_multiple_of(2)][self.number % 4];
        least + i64::from(is_padded) * (stride_number as i64 + 1) * if least < 4 { 1 } else { 4 }
    }

    pub fn has_small_groups(&self) -> bool {
        self.number % 4 == 3
    }

    /// The starts of the rows of a sparse matrix. If the rows are few, they are of unlike lengths,
    /// and some are empty.
    pub fn row_starts(&self, rows: usize) -> Vec<Fill> {
        const LENGTHS: [i128; 7] = [3, 0, 1, 5, 2, 0, 9];
        let lengths = LENGTHS.into_iter().cycle().skip(self.number).take(rows + 1);
        let starts = lengths
            .scan(0, |next, length| Some(Number::Integer(std::mem::replace(next, *next + length))));
        let step = Number::Integer([3, 5, 1][self.number % 3]);
        let unlike = (rows < LARGE / 4).then(|| Fill::List(starts.collect()));
        unlike.into_iter().chain([Fill::Range { start: Number::Integer(0), step }]).collect()
    }

    /// The contents to try for the buffer at `place`, each milder than the one before.
    pub fn fills(&self, place: usize, scalar: Scalar, usage: Usage) -> Vec<Fill> {
        let between = |low: f64, high: f64| Fill::Random(Some((low, high)));
        let steps = |low, high, step| Fill::RandomSteps { low, high, step };
        if self.data == Data::Usual {
            return vec![Fill::Random(None)];
        } else if self.data == Data::Zeros {
            return vec![Fill::single(Number::Integer(0))];
        } else if scalar.is_float() {
            return match self.data {
                // Nothing keeps other values within what they index.
                Data::Coarse if usage.is_in_index && !usage.is_compared => {
                    vec![steps(0.0, 0.875, 0.125)]
                }
                _ if usage.is_in_index && !usage.is_compared => vec![between(0.0, 1.0)],
                Data::Signed => vec![
                    between(-2.0, 2.0),
                    between(-1.0, 1.0),
                    between(0.0, 2.0),
                    between(0.0, 1.0),
                ],
                Data::Coarse => {
                    vec![steps(-1.0, 1.5, 0.25), steps(0.0, 1.0, 0.25), steps(0.25, 1.0, 0.25)]
                }
                Data::Negative => vec![between(-4.0, -0.25)],
                Data::Units => vec![steps(-1.0, 1.0, 1.0), steps(0.0, 1.0, 1.0)],
                Data::Wide => vec![between(-8.0, 8.0), between(0.0, 8.0)],
                Data::Huge => vec![between(-400.0, 400.0), between(0.0, 400.0)],
                Data::Edges => vec![steps(-10.0, 10.0, 0.5), steps(0.0, 10.0, 0.5)],
                _ => vec![between(-0.002, 0.002), between(0.0, 0.002)],
            };
        }
        // The limits of a `long` are no `f64`, so a few of its bits go unused.
        let bits = (8 * scalar.bytes() as i32).min(62);
        let (least, most) = match scalar {
            Scalar::Signed(_) => (-2f64.powi(bits - 1), 2f64.powi(bits - 1) - 1.0),
            _ => (0.0, 2f64.powi(bits) - 1.0),
        };
        let ranges: &[(f64, f64)] = match self.data {
            Data::Edges => {
                let edges = |limit: f64| integer_edges(place, least.max(-limit), most.min(limit));
                return [f64::INFINITY, 1e5, 100.0].map(edges).into();
            }
            Data::Signed => &[(-8.0, 8.0), (0.0, 8.0)],
            Data::Coarse => &[(0.0, 3.0), (1.0, 3.0)],
            Data::Negative if least < 0.0 => &[(-100.0, -1.0)],
            Data::Negative => &[(most - 100.0, most)],
            Data::Units => &[(-1.0, 1.0), (0.0, 1.0)],
            Data::Wide => &[(-300.0, 300.0), (0.0, 300.0), (1.0, 300.0)],
            Data::Huge => &[(-70_000.0, 70_000.0), (0.0, 70_000.0), (-1000.0, 1000.0)],
            _ => &[(least, most), (0.0, most), (-1e6, 1e6)],
        };
        let mut fills: Vec<_> =
            ranges.iter().map(|(low, high)| between(low.max(least), high.min(most))).collect();
        fills.dedup();
        fills
    }
}

/// The powers of two and their neighbours, as far as they lie within the limits. Each `place` has
/// them in another order.
fn integer_edges(place: usize, least: f64, most: f64) -> Fill {
    let powers = [0, 1, 4, 7, 8, 15, 16, 20, 24, 30, 31, 32].map(|power| 1i128 << power);
    let near = powers.into_iter().flat_map(|power| [power - 1, power, power + 1, -power]);
    let mut edges: Vec<_> =
        near.filter(|&edge| (least..=most).contains(&(edge as f64))).map(Number::Integer).collect();
    fastrand::Rng::with_seed(place as u64).shuffle(&mut edges);
    Fill::Repeat(edges)
}
