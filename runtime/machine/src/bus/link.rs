//! The cost model: what a copy from one memory node to another takes. The commands show it, and the
//! `dmda` scheduler plans with it.

use schemars::JsonSchema;
use serde::Serialize;

use super::curve::{Curve, Point};
use super::estimate::Estimate;
use crate::api::{Memory, PeerPath};
use crate::inventory::Node;

// A measured interval is for another run of this program, and soon. A prediction is for any program
// at any time, so its range is at least as wide as the following shares, found by experiment.

/// Pageable copies depend on which pages and caches a process happens to get.
const PAGEABLE_ALLOWANCE: f64 = 0.30;
const PINNED_ALLOWANCE: f64 = 0.06;
/// Short copies vary most. This applies in full where the latency is the whole time.
const LATENCY_ALLOWANCE: f64 = 0.15;
/// A curve with fewer points than [`DENSE_CURVE_POINTS`] misses the bends between them.
const SPARSE_CURVE_ALLOWANCE: f64 = 0.25;
const DENSE_CURVE_POINTS: usize = 8;

/// A link is called noisy if the spread at its largest size is above this.
fn noisy_spread(memory: Memory) -> f64 {
    match memory {
        Memory::Pageable => 0.30,
        Memory::Pinned => 0.15,
    }
}

/// How a link's figures came about.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Measured,
    /// Device to device through the host: the two times are added.
    Derived,
    /// Read from files that StarPU wrote.
    Starpu,
}

/// One direction between two memory nodes, for one kind of host memory.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Link {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub source: Source,
    /// The way that a measured copy between two devices took.
    pub path: Option<PeerPath>,
    /// Whether only its latency and one size were measured, and the rest of its curve was inferred
    /// from that of the nearest NUMA node. The inferred points have no samples.
    pub inferred: bool,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
    /// The range in which to expect the figure of another run. StarPU's files have none.
    pub bandwidth_interval_mb_s: Option<[f64; 2]>,
    pub latency_interval_us: Option<[f64; 2]>,
    /// How many runs those ranges rest on. One run cannot see noise that outlasts it.
    pub runs: usize,
    /// The bandwidth of its earlier runs, if it has become slower than their noise explains.
    pub slowed_from_mb_s: Option<f64>,
    pub noisy: bool,
    /// Whether it was measured while another program used a card at one of its ends.
    pub beside_other_work: bool,
    /// Whether both ends are in the host's memory, so that no bus to a device is crossed.
    pub within_host: bool,
    /// Why the thread or the buffer was not on its NUMA node.
    pub unbound: Option<String>,
    /// Whether its NUMA node is a GPU's memory, which is never the best for the host's data.
    #[serde(skip)]
    pub in_gpu_memory: bool,
    pub curve: Vec<Point>,
    /// The measured copies that the data goes through, one after another.
    #[serde(skip)]
    legs: Vec<Curve>,
}

/// What one copy should take, with the range to expect in another process.
#[derive(Serialize, JsonSchema)]
pub struct Prediction {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub time_us: f64,
    pub low_us: f64,
    pub high_us: f64,
    pub basis: Basis,
    /// How many runs the range rests on.
    pub runs: usize,
}

/// What a prediction rests on.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The size lies between two measured sizes.
    Curve,
    /// The size is above the largest that was measured.
    Extrapolated,
    /// The curve was inferred from a spot check and the curve of another NUMA node.
    Inferred,
    /// The times down to the host and up to the other device were added.
    Derived,
    /// Only StarPU's latency and bandwidth are known.
    TwoFigures,
}

impl Link {
    /// A link made of one measured curve, or of several in a row.
    pub fn from_curves(from: Node, to: Node, memory: Memory, legs: &[&Curve]) -> Self {
        let noisy = legs.iter().any(|leg| leg.largest().time_us().spread() > noisy_spread(memory));
        let (legs, former): (Vec<_>, Vec<_>) =
            legs.iter().map(|leg| leg.over_runs(noisy_spread(memory))).unzip();
        let latency: Estimate = legs.iter().map(|leg| leg.latency_us()).sum();
        // Rates do not add up, but their inverses, the times per byte, do.
        let us_per_byte: Estimate = legs.iter().map(|leg| leg.bandwidth_mb_s().rate(1)).sum();
        let bandwidth = us_per_byte.rate(1).rounded();
        let mut link = Self {
            source: if legs.len() == 1 { Source::Measured } else { Source::Derived },
            bandwidth_interval_mb_s: Some([bandwidth.low, bandwidth.high]),
            latency_interval_us: Some([latency.low, latency.high]),
            runs: legs.iter().map(Curve::runs).min().unwrap_or(1),
            slowed_from_mb_s: former[0].filter(|&mb_s| legs.len() == 1 && mb_s > bandwidth.median),
            noisy,
            inferred: legs.iter().any(|leg| leg.is_inferred()),
            legs,
            ..Self::from_starpu(from, to, memory, bandwidth.median, latency.median)
        };
        let over_all_legs = |point: &Point| {
            let time = link.measured_us(point.bytes);
            Point { median_us: time.median, low_us: time.low, high_us: time.high, ..*point }
        };
        link.curve = link.legs[0].points().iter().map(over_all_legs).collect();
        link
    }

    /// A link of which only StarPU's two figures are known.
    pub fn from_starpu(
        from: Node,
        to: Node,
        memory: Memory,
        bandwidth_mb_s: f64,
        latency_us: f64,
    ) -> Self {
        Self {
            from,
            to,
            memory,
            source: Source::Starpu,
            path: None,
            inferred: false,
            bandwidth_mb_s,
            latency_us,
            bandwidth_interval_mb_s: None,
            latency_interval_us: None,
            runs: 1,
            slowed_from_mb_s: None,
            noisy: false,
            beside_other_work: false,
            within_host: from.is_host() && to.is_host(),
            unbound: None,
            in_gpu_memory: false,
            curve: Vec::new(),
            legs: Vec::new(),
        }
    }

    /// Whether it joins two devices, and was not merely derived.
    pub fn is_measured_pair(&self) -> bool {
        self.path.is_some()
    }

    /// The kind of host memory that StarPU's figures between two nodes are for. It is pinned only
    /// if StarPU pins its buffers for every device at either end.
    pub fn starpu_memory(from: Node, to: Node) -> Memory {
        let kinds = [from, to].into_iter().filter_map(|node| Some(node.api()?.starpu_memory()));
        kinds.min().unwrap_or(Memory::Pageable)
    }

    /// Whether it is the one link of its route whose figures belong in StarPU's files.
    pub fn is_as_starpu_copies(&self) -> bool {
        self.memory == Self::starpu_memory(self.from, self.to)
    }

    pub fn find(links: &[Self], from: Node, to: Node, memory: Memory) -> Option<&Self> {
        links.iter().find(|link| link.from == from && link.to == to && link.memory == memory)
    }

    /// The time of a copy of this size, with its measured interval.
    pub fn measured_us(&self, bytes: u64) -> Estimate {
        if self.legs.is_empty() {
            return Estimate::of(&[self.latency_us + bytes as f64 / self.bandwidth_mb_s]);
        }
        self.legs.iter().map(|leg| leg.time_us(bytes)).sum::<Estimate>().rounded()
    }

    pub fn predict(&self, bytes: u64) -> Prediction {
        let measured = self.measured_us(bytes);
        let widening = self.widening(measured.median);
        let widened = Estimate {
            low: measured.low.min(measured.median / widening),
            high: measured.high.max(measured.median * widening),
            ..measured
        };
        let time = widened.rounded();
        Prediction {
            from: self.from,
            to: self.to,
            memory: self.memory,
            time_us: time.median,
            low_us: time.low,
            high_us: time.high,
            basis: self.basis(bytes),
            runs: self.runs,
        }
    }

    /// The factor by which another program may differ, for a copy that takes `time_us`.
    fn widening(&self, time_us: f64) -> f64 {
        let memory = match self.memory {
            Memory::Pageable => PAGEABLE_ALLOWANCE,
            Memory::Pinned => PINNED_ALLOWANCE,
        };
        let is_sparse = self.inferred || self.curve.len() < DENSE_CURVE_POINTS;
        let sparse = if is_sparse { SPARSE_CURVE_ALLOWANCE } else { 0.0 };
        let latency_share = (self.latency_us / time_us).min(1.0);
        1.0 + memory + sparse + LATENCY_ALLOWANCE * latency_share
    }

    fn basis(&self, bytes: u64) -> Basis {
        if self.source == Source::Derived {
            return Basis::Derived;
        }
        match self.curve.last() {
            None => Basis::TwoFigures,
            Some(largest) if bytes > largest.bytes => Basis::Extrapolated,
            Some(_) if self.inferred => Basis::Inferred,
            Some(_) => Basis::Curve,
        }
    }
}
