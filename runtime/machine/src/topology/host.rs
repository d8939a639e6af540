//! The host's processors and memory, as plain data.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::cards::Map;
use super::pci;

/// Where a [`Topology`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    ThisMachine,
    /// hwloc's own variables stand in for this machine: nothing can be bound.
    Simulated,
    /// `STARPU_HWLOC_INPUT` describes another machine.
    OtherMachine,
}

/// The processors and the memory that this process can see.
///
/// Every index is hwloc's logical one, which has no gaps, unless it is named `os_index`. That is
/// the number by which the operating system knows the same thing.
#[derive(Clone, Debug)]
pub struct Topology {
    pub origin: Origin,
    /// The processor's model, which for some of Arm's is made from their numbers.
    pub cpu_name: String,
    pub packages: usize,
    /// Where hwloc sees no cores, each PU counts as one.
    pub cores: usize,
    pub pus: Vec<Pu>,
    pub numa_nodes: Vec<NumaNode>,
    pub caches: Vec<Cache>,
    /// It is empty if all the cores are alike.
    pub core_kinds: Vec<CoreKind>,
    pub hardware: Hardware,
    /// The GPUs and accelerators that another machine's XML lists.
    pub(crate) described_gpus: Vec<pci::Gpu>,
    pub(crate) described_map: Map,
    /// The PUs with those that a cgroup hides, and so with the indexes that the whole host has.
    pub whole_host_pus: Vec<Pu>,
}

/// The whole host, including what a cgroup hides from this process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hardware {
    pub cpu_model: String,
    pub cores: usize,
    pub numa_nodes: usize,
    pub memory_bytes: u64,
}

/// A processing unit, which is hwloc's name for a hardware thread.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Pu {
    pub os_index: usize,
    pub core: usize,
    pub package: Option<usize>,
    pub numa_node: usize,
    /// Whether this process's CPU mask includes it.
    pub granted: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct NumaNode {
    pub os_index: usize,
    pub memory_bytes: u64,
    /// The PUs that it is local to. A node that is only memory has none.
    pub pus: Vec<usize>,
    /// Whether it is a GPU's own memory, which the system shows as a node.
    pub is_gpu_memory: bool,
    /// Such as `HBM`, `NVM` or `CXL-DRAM`, where hwloc tells it.
    pub kind: Option<String>,
    /// The firmware's distance to each NUMA node, on which 10 is local. It is empty if unknown.
    pub distances: Vec<u64>,
    /// Whether any PU is local to it, counting those that a cgroup hides.
    #[serde(skip)]
    pub has_cpus: bool,
}

/// All the caches of one level and size.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cache {
    pub level: &'static str,
    pub bytes: u64,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CoreKind {
    pub name: String,
    pub cores: usize,
    pub pus: usize,
    pub max_mhz: Option<u32>,
}

/// Whether an amount of memory is really less than `reference`. Kernels and drivers reserve a
/// varying part, so like hardware differs by up to 3 %.
pub fn has_less_memory(bytes: u64, reference: u64) -> bool {
    const MIN_SHARE: f64 = 0.97;
    (bytes as f64) < MIN_SHARE * reference as f64
}

impl Topology {
    pub fn memory_bytes(&self) -> u64 {
        self.numa_nodes.iter().fold(0, |sum, node| sum.saturating_add(node.memory_bytes))
    }

    /// The package that a NUMA node's first PU is in. A node that is only memory has none.
    pub fn package_of_node(&self, numa_node: usize) -> Option<usize> {
        self.pus[*self.numa_nodes.get(numa_node)?.pus.first()?].package
    }

    /// The OS indexes of the PUs that are local to a NUMA node.
    pub fn cpus_of(&self, node: &NumaNode) -> BTreeSet<usize> {
        node.pus.iter().map(|&pu| self.pus[pu].os_index).collect()
    }

    /// The logical indexes of the PUs that this process may run on.
    pub fn granted_pus(&self) -> impl Iterator<Item = usize> {
        (0..self.pus.len()).filter(|&pu| self.pus[pu].granted)
    }

    /// The OS indexes of the granted PUs that are local to a NUMA node.
    pub fn granted_cpus_near(&self, numa_node: usize) -> Vec<usize> {
        let near = self.numa_nodes[numa_node].pus.iter().map(|&pu| &self.pus[pu]);
        near.filter(|pu| pu.granted).map(|pu| pu.os_index).collect()
    }
}
