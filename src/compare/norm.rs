//! Works out from the speeds of a group how slow a host may be before it is an outlier.

use starpu_machine::bus::Estimate;

use super::quantity::Tolerance;

/// Fewer speeds than this have no middle one, so they give neither a usual speed nor its noise.
pub(super) const MIN_SPEEDS_FOR_MEDIAN: usize = 3;
/// Normal noise exceeds this many standard deviations once in 300,000 figures.
const MAX_DEVIATIONS: f64 = 4.5;
/// For normal noise, the standard deviation is this multiple of the median absolute deviation.
const DEVIATION_PER_MEDIAN_DEVIATION: f64 = 1.4826;

/// What several speeds have in common.
pub(super) struct Norm {
    pub median: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    upper_quartile: f64,
    has_middle: bool,
}

impl Norm {
    /// `speeds` must not be empty.
    pub fn of(speeds: &[f64]) -> Self {
        let mut sorted = speeds.to_vec();
        sorted.sort_by(f64::total_cmp);
        let median = Estimate::of(&sorted).median;
        let has_middle = speeds.len() >= MIN_SPEEDS_FOR_MEDIAN;
        Self {
            median,
            noise: if has_middle { noise(speeds, median) } else { 0.0 },
            upper_quartile: sorted[sorted.len() * 3 / 4],
            has_middle,
        }
    }

    /// The least share of the median that noise explains. Deviations are counted on a log scale, so
    /// that great noise leaves a limit above 0.
    pub fn share_within_noise(&self) -> f64 {
        (-MAX_DEVIATIONS * self.noise).exp()
    }

    /// Returns the reference that `speed` is too far below, if there is one.
    pub fn missed_reference(&self, speed: f64, tolerance: &Tolerance) -> Option<f64> {
        // Of two hosts, the slower is compared with the faster.
        let usual = if self.has_middle { self.median } else { self.upper_quartile };
        if speed < usual * self.share_within_noise().min(1.0 - tolerance.threshold) {
            return Some(usual);
        }
        // When many hosts are slow they pass for noise, and only the fast quarter shows them up.
        (speed < self.upper_quartile * tolerance.floor).then_some(self.upper_quartile)
    }
}

/// Estimates the standard deviation from a median, which the outliers themselves do not inflate.
fn noise(speeds: &[f64], median: f64) -> f64 {
    let deviations: Vec<_> = speeds.iter().map(|speed| (speed / median - 1.0).abs()).collect();
    DEVIATION_PER_MEDIAN_DEVIATION * Estimate::of(&deviations).median
}
