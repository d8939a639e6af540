//! Derives StarPU's six files from the links.

use schemars::JsonSchema;
use serde::Serialize;

use super::platform::Platform;
use super::set::{EXTENSIONS, MARK};
use crate::bus::{Link, Memory};
use crate::inventory::{DeviceNode, Machine, Node};

/// Whose files to write. It matters only with several NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub enum StarpuVersion {
    /// Counts one NUMA node, unless it runs with `STARPU_USE_NUMA=1`.
    #[serde(rename = "1.3")]
    V1_3,
    /// Also for later versions.
    #[serde(rename = "1.4")]
    V1_4,
}

/// Files by their extensions.
pub(super) type Files = Vec<(&'static str, String)>;

/// `numa_nodes` is the machine's count, or 1 for a single node that stands for each device's best.
/// `None` if a link is missing.
pub(super) fn derive(
    machine: &Machine,
    links: &[Link],
    version: StarpuVersion,
    numa_nodes: usize,
) -> Option<Files> {
    let find = |from, to| Link::find(links, from, to, Memory::Pageable);
    let devices = machine.device_nodes();
    let preferences: Vec<_> = devices.iter().map(|device| preferred_nodes(device, links)).collect();
    if preferences.iter().any(|order| order.len() < machine.topology.numa_nodes.len()) {
        return None;
    }

    let nodes: Vec<_> =
        (0..numa_nodes).map(Node::Numa).chain(devices.iter().map(|device| device.node)).collect();
    let link = |from, to| match (from, to) {
        (Node::Numa(_), Node::Device(_, device)) if numa_nodes == 1 => {
            Some(preferences[device][0].1[0])
        }
        (Node::Device(_, device), Node::Numa(_)) if numa_nodes == 1 => {
            Some(preferences[device][0].1[1])
        }
        _ => find(from, to),
    };
    // StarPU drops the last row and the last column, so each matrix has one more of `nan`.
    let matrix = |figure: fn(&Link) -> f64| {
        let mut text: String = nodes.iter().map(|node| format!("to {node}\t")).collect();
        text = format!("# {text}\n{MARK}\n");
        for &from in &nodes {
            for &to in &nodes {
                text += &scientific(if from == to { 0.0 } else { figure(link(from, to)?) });
                text.push('\t');
            }
            text += "nan\n";
        }
        Some(text + &"nan\t".repeat(nodes.len()) + "nan\n")
    };

    let mut affinity = format!(
        "# GPU\t{}\n",
        (0..numa_nodes).map(|numa| format!("NUMA{numa}\t")).collect::<String>()
    );
    for (device, order) in preferences.iter().enumerate() {
        let order: String = if numa_nodes == 1 {
            "0\t".into()
        } else {
            order.iter().map(|(numa, _)| format!("{numa}\t")).collect()
        };
        affinity += &format!("{device}\t{order}\n");
    }
    let cores = machine.topology.cores;
    let mut config = format!("# Current configuration\n{cores} # Number of CPUs\n");
    for kind in ["NUMA", "CUDA", "OpenCL", "FPGA", "Disk", "MPI_MS", "TCPIP_MS", "HIP", "SYCL"] {
        let count = match kind {
            "NUMA" => numa_nodes,
            "OpenCL" => devices.len(),
            _ => 0,
        };
        config += &format!("{count} # Number of {kind} nodes\n");
    }
    let best = devices.iter().zip(&preferences).map(|(device, order)| (*device, order[0].1));
    let platform = Platform { version, cores, numa_nodes, devices: best.collect() };
    let texts = [
        affinity,
        matrix(|link| link.latency_us)?,
        matrix(|link| link.bandwidth_mb_s)?,
        platform.xml(3),
        platform.xml(4),
        config,
    ];
    Some(EXTENSIONS.into_iter().zip(texts).collect())
}

/// The NUMA nodes with their pageable links up and down, best first: the node the device is attached
/// to, then by the sum of the squares of the times per byte.
pub fn preferred_nodes<'a>(device: &DeviceNode, links: &'a [Link]) -> Vec<(usize, [&'a Link; 2])> {
    let find = |from, to| Link::find(links, from, to, Memory::Pageable);
    let node = device.node;
    let both = |numa| Some((numa, [find(Node::Numa(numa), node)?, find(node, Node::Numa(numa))?]));
    let mut order: Vec<_> = (0..).map_while(both).collect();
    let cost =
        |pair: &[&Link; 2]| pair.iter().map(|link| link.bandwidth_mb_s.powi(-2)).sum::<f64>();
    let far = |numa| Some(numa) != device.card.numa_node;
    order.sort_by(|a, b| far(a.0).cmp(&far(b.0)).then(cost(&a.1).total_cmp(&cost(&b.1))));
    order
}

/// As C's `%e`.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_are_written_as_c_writes_them() {
        assert_eq!(
            [0.0, 2171.662, 0.03].map(super::scientific),
            ["0.000000e+00", "2.171662e+03", "3.000000e-02"]
        );
    }
}
