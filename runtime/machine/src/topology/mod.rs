//! What the machine has, apart from OpenCL: processors and memory from hwloc, PCI from sysfs.

mod hwloc;
pub mod pci;
mod sysroot;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use hwloc::reads_xml;
pub use sysroot::Sysroot;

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

/// Processors and memory. All indexes are hwloc's logical ones unless named `os_index`.
#[derive(Clone, Debug)]
pub struct Topology {
    pub origin: Origin,
    pub packages: usize,
    /// Counts PUs where hwloc sees no core.
    pub cores: usize,
    pub pus: Vec<Pu>,
    pub numa_nodes: Vec<NumaNode>,
    pub caches: Vec<Cache>,
    /// Empty unless the cores differ.
    pub core_kinds: Vec<CoreKind>,
    pub hardware: Hardware,
    /// The GPUs and accelerators that another machine's XML lists.
    pub described_gpus: Vec<pci::Gpu>,
}

/// The whole host, including what a cgroup hides from this process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hardware {
    pub cpu_model: String,
    pub cores: usize,
    pub numa_nodes: usize,
    pub memory_bytes: u64,
}

/// A hardware thread.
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
    /// The PUs it is local to: none for a node of memory alone.
    pub pus: Vec<usize>,
    /// Whether it has any, counting those that a cgroup hides.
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

impl Topology {
    pub fn memory_bytes(&self) -> u64 {
        self.numa_nodes.iter().fold(0, |sum, node| sum.saturating_add(node.memory_bytes))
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
