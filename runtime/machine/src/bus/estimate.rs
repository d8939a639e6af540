//! A measured quantity with its uncertainty.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Memory;

/// The 95 % interval of a median reaches this many times the square root of the sample count to
/// each side of the middle rank. It is the normal distribution's 1.96, halved.
const RANKS_PER_ROOT: f64 = 0.98;

/// Another run is expected within this many times the mean deviation of the rounds of this one.
/// This and the least spreads were fitted to series of runs on an H100 and an H200.
const DEVIATIONS: f64 = 1.9;
/// No round counts as further than this from the median, on a log scale, since it may be a stall.
const MAX_DEVIATION: f64 = 0.25;

/// The share by which runs differ even on a quiet host, for reasons that no single run can see.
/// Pageable copies depend on which pages, caches and core a process happens to get.
pub(super) fn least_spread(memory: Memory) -> f64 {
    match memory {
        Memory::Pageable => 0.06,
        Memory::Pinned => 0.003,
    }
}

/// A median, with the range in which to expect it again.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// The median of at least one sample, with its 95 % interval within this process. It goes by
    /// their ranks, which ignores a stall. With fewer than nine, the interval is their whole range.
    pub fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let count = sorted.len();
        let middle_rank = (count as f64 + 1.0) / 2.0;
        let low_rank = (middle_rank - RANKS_PER_ROOT * (count as f64).sqrt()) as usize;
        let left_out_at_each_end = low_rank.saturating_sub(1);
        Self {
            median: (sorted[(count - 1) / 2] + sorted[count / 2]) / 2.0,
            low: sorted[left_out_at_each_end],
            high: sorted[count - 1 - left_out_at_each_end],
        }
    }

    /// The median of all the samples, with the range in which another run's median should lie.
    /// Noise that lasts longer than a round shows as a difference between `rounds`, and more
    /// samples do not average it out, so the range follows from that difference and not from their
    /// number.
    pub(super) fn for_another_run(rounds: &[Vec<f64>], least_spread: f64) -> Self {
        let median = Self::of(&rounds.concat()).median;
        let deviation = |round: &Vec<f64>| (Self::of(round).median / median).ln().abs();
        let sum: f64 = rounds.iter().map(|round| deviation(round).min(MAX_DEVIATION)).sum();
        let widening = (DEVIATIONS * sum / rounds.len() as f64).hypot(least_spread).exp();
        Self { median, low: median / widening, high: median * widening }
    }

    /// Half the interval, as a share of the median.
    pub fn spread(self) -> f64 {
        (self.high - self.low) / 2.0 / self.median
    }

    /// Turns the microseconds that `bytes` take into MB/s. The longest time gives the lowest rate.
    pub(super) fn rate(self, bytes: u64) -> Self {
        let rate = |microseconds: f64| bytes as f64 / microseconds;
        Self { median: rate(self.median), low: rate(self.high), high: rate(self.low) }
    }

    /// Rounds to six significant digits, which keeps stored records short.
    pub fn rounded(self) -> Self {
        self.map(|value| format!("{value:.5e}").parse().unwrap_or(value))
    }

    /// Applies a function, which must keep the order of values, to the median and to both bounds.
    pub(super) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { median: change(self.median), low: change(self.low), high: change(self.high) }
    }
}

/// Adds the bounds as well as the medians, which errs on the wide side.
impl std::iter::Sum for Estimate {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let zero = Self { median: 0.0, low: 0.0, high: 0.0 };
        parts.fold(zero, |total, part| Self {
            median: total.median + part.median,
            low: total.low + part.low,
            high: total.high + part.high,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_of_a_median_uses_the_textbook_ranks() {
        let ranks = |n: u32| Estimate::of(&(1..=n).rev().map(f64::from).collect::<Vec<_>>());
        assert_eq!(ranks(5), Estimate { median: 3.0, low: 1.0, high: 5.0 });
        assert_eq!(ranks(9), Estimate { median: 5.0, low: 2.0, high: 8.0 });
        assert_eq!(ranks(100), Estimate { median: 50.5, low: 40.0, high: 61.0 });
    }
}
