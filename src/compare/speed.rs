//! The speeds that hosts are compared on.

use std::collections::BTreeMap;
use std::fmt;

use starpu_machine::bus::{Direction, Memory};
use starpu_machine::inventory::Node;
use starpu_machine::units::rate;

use super::host::Host;

/// A slowdown is reported from this share on, unless the user gives another.
const DEFAULT_THRESHOLD: f64 = 0.10;
/// Pageable copies vary more. This threshold applies to them in a group with fewer hosts than
/// [`HOSTS_TO_ESTIMATE_NOISE`], where their noise cannot be estimated.
const PAGEABLE_THRESHOLD: f64 = 0.30;
const HOSTS_TO_ESTIMATE_NOISE: usize = 12;

/// Names one speed of a host, such as "host > OpenCL 0 pinned".
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Speed {
    route: Route,
    pub memory: Memory,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Route {
    WithinHost,
    Device(Node, Direction),
}

/// A host's rate at each of its speeds, in MB/s.
pub(super) type Rates = BTreeMap<Speed, f64>;

impl Speed {
    /// For a pageable speed, this is the same copy from pinned memory. Pinned figures are steadier,
    /// so they are judged instead wherever they exist.
    pub fn pinned_counterpart(self) -> Option<Self> {
        (self.memory == Memory::Pageable).then_some(Self { memory: Memory::Pinned, ..self })
    }

    /// The least slowdown to report when this many hosts are compared, as a share.
    pub fn default_threshold(self, host_count: usize) -> f64 {
        if self.memory == Memory::Pageable && host_count < HOSTS_TO_ESTIMATE_NOISE {
            PAGEABLE_THRESHOLD
        } else {
            DEFAULT_THRESHOLD
        }
    }

    /// Words a slowdown as the rest of a sentence about the host.
    pub fn describe_slowdown(self, mb_s: f64, reference_mb_s: f64) -> String {
        let percent = (1.0 - mb_s / reference_mb_s) * 100.0;
        let rates = format!("{} against {}", rate(mb_s), rate(reference_mb_s));
        format!("is {percent:.0} % slower at {self}: {rates}")
    }
}

impl fmt::Display for Speed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory = self.memory;
        match self.route {
            Route::WithinHost => formatter.write_str("host memory copy"),
            Route::Device(node, Direction::Up) => write!(formatter, "host > {node} {memory}"),
            Route::Device(node, Direction::Down) => write!(formatter, "{node} > host {memory}"),
        }
    }
}

/// Takes each device's rates from its best NUMA node. A host without devices has only the rate of
/// its own memory to be compared on.
pub(super) fn rates(host: &Host) -> Rates {
    let mut rates = Rates::new();
    for link in &host.links {
        let route = match (link.from, link.to) {
            (Node::Numa(_), Node::Device(..)) => Route::Device(link.to, Direction::Up),
            (Node::Device(..), Node::Numa(_)) => Route::Device(link.from, Direction::Down),
            (Node::Numa(_), Node::Numa(_)) if host.devices.is_empty() => Route::WithinHost,
            _ => continue,
        };
        let best = rates.entry(Speed { route, memory: link.memory }).or_insert(0.0);
        *best = link.bandwidth_mb_s.max(*best);
    }
    rates
}
