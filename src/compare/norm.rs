//! Works out from a group's rates how slow a host may be before it is an outlier.

use starpu_machine::bus::{Estimate, Memory};

use super::speed::Speed;

/// Fewer rates than this have no middle one, so they give neither a usual rate nor its noise.
pub(super) const MIN_RATES_FOR_MEDIAN: usize = 3;
/// Normal noise exceeds this many standard deviations once in 300,000 figures.
const MAX_DEVIATIONS: f64 = 4.5;
/// For normal noise, the standard deviation is this multiple of the median absolute deviation.
const DEVIATION_PER_MEDIAN_DEVIATION: f64 = 1.4826;
/// No noise explains a rate below these shares of the upper quartile.
const PINNED_FLOOR: f64 = 0.6;
const PAGEABLE_FLOOR: f64 = 0.4;

/// What the hosts of a group achieve at one speed.
pub(super) struct Norm {
    pub median_mb_s: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    limits: [Limit; 2],
}

/// A host must reach a share of a reference rate.
struct Limit {
    reference_mb_s: f64,
    min_share: f64,
}

impl Norm {
    /// `rates` must not be empty.
    pub fn of(speed: Speed, rates: &[f64], threshold: Option<f64>) -> Self {
        let median_mb_s = Estimate::of(rates).median;
        let upper_quartile = upper_quartile(rates);
        let has_middle = rates.len() >= MIN_RATES_FOR_MEDIAN;
        let noise = if has_middle { noise(rates, median_mb_s) } else { 0.0 };
        let tolerated_share = 1.0 - threshold.unwrap_or(speed.default_threshold(rates.len()));

        let beyond_noise = Limit {
            // Of two hosts, the slower is compared with the faster.
            reference_mb_s: if has_middle { median_mb_s } else { upper_quartile },
            // Deviations are counted on a log scale, so that great noise leaves a limit above 0.
            min_share: tolerated_share.min((-MAX_DEVIATIONS * noise).exp()),
        };
        // When many hosts are slow they pass for noise, and only the fast quarter shows them up.
        let floor = match speed.memory {
            Memory::Pinned => PINNED_FLOOR,
            Memory::Pageable => PAGEABLE_FLOOR,
        };
        let far_below_the_fast =
            Limit { reference_mb_s: upper_quartile, min_share: tolerated_share.min(floor) };
        Self { median_mb_s, noise, limits: [beyond_noise, far_below_the_fast] }
    }

    /// Returns the reference rate that `mb_s` is too far below, if there is one.
    pub fn missed_reference(&self, mb_s: f64) -> Option<f64> {
        let missed = self.limits.iter().find(|limit| mb_s < limit.reference_mb_s * limit.min_share);
        missed.map(|limit| limit.reference_mb_s)
    }
}

fn upper_quartile(rates: &[f64]) -> f64 {
    let mut sorted = rates.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() * 3 / 4]
}

/// Estimates the standard deviation from a median, which the outliers themselves do not inflate.
fn noise(rates: &[f64], median: f64) -> f64 {
    let deviations: Vec<_> = rates.iter().map(|rate| (rate / median - 1.0).abs()).collect();
    DEVIATION_PER_MEDIAN_DEVIATION * Estimate::of(&deviations).median
}
