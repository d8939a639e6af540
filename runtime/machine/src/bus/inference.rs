//! Infers a whole curve from a spot check, and the curve of a link that is like it.
//!
//! A driver copies in the same way from every NUMA node, so the bends of a curve are the device's.
//! What another node changes is the latency and the time per byte, and those two are measured.

use super::curve::{Curve, CurveError, Point};
use super::estimate::Estimate;
use crate::api::Memory;

/// A spot check takes the largest size that takes no longer than this on the reference link.
/// Pageable copies must outgrow a core's cache, while the time of pinned ones is a straight line.
const PAGEABLE_SPOT_CHECK_US: f64 = 1200.0;
const PINNED_SPOT_CHECK_US: f64 = 600.0;
/// It may take this many times the latency in any case, or it would show little else.
const LATENCIES_PER_SPOT_CHECK: f64 = 16.0;

/// The size at which to compare another link with `reference`.
pub(super) fn spot_check_bytes(reference: &Curve, memory: Memory) -> usize {
    let usual_us =
        if memory == Memory::Pinned { PINNED_SPOT_CHECK_US } else { PAGEABLE_SPOT_CHECK_US };
    let longest_us = usual_us.max(LATENCIES_PER_SPOT_CHECK * reference.latency_us().median);
    reference.largest_within(longest_us) as usize
}

/// A curve through the points of `spot_check`, with the shape of `reference`. The points that are
/// inferred have no samples.
pub(super) fn infer(spot_check: &Curve, reference: &Curve) -> Result<Curve, CurveError> {
    let checked = spot_check.largest();
    let latency_us = spot_check.latency_us().median;
    let moving_us = |time_us: f64| time_us - reference.latency_us().median;
    let factor =
        (checked.median_us - latency_us) / moving_us(reference.time_us(checked.bytes).median);

    let mut points = spot_check.points().to_vec();
    let is_missing = |point: &&Point| ![1, checked.bytes].contains(&point.bytes);
    for point in reference.points().iter().filter(is_missing) {
        let median = latency_us + factor * moving_us(point.median_us).max(0.0);
        let widening = 1.0 + point.time_us().spread().max(checked.time_us().spread());
        let time_us = Estimate { median, low: median / widening, high: median * widening };
        points.push(Point::new(point.bytes, time_us, 0));
    }
    points.sort_by_key(|point| point.bytes);
    Curve::new(points)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inferred_curve_keeps_the_bends_and_takes_its_own_latency_and_rate() {
        let bent_us = |bytes: u64| (bytes - 1).min(1 << 20) as f64 / 1e3 + (bytes - 1) as f64 / 8e3;
        let curve = |sizes: &[u64], latency_us: f64, slowdown: f64| {
            let time_us = |bytes| Estimate::of(&[latency_us + slowdown * bent_us(bytes)]);
            Curve::new(sizes.iter().map(|&bytes| Point::new(bytes, time_us(bytes), 5)).collect())
        };
        let sizes = [1, 1 << 16, 1 << 20, 1 << 22, 1 << 25];
        let reference = curve(&sizes, 10.0, 1.0).unwrap();
        assert_eq!(spot_check_bytes(&reference, Memory::Pageable), 1 << 20);

        let inferred = infer(&curve(&[1, 1 << 20], 14.0, 2.5).unwrap(), &reference).unwrap();

        for (found, real) in
            inferred.points().iter().zip(curve(&sizes, 14.0, 2.5).unwrap().points())
        {
            assert!((found.median_us / real.median_us - 1.0).abs() < 1e-4, "{found:?} {real:?}");
            assert_eq!(found.samples > 0, [1, 1 << 20].contains(&found.bytes));
        }
        assert!(inferred.is_inferred() && !reference.is_inferred());
    }
}
