//! The cost of a copy by its size, and what follows from it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// No link between a host and anything is this fast.
const IMPOSSIBLE_MB_S: f64 = 2e6;
/// A figure whose interval reaches this far from it is called noisy.
const NOISY: f64 = 0.15;

/// A median, and the interval that holds the true median 19 times in 20.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub median: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// From order statistics, which assume nothing of the noise and shrug off a stall. With fewer
    /// than nine samples the interval is their whole range.
    pub fn of(samples: &[f64]) -> Self {
        let mut sorted = samples.to_vec();
        sorted.sort_by(f64::total_cmp);
        let n = sorted.len();
        let outside =
            (((n as f64 + 1.0) / 2.0 - 0.98 * (n as f64).sqrt()) as usize).saturating_sub(1);
        Self {
            median: (sorted[(n - 1) / 2] + sorted[n / 2]) / 2.0,
            low: sorted[outside],
            high: sorted[n - 1 - outside],
        }
    }

    /// Half the interval, as a share of the median.
    pub fn spread(self) -> f64 {
        (self.high - self.low) / 2.0 / self.median
    }

    /// From microseconds for `bytes` to MB/s.
    pub fn rate(self, bytes: u64) -> Self {
        let rate = |us: f64| bytes as f64 / us;
        Self { median: rate(self.median), low: rate(self.high), high: rate(self.low) }
    }

    /// To six digits, which keeps records short.
    pub fn rounded(self) -> Self {
        let round = |value: f64| format!("{value:.5e}").parse().unwrap_or(value);
        Self { median: round(self.median), low: round(self.low), high: round(self.high) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Point {
    pub bytes: u64,
    pub median_us: f64,
    pub low_us: f64,
    pub high_us: f64,
    pub samples: usize,
}

impl Point {
    pub fn of(bytes: u64, samples_us: &[f64]) -> Self {
        let time = Estimate::of(samples_us).rounded();
        Self {
            bytes,
            median_us: time.median,
            low_us: time.low,
            high_us: time.high,
            samples: samples_us.len(),
        }
    }

    pub fn time_us(&self) -> Estimate {
        Estimate { median: self.median_us, low: self.low_us, high: self.high_us }
    }
}

/// At least two points, by rising size, with times that a real link could give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Columns", into = "Columns")]
pub struct Curve(Vec<Point>);

impl Curve {
    pub fn new(points: Vec<Point>) -> Result<Self, String> {
        let sound = |p: &Point| {
            1e-6 < p.low_us
                && p.low_us <= p.median_us
                && p.median_us <= p.high_us
                && p.high_us < 1e12
        };
        if points.len() < 2
            || points[0].bytes == 0
            || !points.is_sorted_by(|a, b| a.bytes < b.bytes)
        {
            return Err("a curve needs two sizes or more, above 0 and in rising order".into());
        } else if let Some(point) = points.iter().find(|point| !sound(point)) {
            return Err(format!(
                "impossible time of {} us for {} bytes",
                point.median_us, point.bytes
            ));
        }
        let curve = Self(points);
        match curve.bandwidth_mb_s().median {
            0.0..IMPOSSIBLE_MB_S => Ok(curve),
            _ => Err(format!(
                "impossible result: {} bytes took hardly longer than one",
                curve.largest().bytes
            )),
        }
    }

    pub fn points(&self) -> &[Point] {
        &self.0
    }

    pub fn largest(&self) -> &Point {
        &self.0[self.0.len() - 1]
    }

    pub fn latency_us(&self) -> Estimate {
        self.0[0].time_us()
    }

    /// At the largest size, less the latency, so that latency + size / bandwidth is exact there.
    pub fn bandwidth_mb_s(&self) -> Estimate {
        let (top, latency) = (self.largest(), self.0[0].median_us);
        let net = |us: f64| (us - latency).max(f64::MIN_POSITIVE);
        let rate =
            Estimate { median: net(top.median_us), low: net(top.low_us), high: net(top.high_us) }
                .rate(top.bytes);
        Estimate { high: rate.high.min(IMPOSSIBLE_MB_S), ..rate }
    }

    pub fn is_noisy(&self) -> bool {
        self.largest().time_us().spread() > NOISY
    }

    /// Straight lines between the points. Past the last, the slope of the last stretch, kept
    /// within a tenth of the overall slope because two noisy points make a poor line.
    pub fn time_us(&self, bytes: u64) -> Estimate {
        let after = self.0.partition_point(|point| point.bytes < bytes).clamp(1, self.0.len() - 1);
        let (a, b) = (&self.0[after - 1], &self.0[after]);
        let width = (b.bytes - a.bytes) as f64;
        if bytes <= b.bytes {
            let between = |a: f64, b_: f64| {
                a + (b_ - a) * bytes.saturating_sub(self.0[after - 1].bytes) as f64 / width
            };
            return Estimate {
                median: between(a.median_us, b.median_us),
                low: between(a.low_us, b.low_us),
                high: between(a.high_us, b.high_us),
            };
        }
        let overall = 1.0 / self.bandwidth_mb_s().median;
        let slope = ((b.median_us - a.median_us) / width).clamp(0.9 * overall, 1.1 * overall);
        let median = b.median_us + slope * (bytes - b.bytes) as f64;
        Estimate {
            median,
            low: median * b.low_us / b.median_us,
            high: median * b.high_us / b.median_us,
        }
    }
}

/// A curve as it is stored.
#[derive(Serialize, Deserialize)]
struct Columns {
    bytes: Vec<u64>,
    median_us: Vec<f64>,
    low_us: Vec<f64>,
    high_us: Vec<f64>,
    samples: Vec<usize>,
}

impl From<Curve> for Columns {
    fn from(Curve(points): Curve) -> Self {
        Self {
            bytes: points.iter().map(|point| point.bytes).collect(),
            median_us: points.iter().map(|point| point.median_us).collect(),
            low_us: points.iter().map(|point| point.low_us).collect(),
            high_us: points.iter().map(|point| point.high_us).collect(),
            samples: points.iter().map(|point| point.samples).collect(),
        }
    }
}

impl TryFrom<Columns> for Curve {
    type Error = String;

    fn try_from(
        Columns { bytes, median_us, low_us, high_us, samples }: Columns,
    ) -> Result<Self, String> {
        if [median_us.len(), low_us.len(), high_us.len(), samples.len()] != [bytes.len(); 4] {
            return Err("a curve's lists differ in length".into());
        }
        let point = |i: usize| Point {
            bytes: bytes[i],
            median_us: median_us[i],
            low_us: low_us[i],
            high_us: high_us[i],
            samples: samples[i],
        };
        Self::new((0..bytes.len()).map(point).collect())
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

    #[test]
    fn a_copy_that_takes_no_time_is_refused() {
        let curve = |us| Curve::new(vec![Point::of(1, &[10.0]), Point::of(32 << 20, &[us])]);
        assert!(curve(10.5).unwrap_err().contains("impossible"));
        assert!(curve(9.0).is_err());
        assert!(Curve::new(vec![Point::of(0, &[1.0]), Point::of(9, &[2.0])]).is_err());
        assert_eq!(curve(10.0 + 1024.0).unwrap().bandwidth_mb_s().median, 32_768.0);
    }
}
