//! The time of a copy by its size, and the latency and bandwidth that follow from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use super::history::History;

/// No link between a host and anything is this fast.
const IMPOSSIBLE_MB_S: f64 = 2e6;
/// Every real copy takes longer than the first of these, and less than the second.
const IMPOSSIBLY_SHORT_US: f64 = 1e-6;
const IMPOSSIBLY_LONG_US: f64 = 1e12;

/// The time that copies of one size took.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Point {
    pub bytes: u64,
    pub median_us: f64,
    pub low_us: f64,
    pub high_us: f64,
    /// It is 0 for a point that was inferred.
    pub samples: usize,
}

impl Point {
    pub fn new(bytes: u64, time_us: Estimate, samples: usize) -> Self {
        let Estimate { median, low, high } = time_us.rounded();
        Self { bytes, median_us: median, low_us: low, high_us: high, samples }
    }

    pub fn time_us(&self) -> Estimate {
        Estimate { median: self.median_us, low: self.low_us, high: self.high_us }
    }

    fn is_possible(&self) -> bool {
        IMPOSSIBLY_SHORT_US < self.low_us
            && self.low_us <= self.median_us
            && self.median_us <= self.high_us
            && self.high_us < IMPOSSIBLY_LONG_US
    }
}

/// Why measured or stored points make no curve.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CurveError {
    #[error("a curve needs two sizes or more, above 0 and in rising order")]
    BadSizes,
    #[error("impossible time of {median_us} us for {bytes} bytes")]
    ImpossibleTime { median_us: f64, bytes: u64 },
    /// This is what a driver that skips its copies gives.
    #[error("impossible result: {bytes} bytes took hardly longer than one")]
    ImpossibleRate { bytes: u64 },
    #[error("a curve's lists differ in length")]
    UnevenColumns,
    #[error("an earlier run has an impossible figure")]
    ImpossibleHistory,
}

/// At least two points, by rising size, with times that a real link could give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Columns", into = "Columns")]
pub struct Curve {
    points: Vec<Point>,
    /// The bandwidths and the latencies that this link had before.
    earlier_mb_s: History,
    earlier_latency_us: History,
}

impl Curve {
    pub fn new(points: Vec<Point>) -> Result<Self, CurveError> {
        let sizes_rise = points.is_sorted_by(|smaller, larger| smaller.bytes < larger.bytes);
        if points.len() < 2 || points[0].bytes == 0 || !sizes_rise {
            return Err(CurveError::BadSizes);
        }
        if let Some(&Point { median_us, bytes, .. }) = points.iter().find(|p| !p.is_possible()) {
            return Err(CurveError::ImpossibleTime { median_us, bytes });
        }
        let curve = Self {
            points,
            earlier_mb_s: History::default(),
            earlier_latency_us: History::default(),
        };
        if !(0.0..IMPOSSIBLE_MB_S).contains(&curve.bandwidth_mb_s().median) {
            return Err(CurveError::ImpossibleRate { bytes: curve.largest().bytes });
        }
        Ok(curve)
    }

    pub fn points(&self) -> &[Point] {
        &self.points
    }

    pub fn largest(&self) -> &Point {
        &self.points[self.points.len() - 1]
    }

    /// The time of the smallest copy.
    pub fn latency_us(&self) -> Estimate {
        self.points[0].time_us()
    }

    /// The rate at the largest size once the latency is taken off, so that latency plus size over
    /// bandwidth is exact there.
    pub fn bandwidth_mb_s(&self) -> Estimate {
        let largest = self.largest();
        let latency_us = self.latency_us().median;
        let moving_us = largest.time_us().map(|time| (time - latency_us).max(f64::MIN_POSITIVE));
        let rate = moving_us.rate(largest.bytes);
        Estimate { high: rate.high.min(IMPOSSIBLE_MB_S), ..rate }
    }

    /// Takes over the history of the curve that it replaces.
    pub(crate) fn follow(&mut self, old: &Self) {
        self.earlier_mb_s = old.earlier_mb_s.followed_by(old.bandwidth_mb_s().rounded().median);
        self.earlier_latency_us = old.earlier_latency_us.followed_by(old.latency_us().median);
    }

    /// How many runs it knows of, its own included.
    pub(super) fn runs(&self) -> usize {
        self.earlier_mb_s.0.len() + 1
    }

    /// This curve with intervals that allow for what its earlier runs showed, and the bandwidth of
    /// those if the link has since changed by more than `noisy_share`.
    pub(super) fn over_runs(&self, noisy_share: f64) -> (Self, Option<f64>) {
        let (own_rate, own_latency) = (self.bandwidth_mb_s(), self.latency_us());
        let rate = self.earlier_mb_s.outlook(own_rate, noisy_share);
        let latency = self.earlier_latency_us.outlook(own_latency, noisy_share).next;
        let mut widened = self.clone();
        for point in &mut widened.points {
            let fixed_us = own_latency.median.min(point.median_us);
            let moving_us = point.median_us - fixed_us;
            let mut allow = |low_us: f64, high_us: f64| {
                (point.low_us, point.high_us) =
                    (point.low_us.min(low_us), point.high_us.max(high_us));
            };
            if rate.next != own_rate {
                let time_at = |mb_s: f64| fixed_us + moving_us * own_rate.median / mb_s;
                allow(time_at(rate.next.high), time_at(rate.next.low));
            }
            if latency != own_latency {
                let time_at = |latency_us: f64| moving_us + fixed_us * latency_us / latency.median;
                allow(time_at(latency.low), time_at(latency.high));
            }
        }
        (widened, rate.former)
    }

    /// Whether some of its points come from the shape of another curve.
    pub fn is_inferred(&self) -> bool {
        self.points.iter().any(|point| point.samples == 0)
    }

    /// The largest power of two that takes no longer than this, but at least the second size.
    pub(super) fn largest_within(&self, time_us: f64) -> u64 {
        let (least, most) = (self.points[1].bytes, self.largest().bytes);
        let mut sizes = (least.ilog2()..=most.ilog2()).map(|power| 1 << power);
        sizes.rfind(|&bytes| self.time_us(bytes).median <= time_us).unwrap_or(least)
    }

    /// The time that a copy of any size should take.
    pub fn time_us(&self, bytes: u64) -> Estimate {
        let first_not_smaller = self.points.partition_point(|point| point.bytes < bytes);
        let upper_index = first_not_smaller.clamp(1, self.points.len() - 1);
        let lower = &self.points[upper_index - 1];
        let upper = &self.points[upper_index];
        if bytes <= upper.bytes {
            interpolate(lower, upper, bytes)
        } else {
            self.extrapolate(lower, upper, bytes)
        }
    }

    /// Follows the slope between the last two points. Two noisy points make a poor line, so the
    /// slope is kept within a tenth of the whole curve's.
    fn extrapolate(&self, previous: &Point, last: &Point, bytes: u64) -> Estimate {
        let overall_slope = 1.0 / self.bandwidth_mb_s().median;
        let last_slope =
            (last.median_us - previous.median_us) / (last.bytes - previous.bytes) as f64;
        let slope = last_slope.clamp(0.9 * overall_slope, 1.1 * overall_slope);
        let median = last.median_us + slope * (bytes - last.bytes) as f64;
        Estimate {
            median,
            low: median * last.low_us / last.median_us,
            high: median * last.high_us / last.median_us,
        }
    }
}

/// Follows the straight line between two points. A size below `lower` takes as long as `lower`.
fn interpolate(lower: &Point, upper: &Point, bytes: u64) -> Estimate {
    let width = (upper.bytes - lower.bytes) as f64;
    let distance = bytes.saturating_sub(lower.bytes) as f64;
    let between = |start: f64, end: f64| start + (end - start) * distance / width;
    Estimate {
        median: between(lower.median_us, upper.median_us),
        low: between(lower.low_us, upper.low_us),
        high: between(lower.high_us, upper.high_us),
    }
}

/// A curve as it is stored: lists take fewer lines than a table for each point.
#[derive(Serialize, Deserialize)]
struct Columns {
    bytes: Vec<u64>,
    median_us: Vec<f64>,
    low_us: Vec<f64>,
    high_us: Vec<f64>,
    samples: Vec<usize>,
    earlier_mb_s: Option<Vec<f64>>,
    earlier_latency_us: Option<Vec<f64>>,
}

impl From<Curve> for Columns {
    fn from(Curve { points, earlier_mb_s, earlier_latency_us }: Curve) -> Self {
        Self {
            bytes: points.iter().map(|point| point.bytes).collect(),
            median_us: points.iter().map(|point| point.median_us).collect(),
            low_us: points.iter().map(|point| point.low_us).collect(),
            high_us: points.iter().map(|point| point.high_us).collect(),
            samples: points.iter().map(|point| point.samples).collect(),
            earlier_mb_s: Some(earlier_mb_s.0).filter(|runs| !runs.is_empty()),
            earlier_latency_us: Some(earlier_latency_us.0).filter(|runs| !runs.is_empty()),
        }
    }
}

impl TryFrom<Columns> for Curve {
    type Error = CurveError;

    fn try_from(columns: Columns) -> Result<Self, CurveError> {
        let Columns {
            bytes,
            median_us,
            low_us,
            high_us,
            samples,
            earlier_mb_s,
            earlier_latency_us,
        } = columns;
        let lengths = [median_us.len(), low_us.len(), high_us.len(), samples.len()];
        if lengths.iter().any(|&length| length != bytes.len()) {
            return Err(CurveError::UnevenColumns);
        }
        let point = |row: usize| Point {
            bytes: bytes[row],
            median_us: median_us[row],
            low_us: low_us[row],
            high_us: high_us[row],
            samples: samples[row],
        };
        let [earlier_mb_s, earlier_latency_us] =
            [earlier_mb_s, earlier_latency_us].map(Option::unwrap_or_default);
        let is_possible = |figure: &f64| (IMPOSSIBLY_SHORT_US..IMPOSSIBLY_LONG_US).contains(figure);
        if !earlier_mb_s.iter().chain(&earlier_latency_us).all(is_possible) {
            return Err(CurveError::ImpossibleHistory);
        }
        Ok(Self {
            earlier_mb_s: History(earlier_mb_s),
            earlier_latency_us: History(earlier_latency_us),
            ..Self::new((0..bytes.len()).map(point).collect())?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_that_takes_no_time_is_refused() {
        let point = |bytes, us| Point::new(bytes, Estimate::of(&[us]), 1);
        let curve = |us| Curve::new(vec![point(1, 10.0), point(32 << 20, us)]);
        assert_eq!(curve(10.5), Err(CurveError::ImpossibleRate { bytes: 32 << 20 }));
        assert!(curve(9.0).is_err());
        assert!(Curve::new(vec![point(0, 1.0), point(9, 2.0)]).is_err());
        assert_eq!(curve(10.0 + 1024.0).unwrap().bandwidth_mb_s().median, 32_768.0);
    }
}
