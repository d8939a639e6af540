//! The section of `machine-display` about the host's processors and memory.

use std::collections::BTreeSet;

use starpu_machine::topology::{CoreKind, NumaNode, Topology};
use starpu_machine::units::{count, ranges, size};

use crate::render::page::Page;
use crate::render::table::{Column, Fact, Row, without_empty_columns};

const NUMA_TITLES: [&str; 8] = [
    "Logical node",
    "OS node",
    "Memory",
    "Kind",
    "Logical package",
    "Logical cores",
    "OS CPUs",
    "Distances",
];
/// The distances of more NUMA nodes than this have a grid of their own.
const MAX_NODES_IN_A_CELL: usize = 4;
/// That of more than this is left to `--verbose`.
const MAX_NODES_IN_A_GRID: usize = 16;

pub(super) fn section(page: &mut Page, topology: &Topology, verbose: bool) {
    page.facts(host_facts(topology));
    let nodes = &topology.numa_nodes;
    if nodes.len() > 1 || verbose {
        page.gap();
        let rows = nodes.iter().enumerate().map(|(index, node)| numa_row(index, node, topology));
        let (titles, rows) = without_empty_columns(&NUMA_TITLES, rows.collect());
        page.table(&titles.into_iter().map(Column::text).collect::<Vec<_>>(), rows);
    }
    let fits = nodes.len() <= MAX_NODES_IN_A_GRID || verbose;
    if nodes.len() > MAX_NODES_IN_A_CELL
        && fits
        && nodes.iter().all(|node| !node.distances.is_empty())
    {
        let numbers = (0..nodes.len()).map(|index| index.to_string());
        let row = |(index, node): (usize, &NumaNode)| {
            [format!("NUMA {index}")]
                .into_iter()
                .chain(node.distances.iter().map(u64::to_string))
                .collect()
        };
        page.gap();
        page.grid(
            &["Distance to NUMA".into()].into_iter().chain(numbers).collect::<Vec<_>>(),
            &nodes.iter().enumerate().map(row).collect::<Vec<_>>(),
        );
    }
}

pub fn memory_kind(node: &NumaNode) -> Option<&str> {
    if node.is_gpu_memory { Some("GPU memory") } else { node.kind.as_deref() }
}

pub fn distances(node: &NumaNode) -> Option<String> {
    let distances: Vec<_> = node.distances.iter().map(u64::to_string).collect();
    (!distances.is_empty()).then(|| distances.join(" "))
}

pub fn host_facts(topology: &Topology) -> Vec<Fact> {
    let mut facts = Vec::new();
    if !topology.cpu_name.is_empty() {
        facts.push(Fact::new("CPU", &topology.cpu_name));
    }
    facts.push(Fact::new("Topology", counts(topology)));
    if !topology.caches.is_empty() {
        facts.push(Fact::new("Caches", caches(topology)));
    }
    facts.push(match topology.memory_bytes() {
        0 => Fact::new("Memory", "unknown"),
        bytes => Fact::new("Memory", size(bytes)),
    });
    for kind in &topology.core_kinds {
        facts.push(Fact::new("Core kind", core_kind(kind)));
    }
    if topology.granted_pus().count() < topology.pus.len() {
        let cpus = number_set(topology.granted_pus().map(|pu| topology.pus[pu].os_index));
        facts.push(Fact::new("Granted", format!("OS CPU {cpus} only, by this process's CPU mask")));
    }
    let all_cores = topology.hardware.cores;
    if topology.cores < all_cores {
        let text = format!("a cgroup leaves {} of the host's {all_cores} cores", topology.cores);
        facts.push(Fact::new("Hidden", text));
    }
    facts
}

fn counts(topology: &Topology) -> String {
    let counts = [
        count(topology.packages, "package"),
        count(topology.numa_nodes.len(), "NUMA node"),
        count(topology.cores, "core"),
        count(topology.pus.len(), "PU"),
    ];
    counts.join(", ")
}

fn caches(topology: &Topology) -> String {
    let levels = topology
        .caches
        .iter()
        .map(|cache| format!("{} {} x {}", cache.level, cache.count, size(cache.bytes)));
    levels.collect::<Vec<_>>().join(", ")
}

fn core_kind(kind: &CoreKind) -> String {
    let mut text =
        format!("{}: {}, {}", kind.name, count(kind.cores, "core"), count(kind.pus, "PU"));
    if let Some(mhz) = kind.max_mhz {
        text += &format!(", up to {mhz} MHz");
    }
    text
}

fn numa_row(index: usize, node: &NumaNode, topology: &Topology) -> Row {
    let pus = || node.pus.iter().map(|&pu| &topology.pus[pu]);
    let has_a_package_each =
        (0..topology.numa_nodes.len()).all(|node| topology.package_of_node(node) == Some(node));
    vec![
        format!("NUMA {index}"),
        node.os_index.to_string(),
        size(node.memory_bytes),
        memory_kind(node).unwrap_or_default().into(),
        if has_a_package_each {
            String::new()
        } else {
            number_set(pus().filter_map(|pu| pu.package))
        },
        number_set(pus().map(|pu| pu.core)),
        number_set(pus().map(|pu| pu.os_index)),
        distances(node).filter(|_| node.distances.len() <= MAX_NODES_IN_A_CELL).unwrap_or_default(),
    ]
}

/// Gives the distinct numbers as ranges, such as "0-3,8", or else "none".
pub(super) fn number_set(numbers: impl Iterator<Item = usize>) -> String {
    let numbers: BTreeSet<_> = numbers.collect();
    if numbers.is_empty() { "none".into() } else { ranges(numbers) }
}
