//! The measuring loop, which chooses the sizes to copy and how often to copy each.
//!
//! It sees a link only as a [`Channel`], and time only as a [`Clock`]. A first pass climbs from one
//! byte to the largest size. A second pass spends a fixed time where the curve is least certain.

use std::collections::BTreeMap;

use super::clock::{Clock, SHORTEST_SAMPLE_US};
use super::curve::{Curve, Point};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::plan::{KIB, MIB, Plan};

/// A curve has no size between one byte and this one, since the latency is all that shows there.
const FIRST_CURVE_BYTES: usize = 256;
/// Drivers change their method of copying from about this size on, so sizes lie closer there.
const FIRST_LARGE_BYTES: usize = 64 * KIB;
/// Sizes go on growing until a copy takes this many times the latency, however long that is.
const LATENCIES_PER_LARGEST_COPY: f64 = 8.0;
/// The most by which one size can exceed the one before it, where no curve is wanted.
const MAX_GROWTH: usize = 1 << 20;

/// A batch takes more than its least number of samples until it has lasted this long.
const BATCH_US: f64 = 300.0;
const MAX_SAMPLES_PER_BATCH: usize = 25;
/// From this size on, a size that has been copied before is not warmed up again.
const STAYS_WARM_BYTES: usize = 8 * MIB;

/// With fewer samples than this, an interval is only their range, and says little.
const SAMPLES_FOR_AN_INTERVAL: usize = 9;
const MAX_SAMPLES_PER_SIZE: usize = 200;
/// The largest size gives the bandwidth, so it is held to a spread this many times tighter.
const BANDWIDTH_STRICTNESS: f64 = 8.0;
/// A point that lies this share of its time off the line between its neighbours is a bend.
const BEND_SHARE: f64 = 0.04;
const MAX_POINTS: usize = 32;

/// One direction of one link.
pub(super) trait Channel {
    /// Copies this many bytes, and returns when they have arrived.
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError>;

    /// Called, untimed, before a batch of copies of this size.
    fn prepare(&mut self, _bytes: usize) {}

    /// Called, untimed, after the batch.
    fn check(&mut self, _bytes: usize) -> Result<(), MeasureError> {
        Ok(())
    }
}

/// Measures one curve. `on_batch` is called between batches of copies, as a sign of life.
pub(super) fn sweep(
    channel: &mut impl Channel,
    clock: &impl Clock,
    plan: Plan,
    on_batch: &mut dyn FnMut(),
) -> Result<Curve, MeasureError> {
    let mut sweep = Sweep { channel, clock, plan, on_batch, samples_us: BTreeMap::new() };
    let largest = sweep.first_pass()?;
    sweep.second_pass(largest)?;
    let points = sweep.samples_us.iter().map(|(&bytes, samples)| Point::of(bytes as u64, samples));
    Ok(Curve::new(points.collect())?)
}

struct Sweep<'a, L, C> {
    channel: &'a mut L,
    clock: &'a C,
    plan: Plan,
    on_batch: &'a mut dyn FnMut(),
    /// The times taken so far, by the size of the copy.
    samples_us: BTreeMap<usize, Vec<f64>>,
}

impl<L: Channel, C: Clock> Sweep<'_, L, C> {
    /// Climbs until the buffer ends or a copy takes too long, and returns the last size.
    fn first_pass(&mut self) -> Result<usize, MeasureError> {
        let plan = self.plan;
        let latency_us = self.batch(1)?;
        let longest_us = plan.longest_copy_us.max(LATENCIES_PER_LARGEST_COPY * latency_us);
        let first = if plan.wants_curve { FIRST_CURVE_BYTES } else { FIRST_LARGE_BYTES };
        let mut bytes = first.min(plan.largest_bytes);
        loop {
            let time_us = self.batch(bytes)?;
            if bytes == plan.largest_bytes {
                return Ok(bytes);
            }
            let growth = self.growth(bytes, longest_us / time_us);
            // One stall must not end the climb, so a size that seems too slow is measured again.
            if growth == 1 && self.batch(bytes)? * 2.0 > longest_us {
                return Ok(bytes);
            }
            bytes = (bytes * growth.max(2)).min(plan.largest_bytes);
        }
    }

    /// The power of two to multiply `bytes` by, given that a copy may take `headroom` times longer.
    fn growth(&self, bytes: usize, headroom: f64) -> usize {
        let affordable = 1 << (headroom as usize).clamp(1, MAX_GROWTH).ilog2();
        if !self.plan.wants_curve {
            affordable
        } else if (FIRST_LARGE_BYTES..self.plan.doubling_until_bytes).contains(&bytes) {
            affordable.min(2)
        } else {
            affordable.min(4)
        }
    }

    /// Gives up to half of the plan's time to the `largest` size, and the rest to the others.
    fn second_pass(&mut self, largest: usize) -> Result<(), MeasureError> {
        let half_us = self.plan.second_pass_us / 2.0;
        let deadline_us = self.clock.elapsed_us() + self.plan.second_pass_us;
        let bandwidth_spread = self.plan.target_spread / BANDWIDTH_STRICTNESS;
        while self.need_for_samples(largest, bandwidth_spread).is_some()
            && self.clock.elapsed_us() < deadline_us - half_us
        {
            self.batch(largest)?;
        }
        // On a slow link one batch can outlast both halves, and the other sizes still need theirs.
        let deadline_us = deadline_us.max(self.clock.elapsed_us() + half_us);
        while self.clock.elapsed_us() < deadline_us {
            let Some(bytes) = self.size_at_bend().or_else(|| self.noisiest_size()) else { break };
            self.batch(bytes)?;
        }
        Ok(())
    }

    /// Adds samples of one size, more of them the cheaper they are. Returns the median of all that
    /// the size now has.
    fn batch(&mut self, bytes: usize) -> Result<f64, MeasureError> {
        let samples = self.samples_us.entry(bytes).or_default();
        // The first copy of a size pays for caches, page tables and the driver's staging.
        let mut is_warm = !samples.is_empty() && bytes >= STAYS_WARM_BYTES;
        let least = samples.len() + least_samples_per_batch(bytes);
        let most = samples.len() + MAX_SAMPLES_PER_BATCH;
        self.channel.prepare(bytes);
        let start_us = self.clock.elapsed_us();
        while samples.len() < least
            || (samples.len() < most && self.clock.elapsed_us() - start_us < BATCH_US)
        {
            let before_us = self.clock.elapsed_us();
            self.channel.copy(bytes)?;
            let took_us = self.clock.elapsed_us() - before_us;
            if is_warm {
                samples.push(took_us.max(SHORTEST_SAMPLE_US));
            }
            is_warm = true;
        }
        self.channel.check(bytes)?;
        (self.on_batch)();
        Ok(Estimate::of(samples).median)
    }

    /// How much a size would gain from more samples, for the time already spent on it. It is `None`
    /// for a size that has reached `target_spread`, or has had all the samples that it may.
    fn need_for_samples(&self, bytes: usize, target_spread: f64) -> Option<f64> {
        let samples = &self.samples_us[&bytes];
        let time = Estimate::of(samples);
        let excess = time.spread() / target_spread;
        let is_uncertain = excess > 1.0 || samples.len() < SAMPLES_FOR_AN_INTERVAL;
        let spent_us = time.median * samples.len() as f64;
        (is_uncertain && samples.len() < MAX_SAMPLES_PER_SIZE).then(|| excess / spent_us.sqrt())
    }

    fn noisiest_size(&self) -> Option<usize> {
        let with_need =
            |&bytes: &usize| Some((bytes, self.need_for_samples(bytes, self.plan.target_spread)?));
        highest_scoring(self.samples_us.keys().filter_map(with_need))
    }

    /// A new size beside the sharpest bend that noise does not explain.
    fn size_at_bend(&self) -> Option<usize> {
        if !self.plan.wants_curve || self.samples_us.len() >= MAX_POINTS {
            return None;
        }
        let points: Vec<_> = self
            .samples_us
            .iter()
            .map(|(&bytes, samples)| (bytes, Estimate::of(samples)))
            .collect();
        highest_scoring(points.array_windows().filter_map(bend))
    }
}

/// The latency is a headline figure and its copies are cheap, while large copies are dear.
fn least_samples_per_batch(bytes: usize) -> usize {
    if bytes == 1 {
        15
    } else if bytes < 4 * MIB {
        5
    } else {
        3
    }
}

/// If the middle one of three sizes lies off the line between the other two, returns a size to add
/// beside it, and how far off it lies.
fn bend(points: &[(usize, Estimate); 3]) -> Option<(usize, f64)> {
    let [(left, left_time), (middle, middle_time), (right, right_time)] = *points;
    let rise_us = right_time.median - left_time.median;
    let line_us = left_time.median + rise_us * (middle - left) as f64 / (right - left) as f64;
    let sharpness = (line_us / middle_time.median - 1.0).abs() - middle_time.spread();

    // The new size halves the wider gap, unless its ends are already within a third of each other.
    let left_is_wider = middle as f64 / left as f64 > right as f64 / middle as f64;
    let gap = if left_is_wider { left..middle } else { middle..right };
    let is_worth_halving = gap.start >= FIRST_CURVE_BYTES && gap.end * 3 > gap.start * 4;
    (sharpness > BEND_SHARE && is_worth_halving).then_some(((gap.start + gap.end) / 2, sharpness))
}

/// Of sizes that each come with a score, the one whose score is highest.
fn highest_scoring(sizes: impl Iterator<Item = (usize, f64)>) -> Option<usize> {
    sizes.max_by(|(_, first), (_, second)| first.total_cmp(second)).map(|(bytes, _)| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bus::clock::TestClock;
    use crate::bus::plan::Effort;

    /// A link on which a copy takes the microseconds that a function gives for its size.
    struct KnownLink<F>(F);

    impl<F: FnMut(f64) -> f64> Channel for KnownLink<F> {
        fn copy(&mut self, bytes: usize) -> Result<(), MeasureError> {
            TestClock::advance(self.0(bytes as f64));
            Ok(())
        }
    }

    /// Returns the curve, and the microseconds that measuring it took.
    fn measure(effort: Effort, cost_us: impl FnMut(f64) -> f64) -> (Curve, f64) {
        let clock = TestClock::start();
        let curve = sweep(&mut KnownLink(cost_us), &clock, Plan::new(effort), &mut || ());
        (curve.unwrap(), clock.elapsed_us())
    }

    #[test]
    fn known_speeds_come_back_exactly() {
        for effort in [Effort::Quick, Effort::Normal, Effort::Thorough] {
            for (latency, rate) in [(9.0, 52_000.0), (400.0, 8_000.0), (20_000.0, 100.0)] {
                let (curve, _) = measure(effort, |bytes| latency + (bytes - 1.0) / rate);
                assert!((curve.latency_us().median / latency - 1.0).abs() < 1e-4);
                assert!((curve.bandwidth_mb_s().median / rate - 1.0).abs() < 1e-4, "{curve:?}");
            }
        }
    }

    #[test]
    fn bends_get_more_points_and_stalls_move_nothing() {
        let cost = |bytes: f64| 10.0 + bytes.min(3e5) / 2_000.0 + (bytes - 3e5).max(0.0) / 20_000.0;
        let mut copies = 0;
        let (curve, _) = measure(Effort::Normal, |bytes| {
            copies += 1;
            cost(bytes) + if copies % 97 == 0 { 1500.0 } else { 0.0 }
        });
        assert!(curve.points().iter().any(|point| (300_000..500_000).contains(&point.bytes)));
        for bytes in (0..60).map(|step| 1.45f64.powi(step)) {
            let error = curve.time_us(bytes as u64).median / cost(bytes) - 1.0;
            assert!(error.abs() < 0.06, "{error} at {bytes}");
        }
    }

    #[test]
    fn a_bend_is_found_although_the_largest_size_used_up_the_second_pass() {
        let cost = |bytes: f64| 50.0 + bytes.min(1e5) / 333.0 + (bytes - 1e5).max(0.0) / 600.0;
        let (curve, _) = measure(Effort::Normal, cost);
        assert!(curve.points().iter().any(|point| (65_537..131_072).contains(&point.bytes)));
    }

    #[test]
    fn a_slow_link_gets_small_sizes_and_a_bounded_time() {
        let (curve, took_us) = measure(Effort::Normal, |bytes| 50.0 + bytes / 10.0);
        assert_eq!(curve.largest().bytes, 65_536);
        assert!(took_us < 200e3, "{took_us}");
    }
}
