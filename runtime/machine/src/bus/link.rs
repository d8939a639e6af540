//! The cost model: one direction between two memory nodes, as commands show it and `dmda` uses it.

use schemars::JsonSchema;
use serde::Serialize;

use super::curve::{Curve, Estimate, Point};
use crate::api::Memory;
use crate::inventory::Node;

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

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Link {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub source: Source,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
    /// Low and high; StarPU's files have none.
    pub bandwidth_interval_mb_s: Option<[f64; 2]>,
    pub latency_interval_us: Option<[f64; 2]>,
    pub noisy: bool,
    /// Whether both ends are in the host's memory, so that no bus to a device is crossed.
    pub within_host: bool,
    /// Why the thread or the buffer was not on its NUMA node.
    pub unbound: Option<String>,
    pub curve: Vec<Point>,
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
}

/// What a prediction rests on.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// Between two measured sizes.
    Curve,
    /// Past the largest measured size.
    Extrapolated,
    /// Down to the host, then up.
    Derived,
    /// StarPU's latency and bandwidth.
    TwoFigures,
}

impl Link {
    pub fn predict(&self, bytes: u64) -> Prediction {
        let Estimate { median: time_us, low: low_us, high: high_us } = self.predict_us(bytes);
        let basis = match self.curve.last() {
            _ if self.source == Source::Derived => Basis::Derived,
            None => Basis::TwoFigures,
            Some(largest) if bytes > largest.bytes => Basis::Extrapolated,
            Some(_) => Basis::Curve,
        };
        Prediction {
            from: self.from,
            to: self.to,
            memory: self.memory,
            time_us,
            low_us,
            high_us,
            basis,
        }
    }

    pub fn find(links: &[Self], from: Node, to: Node, memory: Memory) -> Option<&Self> {
        links.iter().find(|link| (link.from, link.to, link.memory) == (from, to, memory))
    }

    /// A link made of one measured curve, or of several in a row.
    pub fn from_curves(from: Node, to: Node, memory: Memory, legs: &[&Curve]) -> Self {
        let latency = sum(legs.iter().map(|leg| leg.latency_us()));
        let bandwidth = sum(legs.iter().map(|leg| leg.bandwidth_mb_s().rate(1))).rate(1).rounded();
        let mut link = Self {
            source: if legs.len() == 1 { Source::Measured } else { Source::Derived },
            bandwidth_interval_mb_s: Some([bandwidth.low, bandwidth.high]),
            latency_interval_us: Some([latency.low, latency.high]),
            noisy: legs.iter().any(|leg| leg.is_noisy()),
            legs: legs.iter().copied().cloned().collect(),
            ..Self::from_starpu(from, to, memory, bandwidth.median, latency.median)
        };
        let whole = |point: &Point| {
            let time = link.measured_us(point.bytes);
            Point { median_us: time.median, low_us: time.low, high_us: time.high, ..*point }
        };
        link.curve = legs[0].points().iter().map(whole).collect();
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
            bandwidth_mb_s,
            latency_us,
            bandwidth_interval_mb_s: None,
            latency_interval_us: None,
            noisy: false,
            within_host: matches!((from, to), (Node::Numa(_), Node::Numa(_))),
            unbound: None,
            curve: Vec::new(),
            legs: Vec::new(),
        }
    }

    pub fn measured_us(&self, bytes: u64) -> Estimate {
        if self.legs.is_empty() {
            return Estimate::of(&[self.latency_us + bytes as f64 / self.bandwidth_mb_s]);
        }
        sum(self.legs.iter().map(|leg| leg.time_us(bytes))).rounded()
    }

    fn predict_us(&self, bytes: u64) -> Estimate {
        let time = self.measured_us(bytes);
        // A handful of sizes misses the curve's bends, and short copies vary most between processes.
        let sparse = if self.curve.len() < 8 { 0.25 } else { 0.0 };
        let wider =
            1.0 + drift(self.memory) + sparse + 0.15 * (self.latency_us / time.median).min(1.0);
        Estimate { median: time.median, low: time.low / wider, high: time.high * wider }.rounded()
    }
}

fn drift(memory: Memory) -> f64 {
    match memory {
        Memory::Pageable => 0.30,
        Memory::Pinned => 0.06,
    }
}

fn sum(parts: impl Iterator<Item = Estimate>) -> Estimate {
    let zero = Estimate { median: 0.0, low: 0.0, high: 0.0 };
    parts.fold(zero, |a, b| Estimate {
        median: a.median + b.median,
        low: a.low + b.low,
        high: a.high + b.high,
    })
}
