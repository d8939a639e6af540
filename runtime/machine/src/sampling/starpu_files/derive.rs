//! Derives StarPU's six files from a machine's measured links.

use super::layout::Layout;
use super::platform::{self, SIMGRID_3, SIMGRID_4};
use super::preference::{RankedDevice, preferred_nodes};
use super::{affinity, config, matrix};
use crate::bus::Link;
use crate::inventory::{Machine, Node};
use crate::sampling::store::{NewFile, extension};

/// The files in the order in which to put them in place, or `None` if a link that they need is
/// missing.
pub fn derive_set(machine: &Machine, links: &[Link], layout: &Layout) -> Option<Vec<NewFile>> {
    let devices = rank_devices(machine, links, layout)?;
    let numa_nodes = (0..layout.numa_nodes).map(Node::Numa);
    let nodes: Vec<_> = numa_nodes.chain(devices.iter().map(|ranked| ranked.device.node)).collect();
    let link = |from, to| link_in_matrix(from, to, links, &devices, layout.numa_nodes);
    let limit = layout.target.build.max_memory_nodes.unwrap_or(usize::MAX);
    let latency = matrix::text(&nodes, limit, |from, to| Some(link(from, to)?.latency_us))?;
    let bandwidth = matrix::text(&nodes, limit, |from, to| Some(link(from, to)?.bandwidth_mb_s))?;
    let cores = machine.topology.cores;

    let file = |extension, text| NewFile { extension, text };
    Some(vec![
        file(extension::AFFINITY, affinity::text(&devices, layout.numa_nodes)),
        file(extension::LATENCY, latency),
        file(extension::BANDWIDTH, bandwidth),
        file(extension::PLATFORM_V3, platform::text(&SIMGRID_3, cores, &devices, links, layout)),
        file(extension::PLATFORM_V4, platform::text(&SIMGRID_4, cores, &devices, links, layout)),
        file(extension::CONFIG, config::text(cores, &nodes, layout.build_to_note())),
    ])
}

/// Ranks the counted NUMA nodes for each counted device, or gives `None` if a link is missing.
pub(super) fn rank_devices<'a>(
    machine: &'a Machine,
    links: &'a [Link],
    layout: &Layout,
) -> Option<Vec<RankedDevice<'a>>> {
    let mut devices = Vec::new();
    for device in layout.devices(machine) {
        let mut numa_links = preferred_nodes(&device, links);
        if numa_links.len() < machine.topology.numa_nodes.len() {
            return None;
        }
        if layout.numa_nodes > 1 {
            numa_links.retain(|links| links.numa_node < layout.numa_nodes);
        }
        devices.push(RankedDevice { device, numa_links });
    }
    Some(devices)
}

/// The link whose figures go in one cell of the matrices. In a set with a single NUMA node, that
/// node stands for whichever is best for the device at the other end.
pub(super) fn link_in_matrix<'a>(
    from: Node,
    to: Node,
    links: &'a [Link],
    devices: &[RankedDevice<'a>],
    numa_nodes: usize,
) -> Option<&'a Link> {
    let best_for = |node| Some(devices.iter().find(|ranked| ranked.device.node == node)?.best());
    match (from, to) {
        (Node::Numa(_), Node::Device(..)) if numa_nodes == 1 => Some(best_for(to)?.up),
        (Node::Device(..), Node::Numa(_)) if numa_nodes == 1 => Some(best_for(from)?.down),
        _ => Link::find(links, from, to, Link::starpu_memory(from, to)),
    }
}
