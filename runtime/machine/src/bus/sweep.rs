//! The measuring loop, which chooses the sizes to copy and how often to copy each.
//!
//! It sees a link only as a [`Channel`], and time only as a [`Clock`]. The work is done in rounds,
//! each of which visits every size of every channel. Noise that comes and goes with time thus falls
//! on all the sizes alike, and shows as a difference between rounds and not as a bend in the curve.

use std::collections::BTreeMap;

use super::clock::{Clock, SHORTEST_SAMPLE_US};
use super::curve::{Curve, Point};
use super::error::MeasureError;
use super::estimate::Estimate;
use super::plan::{KIB, Plan, Sizes};

/// A curve has no size between one byte and this one, since the latency is all that shows there.
const FIRST_CURVE_BYTES: usize = 256;
/// Drivers change their method of copying from about this size on, so sizes lie closer there.
const FIRST_LARGE_BYTES: usize = 64 * KIB;
/// Sizes go on growing until a copy takes this many times the latency, however long that is.
const LATENCIES_PER_LARGEST_COPY: f64 = 8.0;
/// The most by which one size can exceed the one before it, where no curve is wanted.
const MAX_GROWTH: usize = 1 << 20;
const MAX_ROUNDS: usize = 40;
/// A spot check ends after this many rounds, if they lie within this share of each other.
const STEADY_ROUNDS: usize = 3;
const STEADY_SHARE: f64 = 0.02;

/// A visit takes further samples for as long as they end within this time.
const VISIT_US: f64 = 120.0;
/// The largest size of a curve gives the bandwidth, so a visit to it may last this long.
const BANDWIDTH_VISIT_US: f64 = 2800.0;
const MAX_SAMPLES_PER_VISIT: usize = 9;
/// The latency is a headline figure, and its copies are cheap.
const LATENCY_SAMPLES_PER_VISIT: usize = 5;
/// A size that takes longer than this gets every second round only, unless it is the largest. It is
/// warmed up only once, since the rounds go downwards and a larger copy has just passed over it.
const DEAR_COPY_US: f64 = 400.0;

/// Sizes are added at bends in this round: late enough to tell a bend from a stall, and early
/// enough for them to get three rounds.
const ROUND_WITH_NEW_SIZES: usize = 2;
const MAX_NEW_SIZES: usize = 4;
/// A point that lies this share of its time off the line between its neighbours is a bend.
const BEND_SHARE: f64 = 0.04;

/// One direction of one link.
pub(super) trait Channel {
    /// Copies this many bytes, and returns when they have arrived.
    fn copy(&mut self, bytes: usize) -> Result<(), MeasureError>;

    /// The most that it can copy. It is asked once, after the earlier channels' first round.
    fn capacity(&self) -> usize;

    /// The least share by which another run is expected to differ, however steady this one is.
    fn least_spread(&self) -> f64;

    /// Called, untimed, before a visit to this size.
    fn prepare(&mut self, _bytes: usize) {}

    /// Called, untimed, after the visit.
    fn check(&mut self, _bytes: usize) -> Result<(), MeasureError> {
        Ok(())
    }
}

/// Measures a curve for each channel. `on_visit` is called between copies, as a sign of life.
pub(super) fn sweep(
    channels: Vec<&mut dyn Channel>,
    clock: &impl Clock,
    plan: Plan,
    on_visit: &mut dyn FnMut(),
) -> Result<Vec<Curve>, MeasureError> {
    let mut lanes: Vec<_> =
        channels.into_iter().map(|channel| Lane { channel, visits: BTreeMap::new() }).collect();
    let warms_every_visit = plan.sizes == Sizes::Given && lanes.len() > 1;
    let mut timer = Timer { clock, plan, warms_every_visit, on_visit };
    let start_us = clock.elapsed_us();
    for lane in &mut lanes {
        timer.climb(lane)?;
    }
    for round in 1..MAX_ROUNDS {
        let spent_us = clock.elapsed_us() - start_us;
        let is_out_of_time =
            round >= plan.least_rounds && spent_us + spent_us / round as f64 > plan.time_us;
        let is_settled = plan.sizes == Sizes::Given
            && round == STEADY_ROUNDS
            && lanes.iter().all(Lane::is_steady);
        if is_out_of_time || is_settled {
            break;
        }
        for lane in &mut lanes {
            timer.round(lane, round)?;
        }
    }
    lanes.iter().map(Lane::curve).collect()
}

/// A channel with the times taken so far.
struct Lane<'a> {
    channel: &'a mut dyn Channel,
    /// For each size, the samples of each visit.
    visits: BTreeMap<usize, Vec<Vec<f64>>>,
}

impl Lane<'_> {
    /// It goes by the fastest sample, since the others may be stalls.
    fn is_dear(&self, bytes: usize) -> bool {
        let visits = self.visits.get(&bytes);
        visits.is_some_and(|visits| visits.iter().flatten().all(|&time_us| time_us >= DEAR_COPY_US))
    }

    /// Whether the rounds agree on the largest size, as far as two runs would.
    fn is_steady(&self) -> bool {
        let visits = self.visits.values().last().into_iter().flatten();
        let Estimate { low, high, .. } =
            Estimate::of(&visits.map(|visit| Estimate::of(visit).median).collect::<Vec<_>>());
        high <= low * (1.0 + STEADY_SHARE + self.channel.least_spread())
    }

    fn curve(&self) -> Result<Curve, MeasureError> {
        let point = |(&bytes, visits): (&usize, &Vec<Vec<f64>>)| {
            let time_us = Estimate::for_another_run(visits, self.channel.least_spread());
            Point::new(bytes as u64, time_us, visits.iter().map(Vec::len).sum())
        };
        Ok(Curve::new(self.visits.iter().map(point).collect())?)
    }

    /// A new size beside the sharpest bend that noise does not explain.
    fn size_at_bend(&self) -> Option<usize> {
        // With so few samples, the slowest would often decide the interval, and may be a stall.
        let time_of = |(&bytes, visits): (&usize, &Vec<Vec<f64>>)| {
            let time_us = Estimate::of(&visits.concat());
            (bytes, Estimate { high: 2.0 * time_us.median - time_us.low, ..time_us })
        };
        let points: Vec<_> = self.visits.iter().map(time_of).collect();
        let bends = points.array_windows().filter_map(bend);
        bends.max_by(|(_, first), (_, second)| first.total_cmp(second)).map(|(bytes, _)| bytes)
    }
}

struct Timer<'a, C> {
    clock: &'a C,
    plan: Plan,
    /// A spot check has no larger copy to bring back what the other channels pushed out of the
    /// caches.
    warms_every_visit: bool,
    on_visit: &'a mut dyn FnMut(),
}

impl<C: Clock> Timer<'_, C> {
    /// The first round, which climbs until the buffer ends or a copy takes too long.
    fn climb(&mut self, lane: &mut Lane) -> Result<(), MeasureError> {
        let largest = lane.channel.capacity().min(self.plan.largest_bytes);
        let latency_us = self.visit(lane, 1, VISIT_US)?;
        let longest_us = self.plan.longest_copy_us.max(LATENCIES_PER_LARGEST_COPY * latency_us);
        let mut bytes = largest.min(match self.plan.sizes {
            Sizes::Given => largest,
            Sizes::Largest => FIRST_LARGE_BYTES,
            Sizes::Curve { .. } => FIRST_CURVE_BYTES,
        });
        loop {
            let mut time_us = self.visit(lane, bytes, VISIT_US)?;
            if bytes == largest {
                return Ok(());
            }
            // One stall must not end the climb, so a size that seems too slow is measured again.
            if 2.0 * time_us > longest_us {
                time_us = time_us.min(self.visit(lane, bytes, VISIT_US)?);
            }
            if 2.0 * time_us > longest_us {
                return Ok(());
            }
            bytes = (bytes * self.growth(bytes, longest_us / time_us)).min(largest);
        }
    }

    /// The power of two to multiply `bytes` by, given that a copy may take `headroom` times longer.
    fn growth(&self, bytes: usize, headroom: f64) -> usize {
        let affordable = 1 << (headroom as usize).clamp(2, MAX_GROWTH).ilog2();
        match self.plan.sizes {
            Sizes::Curve { doubling_until_bytes }
                if (FIRST_LARGE_BYTES..doubling_until_bytes).contains(&bytes) =>
            {
                2
            }
            Sizes::Curve { .. } => affordable.min(4),
            Sizes::Given | Sizes::Largest => affordable,
        }
    }

    fn round(&mut self, lane: &mut Lane, round: usize) -> Result<(), MeasureError> {
        let has_curve = matches!(self.plan.sizes, Sizes::Curve { .. });
        let mut sizes: Vec<_> = lane.visits.keys().copied().collect();
        let largest = sizes.pop().expect("the first round has visited two sizes");
        sizes.retain(|&bytes| bytes == 1 || round.is_multiple_of(2) || !lane.is_dear(bytes));
        let is_headline = self.plan.sizes != Sizes::Given && self.plan.time_us > 0.0;
        self.visit(lane, largest, if is_headline { BANDWIDTH_VISIT_US } else { VISIT_US })?;
        for bytes in sizes.into_iter().rev() {
            self.visit(lane, bytes, VISIT_US)?;
        }
        if has_curve && round == ROUND_WITH_NEW_SIZES && round + 3 <= self.plan.least_rounds {
            for _ in 0..MAX_NEW_SIZES {
                let Some(bytes) = lane.size_at_bend() else { break };
                // It lies beside a size that is not dear, so such a time may be a stall.
                if self.visit(lane, bytes, VISIT_US)? >= DEAR_COPY_US {
                    self.visit(lane, bytes, VISIT_US)?;
                    self.visit(lane, bytes, VISIT_US)?;
                }
            }
        }
        Ok(())
    }

    /// Takes samples of one size for about `length_us`, and returns their median.
    fn visit(
        &mut self,
        lane: &mut Lane,
        bytes: usize,
        length_us: f64,
    ) -> Result<f64, MeasureError> {
        let is_dear = lane.is_dear(bytes);
        lane.channel.prepare(bytes);
        // The first copy of a size pays for caches, page tables and the driver's staging.
        if !is_dear || self.warms_every_visit {
            lane.channel.copy(bytes)?;
        }
        let least = if bytes == 1 { LATENCY_SAMPLES_PER_VISIT } else { 1 };
        let mut samples_us: Vec<f64> = Vec::new();
        let has_time = |samples_us: &[f64]| {
            let shortest_us = samples_us.iter().copied().fold(f64::MAX, f64::min);
            let count = samples_us.len();
            count < MAX_SAMPLES_PER_VISIT && (count + 1) as f64 * shortest_us <= length_us
        };
        while samples_us.len() < least || has_time(&samples_us) {
            let before_us = self.clock.elapsed_us();
            lane.channel.copy(bytes)?;
            samples_us.push((self.clock.elapsed_us() - before_us).max(SHORTEST_SAMPLE_US));
        }
        lane.channel.check(bytes)?;
        (self.on_visit)();
        Ok(Estimate::of(lane.visits.entry(bytes).or_default().push_mut(samples_us)).median)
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
    let is_worth_halving = gap.start >= FIRST_CURVE_BYTES
        && gap.end * 3 > gap.start * 4
        && middle_time.median < DEAR_COPY_US;
    (sharpness > BEND_SHARE && is_worth_halving).then_some(((gap.start + gap.end) / 2, sharpness))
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

        fn capacity(&self) -> usize {
            usize::MAX
        }

        fn least_spread(&self) -> f64 {
            0.0
        }
    }

    /// Returns the curve, and the microseconds that measuring it took.
    fn measure(effort: Effort, cost_us: impl FnMut(f64) -> f64) -> (Curve, f64) {
        let clock = TestClock::start();
        let curve = sweep(vec![&mut KnownLink(cost_us)], &clock, Plan::new(effort), &mut || ());
        (curve.unwrap().remove(0), clock.elapsed_us())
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
    fn a_bend_is_found_on_a_slow_link() {
        let cost = |bytes: f64| 50.0 + bytes.min(1e5) / 333.0 + (bytes - 1e5).max(0.0) / 600.0;
        let (curve, _) = measure(Effort::Normal, cost);
        assert!(curve.points().iter().any(|point| (65_537..131_072).contains(&point.bytes)));
    }

    #[test]
    fn a_spell_of_noise_widens_the_intervals_and_bends_nothing() {
        let cost = |bytes: f64| 10.0 + bytes / 8_000.0;
        let (calm, took_us) = measure(Effort::Normal, cost);
        let clock = TestClock::start();
        let (noisy, _) = measure(Effort::Normal, |bytes| {
            let is_disturbed = (0.05..0.35).contains(&(clock.elapsed_us() / took_us));
            cost(bytes) * if is_disturbed { 1.3 } else { 1.0 }
        });
        for point in noisy.points() {
            assert!((point.median_us / cost(point.bytes as f64) - 1.0).abs() < 1e-4, "{point:?}");
        }
        assert!(calm.largest().time_us().spread() < 1e-4);
        assert!(noisy.largest().time_us().spread() > 0.05, "{:?}", noisy.largest());
    }

    #[test]
    fn a_slow_link_gets_small_sizes_and_a_bounded_time() {
        let (curve, took_us) = measure(Effort::Normal, |bytes| 50.0 + bytes / 10.0);
        assert_eq!(curve.largest().bytes, 65_536);
        assert!(took_us < 200e3, "{took_us}");
    }
}
