//! The `.affinity` file, which lists the NUMA nodes for each device, best first.

use std::collections::BTreeMap;

use super::lines::data_lines;
use super::preference::RankedDevice;
use crate::inventory::Node;

/// For each device, the logical indexes of the NUMA nodes, best first.
pub type Preferences = BTreeMap<Node, Vec<usize>>;

pub(super) fn parse(text: &str, nodes: &[Node]) -> Preferences {
    let indexes = |line: &str| line.split_whitespace().skip(1).flat_map(str::parse).collect();
    nodes
        .iter()
        .copied()
        .filter(|node| node.is_device())
        .zip(data_lines(text).map(indexes))
        .collect()
}

/// Whether StarPU 1.3 and later would load this as the file for these memory nodes.
pub(super) fn is_well_formed(text: &str, nodes: &[Node]) -> bool {
    let expected: Vec<_> =
        nodes.iter().filter(|node| node.is_device()).map(|node| Some(node.ordinal())).collect();
    let ordinal_in = |line: &str| line.split_whitespace().next()?.parse().ok();
    text.starts_with("# GPU\tNUMA0\t")
        && text.ends_with("\t\n")
        && data_lines(text).map(ordinal_in).take(expected.len()).eq(expected)
}

/// The file for a set that counts `numa_nodes`.
pub(super) fn text(devices: &[RankedDevice], numa_nodes: usize) -> String {
    let titles: String = (0..numa_nodes).map(|index| format!("NUMA{index}\t")).collect();
    let mut text = format!("# GPU\t{titles}\n");
    for ranked in devices {
        let order: String = if numa_nodes == 1 {
            "0\t".into()
        } else {
            ranked.numa_links.iter().map(|links| format!("{}\t", links.numa_node)).collect()
        };
        text += &format!("{}\t{order}\n", ranked.device.node.ordinal());
    }
    text
}
