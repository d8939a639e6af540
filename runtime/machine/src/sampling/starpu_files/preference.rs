//! Ranks the NUMA nodes by how well each serves a device.

use crate::bus::Link;
use crate::inventory::{DeviceNode, Node};

/// The links between a device and one NUMA node, for the kind of memory that StarPU copies from.
#[derive(Clone, Copy)]
pub struct NumaLinks<'a> {
    /// The node's logical index.
    pub numa_node: usize,
    pub up: &'a Link,
    pub down: &'a Link,
}

impl NumaLinks<'_> {
    /// StarPU's measure of distance: the sum of the squares of the times per byte.
    fn distance(&self) -> f64 {
        self.up.bandwidth_mb_s.powi(-2) + self.down.bandwidth_mb_s.powi(-2)
    }
}

/// A device with its links to every NUMA node, best first.
pub(super) struct RankedDevice<'a> {
    pub device: DeviceNode<'a>,
    pub numa_links: Vec<NumaLinks<'a>>,
}

impl<'a> RankedDevice<'a> {
    pub fn best(&self) -> NumaLinks<'a> {
        self.numa_links[0]
    }
}

/// The device's links to each NUMA node, best first. The node that it is attached to leads, and the
/// others follow by their measured distance. Nodes that are a GPU's memory come last.
pub fn preferred_nodes<'a>(device: &DeviceNode, links: &'a [Link]) -> Vec<NumaLinks<'a>> {
    let find = |from, to| Link::find(links, from, to, Link::starpu_memory(from, to));
    let links_with = |numa_node| {
        let host = Node::Numa(numa_node);
        Some(NumaLinks { numa_node, up: find(host, device.node)?, down: find(device.node, host)? })
    };
    let mut ranking: Vec<_> = (0..).map_while(links_with).collect();
    let rank = |links: &NumaLinks| {
        (links.up.in_gpu_memory, Some(links.numa_node) != device.card.numa_node)
    };
    ranking.sort_by(|first, second| {
        rank(first).cmp(&rank(second)).then(first.distance().total_cmp(&second.distance()))
    });
    ranking
}
