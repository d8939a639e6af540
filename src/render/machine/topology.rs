//! The section of `machine-display` about the host's processors and memory.

use std::collections::BTreeSet;

use starpu_machine::topology::{CoreKind, NumaNode, Topology};
use starpu_machine::units::{count, ranges, size};

use crate::render::page::Page;
use crate::render::table::{Column, Fact, Row};

const NUMA_COLUMNS: [Column; 5] = [
    Column::text("Node"),
    Column::figures("Memory"),
    Column::text("Package"),
    Column::text("Cores"),
    Column::text("PUs"),
];

pub(super) fn section(page: &mut Page, topology: &Topology, verbose: bool) {
    page.facts(host_facts(topology));
    if topology.numa_nodes.len() > 1 || verbose {
        let nodes = topology.numa_nodes.iter().enumerate();
        page.gap();
        page.table(&NUMA_COLUMNS, nodes.map(|(index, node)| numa_row(index, node, topology)));
    }
}

pub fn host_facts(topology: &Topology) -> Vec<Fact> {
    let mut facts = Vec::new();
    if !topology.hardware.cpu_model.is_empty() {
        facts.push(Fact::new("CPU", &topology.hardware.cpu_model));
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
        let pus = ranges(topology.granted_pus());
        facts.push(Fact::new("Granted", format!("PU {pus} only, by this process's CPU mask")));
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
    vec![
        format!("NUMA {index}"),
        size(node.memory_bytes),
        number_set(pus().filter_map(|pu| pu.package)),
        number_set(pus().map(|pu| pu.core)),
        number_set(node.pus.iter().copied()),
    ]
}

/// Gives the distinct numbers as ranges, such as "0-3,8", or else "none".
pub(super) fn number_set(numbers: impl Iterator<Item = usize>) -> String {
    let numbers: BTreeSet<_> = numbers.collect();
    if numbers.is_empty() { "none".into() } else { ranges(numbers) }
}
