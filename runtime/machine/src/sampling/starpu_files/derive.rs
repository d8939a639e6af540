//! Derives StarPU's six files from a machine's measured links.

use super::layout::Layout;
use super::platform::{self, SIMGRID_3, SIMGRID_4};
use super::preference::{RankedDevice, preferred_nodes};
use super::routes::routes;
use super::{affinity, config, matrix};
use crate::bus::Link;
use crate::inventory::{Machine, Node};
use crate::sampling::store::{NewFile, extension};
use crate::settings::Settings;
use crate::topology::map::Map;

/// The files in the order in which to put them in place, or `None` if a link that they need is
/// missing.
pub fn derive_set(
    machine: &Machine,
    links: &[Link],
    layout: &Layout,
    settings: &Settings,
) -> Option<Vec<NewFile>> {
    let devices = rank_devices(machine, links, layout)?;
    let cores = machine.topology.cores;
    let is_flat = settings.environment.get("STARPU_PCI_FLAT").is_some_and(|value| value != "0");
    let map = if is_flat { &Map::default() } else { &machine.map };
    let routes = routes(&devices, links, machine, map);
    let platform = |dialect| platform::text(dialect, cores, &devices, &routes, layout);
    let config = config::text(cores, &counted_nodes(&devices, layout), layout.build_to_note());
    let mut files = derive_figures(machine, links, layout)?;
    files.extend([
        NewFile { extension: extension::PLATFORM_V3, text: platform(&SIMGRID_3) },
        NewFile { extension: extension::PLATFORM_V4, text: platform(&SIMGRID_4) },
        NewFile { extension: extension::CONFIG, text: config },
    ]);
    Some(files)
}

/// Those of the files from which StarPU takes its figures.
pub fn derive_figures(machine: &Machine, links: &[Link], layout: &Layout) -> Option<Vec<NewFile>> {
    let devices = rank_devices(machine, links, layout)?;
    let nodes = counted_nodes(&devices, layout);
    let link = |from, to| link_in_matrix(from, to, links, &devices, layout.numa_nodes);
    let limit = layout.target.build.max_memory_nodes.unwrap_or(usize::MAX);
    let latency = matrix::text(&nodes, limit, |from, to| Some(link(from, to)?.latency_us))?;
    let bandwidth = matrix::text(&nodes, limit, |from, to| Some(link(from, to)?.bandwidth_mb_s))?;
    Some(vec![
        NewFile {
            extension: extension::AFFINITY,
            text: affinity::text(&devices, layout.numa_nodes),
        },
        NewFile { extension: extension::LATENCY, text: latency },
        NewFile { extension: extension::BANDWIDTH, text: bandwidth },
    ])
}

fn counted_nodes(devices: &[RankedDevice], layout: &Layout) -> Vec<Node> {
    let numa_nodes = (0..layout.numa_nodes).map(Node::Numa);
    numa_nodes.chain(devices.iter().map(|ranked| ranked.device.node)).collect()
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
