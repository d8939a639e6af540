//! Decides which version of StarPU a set is for, and so how many NUMA nodes it counts.

use schemars::JsonSchema;
use serde::Serialize;

use super::config::{Counts, LENGTH_IN_1_3};
use crate::settings::Settings;
use crate::topology::Topology;

/// The version of StarPU to write files for. It matters only with several NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
pub enum StarpuVersion {
    /// It counts one NUMA node, unless it runs with `STARPU_USE_NUMA=1`.
    #[serde(rename = "1.3")]
    V1_3,
    /// It counts every NUMA node, and so do later versions.
    #[serde(rename = "1.4")]
    V1_4,
}

/// The shape that a set should have on this machine.
#[derive(Clone, Copy)]
pub struct Layout {
    pub(super) version: StarpuVersion,
    /// This is the machine's count, or else 1 for a node that stands for each device's best.
    pub(super) numa_nodes: usize,
}

impl Layout {
    /// The layout for the `requested` version, or else for the one that the `stored` set points to.
    pub fn choose(
        topology: &Topology,
        settings: &Settings,
        requested: Option<StarpuVersion>,
        stored: Option<&Counts>,
    ) -> Self {
        let version = requested.unwrap_or_else(|| infer_version(topology, stored));
        // Several NUMA nodes in a set for 1.3 show that its jobs run with `STARPU_USE_NUMA=1`.
        let jobs_use_numa =
            requested.is_none() && stored.is_some_and(|counts| counts.numa_nodes > 1);
        let counts_every_node =
            version == StarpuVersion::V1_4 || settings.use_numa || jobs_use_numa;
        Self { version, numa_nodes: if counts_every_node { topology.numa_nodes.len() } else { 1 } }
    }
}

/// A set is for 1.3 if that version wrote it, or if it was derived for that version. A derived
/// config has the same length for every version, but for 1.3 it counts one NUMA node of several.
fn infer_version(topology: &Topology, stored: Option<&Counts>) -> StarpuVersion {
    let is_for_1_3 = |counts: &Counts| {
        let is_written_by_1_3 = counts.length == LENGTH_IN_1_3;
        let is_derived_for_1_3 = counts.length > LENGTH_IN_1_3
            && counts.numa_nodes == 1
            && counts.cores == topology.cores;
        is_written_by_1_3 || is_derived_for_1_3
    };
    if topology.numa_nodes.len() > 1 && stored.is_some_and(is_for_1_3) {
        StarpuVersion::V1_3
    } else {
        StarpuVersion::V1_4
    }
}
