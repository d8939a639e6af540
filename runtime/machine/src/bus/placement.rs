//! Puts a measuring thread and its buffers on one NUMA node, and says when that fails.

use serde::{Deserialize, Serialize};

use crate::os;
use crate::topology::{Origin, Topology};

/// Why a thread or a buffer was not on the NUMA node that it was meant for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub(super) enum Unbound {
    #[error("the node has no CPU, so the thread ran on another")]
    NodeHasNoCpu,
    #[error("the topology is simulated, so nothing was bound")]
    Simulated,
    #[error("none of the node's CPUs was granted, so the thread ran on another")]
    NoCpuGranted,
    #[error("the thread could not be bound to the node")]
    BindingFailed,
    #[error("a buffer meant for the node with OS index {meant} landed on {found}")]
    StrayBuffer { meant: usize, found: usize },
}

/// Where a measurement's thread and buffer belong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Placement {
    /// The OS index of the NUMA node.
    pub node: usize,
    /// The OS indexes of the node's granted CPUs, or of all granted CPUs if it has none.
    cpus: Vec<usize>,
    /// Whether to bind at all, which takes a real machine with several nodes.
    binds: bool,
    /// What is known beforehand to keep the thread off the node.
    obstacle: Option<Unbound>,
}

impl Placement {
    /// The placement on the NUMA node with this logical index.
    pub fn on(topology: &Topology, numa_node: usize) -> Self {
        let node = &topology.numa_nodes[numa_node];
        let has_several_nodes = topology.hardware.numa_nodes > 1;
        let is_real = topology.origin == Origin::ThisMachine;
        let mut cpus = topology.granted_cpus_near(numa_node);
        let obstacle = if !has_several_nodes {
            None
        } else if !node.has_cpus {
            Some(Unbound::NodeHasNoCpu)
        } else if !is_real {
            Some(Unbound::Simulated)
        } else if cpus.is_empty() {
            Some(Unbound::NoCpuGranted)
        } else {
            None
        };
        if cpus.is_empty() {
            cpus = topology.granted_pus().map(|pu| topology.pus[pu].os_index).collect();
        }
        Self { node: node.os_index, cpus, binds: has_several_nodes && is_real, obstacle }
    }

    /// Moves this thread, and the pages that it touches from now on, to the node. Returns the
    /// reason if the thread is not there.
    pub fn enter(&self) -> Option<Unbound> {
        if !self.binds {
            return self.obstacle;
        }
        os::prefer_node(self.node);
        if os::bind_thread(&self.cpus) {
            self.obstacle
        } else {
            self.obstacle.or(Some(Unbound::BindingFailed))
        }
    }

    /// Looks up the first and the last page of a touched buffer, and reports one that is elsewhere.
    pub fn check_buffer(&self, buffer: &[u8]) -> Option<Unbound> {
        if !self.binds {
            return None;
        }
        let ends = [buffer.first()?, buffer.last()?];
        let found = ends.into_iter().filter_map(os::node_of).find(|&node| node != self.node)?;
        Some(Unbound::StrayBuffer { meant: self.node, found })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;
    use crate::topology::{NumaNode, Pu};

    #[test]
    fn a_node_outside_the_granted_set_is_measured_from_granted_cpus_and_says_so() {
        let pu = |index| Pu {
            os_index: 10 + index,
            core: index,
            package: None,
            numa_node: index,
            granted: index == 0,
        };
        let node = |index| NumaNode {
            kind: None,
            distances: Vec::new(),
            os_index: index,
            memory_bytes: 1 << 30,
            pus: vec![index],
            is_gpu_memory: false,
            has_cpus: true,
        };
        let mut topology = Topology::load(&Settings::default()).unwrap();
        topology.pus = vec![pu(0), pu(1)];
        topology.numa_nodes = vec![node(0), node(1)];
        topology.hardware.numa_nodes = 2;

        let inside = Placement::on(&topology, 0);
        assert_eq!((inside.cpus, inside.obstacle), (vec![10], None));
        let outside = Placement::on(&topology, 1);
        assert_eq!((outside.node, outside.cpus), (1, vec![10]));
        assert_eq!(outside.obstacle, Some(Unbound::NoCpuGranted));
    }
}
