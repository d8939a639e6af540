//! The inputs of the kernels that compute, with the answers that the host can work out.
//!
//! A kernel's answer is its tally: the sum of the bits of all its results. One wrong bit anywhere
//! changes it, and it does not depend on which thread holds which result.

use fastrand::Rng;

use super::catalogue::{Form, Recipe};
use super::kind::Kind;

// These are as in `plain.cl`.
const CHAINS: usize = 16;
const LANES: usize = 32;

/// A round is long enough that adding up its results takes a few percent of its time, and short
/// enough that an error in a low bit is seldom rounded away.
const FMA_STEPS: u64 = 256;
const MMA_STEPS: u64 = 64;
const WGMMA_STEPS: u64 = 16;
/// With so few steps, the sums of whole numbers stay exact.
const EXACT_STEPS: u64 = 2;

pub(super) struct Input {
    pub bytes: Vec<u8>,
    pub steps: u64,
    pub answer: Answer,
}

/// What one round adds to a group's tally.
pub(super) enum Answer {
    /// Each item's part, by its lane.
    OfLanes(Vec<u64>),
    /// The part of each set of this many items.
    OfTeam { items: u32, tally: u64 },
    /// How tensor cores round is not specified, so it is whatever most compute units get.
    Majority,
}

impl Answer {
    pub fn for_group_of(&self, items: u32) -> Option<u64> {
        match self {
            Self::OfLanes(lanes) => Some(
                lanes
                    .iter()
                    .cycle()
                    .take(items as usize)
                    .fold(0, |sum, &own| own.wrapping_add(sum)),
            ),
            Self::OfTeam { items: team, tally } => Some(tally.wrapping_mul((items / team).into())),
            Self::Majority => None,
        }
    }
}

/// The matrices that a tensor kernel multiplies.
struct Tile {
    rows: [usize; 2],
    /// The numbers in a row.
    depth: usize,
    /// How many items work on it together.
    team: u32,
    steps: u64,
}

impl Tile {
    fn of(Recipe { kind, form, .. }: Recipe) -> Self {
        let bytes = Number::of(kind).bytes();
        match form {
            Form::Wgmma => {
                Self { rows: [64, 256], depth: 128 / bytes, team: 128, steps: WGMMA_STEPS }
            }
            _ => Self { rows: [32, 32], depth: (32 / bytes).max(8), team: 32, steps: MMA_STEPS },
        }
    }
}

/// How many operations an item does in one step.
pub(super) fn operations_per_step(recipe: Recipe) -> f64 {
    if recipe.form == Form::Fma {
        return (2 * 2 * CHAINS) as f64;
    }
    let Tile { rows: [down, across], depth, team, .. } = Tile::of(recipe);
    (2 * down * across * depth) as f64 / f64::from(team)
}

/// An input with full random mantissas, which draws the most power.
pub(super) fn random(recipe: Recipe, rng: &mut Rng) -> Input {
    let (number, tile) = (Number::of(recipe.kind), Tile::of(recipe));
    if recipe.form == Form::Fma {
        return chains(recipe.kind != Kind::Fp32, rng);
    }
    let count = (tile.rows[0] + tile.rows[1]) * tile.depth;
    if recipe.kind == Kind::Int8 {
        let values: Vec<_> = (0..count).map(|_| rng.i8(..).into()).collect();
        return whole_numbers(recipe, &values, tile.steps);
    }
    let bytes =
        (0..count).flat_map(|_| number.random(rng).to_le_bytes().into_iter().take(number.bytes()));
    Input { bytes: bytes.collect(), steps: tile.steps, answer: Answer::Majority }
}

/// An input of whole numbers for tensor cores, whose sums are exact in any order. It finds a fault
/// that all the units have.
pub(super) fn exact(recipe: Recipe, rng: &mut Rng) -> Input {
    let tile = Tile::of(recipe);
    let largest = match recipe.kind {
        // Hopper keeps only 14 bits of these sums.
        Kind::Fp8 => 3,
        Kind::Fp64 => 1 << 23,
        _ => 127,
    };
    // A row has one sign, so that no sum is a zero, whose sign is not specified.
    let mut values = Vec::new();
    for _ in 0..tile.rows[0] + tile.rows[1] {
        let sign = if rng.bool() { 1 } else { -1 };
        values.extend((0..tile.depth).map(|_| sign * rng.i64(1..=largest)));
    }
    whole_numbers(recipe, &values, EXACT_STEPS)
}

fn whole_numbers(recipe: Recipe, values: &[i64], steps: u64) -> Input {
    let (number, tile) = (Number::of(recipe.kind), Tile::of(recipe));
    let (first, second) = values.split_at(tile.rows[0] * tile.depth);
    let mut tally: u64 = 0;
    for row in first.chunks(tile.depth) {
        for column in second.chunks(tile.depth) {
            let sum = steps as i64 * row.iter().zip(column).map(|(a, b)| a * b).sum::<i64>();
            tally = tally.wrapping_add(match recipe.kind {
                Kind::Int8 => (sum as u32).into(),
                Kind::Fp64 => (sum as f64).to_bits(),
                _ => (sum as f32).to_bits().into(),
            });
        }
    }
    let bytes = values
        .iter()
        .flat_map(|&value| number.whole(value).to_le_bytes().into_iter().take(number.bytes()));
    Input { bytes: bytes.collect(), steps, answer: Answer::OfTeam { items: tile.team, tally } }
}

/// A fused multiply-add has one right result, so the host can follow these chains bit for bit.
fn chains(is_double: bool, rng: &mut Rng) -> Input {
    let (mut bytes, mut lanes) = (Vec::new(), Vec::new());
    for _ in 0..LANES {
        let mut row: [f64; CHAINS + 4] = std::array::from_fn(|_| 4.0 * rng.f64() - 2.0);
        row[CHAINS] = 1.0 + rng.f64();
        row[CHAINS + 2] = -row[CHAINS].recip();
        if is_double {
            bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
            lanes.push(follow(row, f64::mul_add, f64::to_bits));
        } else {
            let row = row.map(|value| value as f32);
            bytes.extend(row.iter().flat_map(|value| value.to_le_bytes()));
            lanes.push(follow(row, f32::mul_add, |value| value.to_bits().into()));
        }
    }
    Input { bytes, steps: FMA_STEPS, answer: Answer::OfLanes(lanes) }
}

fn follow<T: Copy>(
    row: [T; CHAINS + 4],
    fma: impl Fn(T, T, T) -> T,
    bits: impl Fn(T) -> u64,
) -> u64 {
    let [starts @ .., up, first_term, down, second_term] = row;
    let end =
        |start| (0..FMA_STEPS).fold(start, |x, _| fma(fma(x, up, first_term), down, second_term));
    starts.into_iter().map(end).map(bits).fold(0, u64::wrapping_add)
}

/// How a number is laid out.
#[derive(Clone, Copy)]
enum Number {
    Byte,
    /// It has a sign and these fields from the top. TF32 leaves its lowest bits unused.
    Float {
        exponent: u32,
        mantissa: u32,
        unused: u32,
    },
}

impl Number {
    fn of(kind: Kind) -> Self {
        let (exponent, mantissa, unused) = match kind {
            Kind::Int8 | Kind::Memory => return Self::Byte,
            Kind::Fp64 | Kind::Fp64Fma => (11, 52, 0),
            Kind::Fp32 => (8, 23, 0),
            Kind::Tf32 => (8, 10, 13),
            Kind::Fp16 => (5, 10, 0),
            Kind::Bf16 => (8, 7, 0),
            Kind::Fp8 => (4, 3, 0),
        };
        Self::Float { exponent, mantissa, unused }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Float { exponent, mantissa, unused } => {
                (1 + exponent + mantissa + unused) as usize / 8
            }
        }
    }

    /// The bits of a number between 1/8 and 2, of either sign.
    fn random(self, rng: &mut Rng) -> u64 {
        let magnitude = (1.0 + rng.f64()) / f64::from(1 << rng.u32(..4));
        self.encode(if rng.bool() { magnitude } else { -magnitude })
    }

    fn whole(self, value: i64) -> u64 {
        self.encode(value as f64)
    }

    /// It cuts the mantissa short. A float must be within the format's normal range.
    fn encode(self, value: f64) -> u64 {
        let Self::Float { exponent, mantissa, unused } = self else {
            return (value as i8 as u8).into();
        };
        let bits = value.to_bits();
        let biased = (bits >> 52 & 0x7ff) + (1 << (exponent - 1)) - 1024;
        let fraction = (bits & ((1 << 52) - 1)) >> (52 - mantissa);
        (bits >> 63 << (exponent + mantissa) | biased << mantissa | fraction) << unused
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_the_bits_that_their_standards_give() {
        let bits = |kind| Number::of(kind).whole(-3);
        assert_eq!(
            [Kind::Fp8, Kind::Fp16, Kind::Bf16, Kind::Int8].map(bits),
            [0xc4, 0xc200, 0xc040, 0xfd]
        );
        assert_eq!(bits(Kind::Tf32), u64::from((-3f32).to_bits()));
        assert_eq!(bits(Kind::Fp64), (-3f64).to_bits());
    }
}
