//! The measuring loop. It sees a link only as a [`Channel`], and time only as a [`Clock`].

use std::collections::BTreeMap;
use std::time::Instant;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curve::{Curve, Estimate, Point};

/// One direction of one link.
pub trait Channel {
    /// Returns when the bytes have arrived.
    fn copy(&mut self, bytes: usize) -> Result<(), String>;

    /// Called, untimed, before a batch of copies of this size.
    fn prepare(&mut self, _bytes: usize) {}

    /// Called, untimed, after the batch.
    fn check(&mut self, _bytes: usize) -> Result<(), String> {
        Ok(())
    }
}

pub trait Clock {
    fn now_us(&self) -> f64;
}

impl Clock for Instant {
    fn now_us(&self) -> f64 {
        self.elapsed().as_secs_f64() * 1e6
    }
}

/// How much is measured.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// Only what StarPU's files need.
    Quick,
    Normal,
    Thorough,
}

/// The limits of one sweep.
#[derive(Clone, Copy)]
pub struct Plan {
    pub largest: usize,
    /// Whether to measure the sizes between the smallest and the largest.
    curve: bool,
    /// Sizes double from 64 KiB up to this one, and grow fourfold elsewhere.
    doubling_until: usize,
    /// Sizes stop growing once a copy takes this long.
    longest_copy_us: f64,
    /// Time for bends and noise, after the first pass.
    refine_us: f64,
    /// A point is settled when its interval is within this share of its median.
    settled: f64,
}

impl Plan {
    /// `room` is the largest buffer that the link's ends can spare.
    pub fn new(effort: Effort, room: u64) -> Self {
        let (largest, longest_copy_us, refine_us, settled) = match effort {
            Effort::Quick => (32 << 20, 8e3, 0.0, 0.05),
            Effort::Normal => (32 << 20, 8e3, 24e3, 0.01),
            Effort::Thorough => (256 << 20, 100e3, 1000e3, 0.005),
        };
        let largest = 1 << room.clamp(4096, largest).ilog2();
        Self {
            largest,
            curve: effort > Effort::Quick,
            doubling_until: usize::MAX,
            longest_copy_us,
            refine_us,
            settled,
        }
    }

    /// For a CPU device, which has no bus to study: half the size, as in StarPU, and unless the
    /// effort is thorough, fewer large sizes and no second pass.
    pub fn within_host(effort: Effort, room: u64) -> Self {
        let plan = Self::new(effort, room.min(Self::new(effort, u64::MAX).largest as u64 / 2));
        if effort == Effort::Thorough {
            plan
        } else {
            Self { doubling_until: 1 << 20, refine_us: 0.0, ..plan }
        }
    }
}

const MOST_SAMPLES: usize = 200;
const MOST_POINTS: usize = 32;
/// A point this far from the line between its neighbours is a bend.
const BEND: f64 = 0.04;

struct Sweep<'a, C, K> {
    channel: &'a mut C,
    clock: &'a K,
    on_batch: &'a mut dyn FnMut(),
    samples_us: BTreeMap<usize, Vec<f64>>,
}

/// Measures one curve. `on_batch` is called between batches, as a sign of life.
pub fn sweep(
    channel: &mut impl Channel,
    clock: &impl Clock,
    plan: Plan,
    on_batch: &mut dyn FnMut(),
) -> Result<Curve, String> {
    let mut sweep = Sweep { channel, clock, on_batch, samples_us: BTreeMap::new() };
    let largest = sweep.first_pass(plan)?;
    let deadline = clock.now_us() + plan.refine_us;
    // The headline figures come first, and the bandwidth is held to a tighter interval.
    while let Some(bytes) = sweep
        .least_settled(|bytes| if bytes == largest { plan.settled / 8.0 } else { f64::INFINITY })
        && clock.now_us() < deadline - plan.refine_us / 2.0
    {
        sweep.batch(bytes)?;
    }
    // One batch of a slow link's largest size can outlast both halves, and bends still need theirs.
    let deadline = deadline.max(clock.now_us() + plan.refine_us / 2.0);
    while clock.now_us() < deadline {
        let bend = sweep.bend().filter(|_| plan.curve);
        let Some(bytes) = bend.or_else(|| sweep.least_settled(|_| plan.settled)) else { break };
        sweep.batch(bytes)?;
    }
    Curve::new(
        sweep.samples_us.iter().map(|(&bytes, samples)| Point::of(bytes as u64, samples)).collect(),
    )
}

impl<C: Channel, K: Clock> Sweep<'_, C, K> {
    /// Climbs from one byte until the buffer or the patience runs out, and returns the last size.
    fn first_pass(&mut self, plan: Plan) -> Result<usize, String> {
        let latency = self.batch(1)?;
        let mut bytes = if plan.curve { 256 } else { 64 << 10 }.min(plan.largest);
        loop {
            let time = self.batch(bytes)?;
            // A link with a long latency must go on until the bytes outweigh it.
            let patience = plan.longest_copy_us.max(8.0 * latency);
            let room = 1 << ((patience / time) as usize).clamp(1, 1 << 20).ilog2();
            let step = match bytes {
                _ if !plan.curve => room,
                65_536.. if bytes < plan.doubling_until => room.min(2),
                _ => room.min(4),
            };
            if bytes == plan.largest || step == 1 && self.batch(bytes)? * 2.0 > patience {
                return Ok(bytes);
            }
            bytes = (bytes * step.max(2)).min(plan.largest);
        }
    }

    /// Adds samples of one size, more of them the cheaper they are, and returns their median.
    fn batch(&mut self, bytes: usize) -> Result<f64, String> {
        const ENOUGH_US: f64 = 300.0;
        let samples = self.samples_us.entry(bytes).or_default();
        // The first copy of a size pays for caches, page tables and the driver's staging.
        let mut warm_up = samples.is_empty() || bytes < 8 << 20;
        let (least, most) =
            (samples.len() + if bytes < 4 << 20 { 5 } else { 3 }, samples.len() + 25);
        let least = if bytes == 1 { least + 10 } else { least };
        self.channel.prepare(bytes);
        let start = self.clock.now_us();
        while samples.len() < least
            || (samples.len() < most && self.clock.now_us() - start < ENOUGH_US)
        {
            let before = self.clock.now_us();
            self.channel.copy(bytes)?;
            let took = self.clock.now_us() - before;
            if !std::mem::take(&mut warm_up) {
                samples.push(took.max(1e-3));
            }
        }
        self.channel.check(bytes)?;
        (self.on_batch)();
        Ok(Estimate::of(samples).median)
    }

    fn estimates(&self) -> impl Iterator<Item = (usize, Estimate)> {
        self.samples_us.iter().map(|(&bytes, samples)| (bytes, Estimate::of(samples)))
    }

    /// The size whose interval most exceeds what is `wanted` of it, for the time already spent.
    fn least_settled(&self, wanted: impl Fn(usize) -> f64) -> Option<usize> {
        let open = self.estimates().filter_map(|(bytes, time)| {
            let (count, excess) = (self.samples_us[&bytes].len(), time.spread() / wanted(bytes));
            let few = count < 9 && wanted(bytes).is_finite();
            (count < MOST_SAMPLES && (excess > 1.0 || few))
                .then(|| (bytes, excess / (time.median * count as f64).sqrt()))
        });
        open.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(bytes, _)| bytes)
    }

    /// A new size beside the sharpest bend that noise does not explain.
    fn bend(&self) -> Option<usize> {
        let points: Vec<_> = self.estimates().collect();
        let bends = points.array_windows().filter_map(|&[(a, before), (b, here), (c, after)]| {
            let line =
                before.median + (after.median - before.median) * (b - a) as f64 / (c - a) as f64;
            let miss = (line / here.median - 1.0).abs() - here.spread();
            let (low, high) =
                if b as f64 / a as f64 > c as f64 / b as f64 { (a, b) } else { (b, c) };
            (miss > BEND && low >= 256 && high * 3 > low * 4).then_some(((low + high) / 2, miss))
        });
        bends
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(bytes, _)| bytes)
            .filter(|_| points.len() < MOST_POINTS)
    }
}

/// Times an operation that has no size: once to warm up, then `count` times.
pub fn repeat<E>(
    count: usize,
    mut operation: impl FnMut() -> Result<(), E>,
) -> Result<Estimate, E> {
    operation()?;
    let sample = |_| {
        let start = Instant::now();
        operation().map(|()| start.now_us().max(1e-3))
    };
    (0..count)
        .map(sample)
        .collect::<Result<Vec<_>, _>>()
        .map(|samples| Estimate::of(&samples).rounded())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    impl Clock for Cell<f64> {
        fn now_us(&self) -> f64 {
            self.get()
        }
    }

    struct Known<'a, F>(&'a Cell<f64>, F);

    impl<F: FnMut(f64) -> f64> Channel for Known<'_, F> {
        fn copy(&mut self, bytes: usize) -> Result<(), String> {
            self.0.set(self.0.get() + self.1(bytes as f64));
            Ok(())
        }
    }

    /// The curve, and the time it took.
    fn measure(effort: Effort, cost_us: impl FnMut(f64) -> f64) -> (Curve, f64) {
        let clock = Cell::new(0.0);
        let curve =
            sweep(&mut Known(&clock, cost_us), &clock, Plan::new(effort, u64::MAX), &mut || ());
        (curve.unwrap(), clock.get())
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
