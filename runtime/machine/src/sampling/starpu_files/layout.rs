//! The shape that a set must have for one build of StarPU on one machine.

use super::config::{Counts, LENGTH_IN_1_3};
use super::set::{is_written_by_starpu, load_counts};
use super::target::{Basis, Target};
use crate::api::Api;
use crate::inventory::{DeviceNode, Machine};
use crate::sampling::store::Location;
use crate::settings::{Build, Settings, StarpuVersion};
use crate::topology::Topology;

#[derive(Clone, Debug)]
pub struct Layout {
    pub target: Target,
    pub(super) version: StarpuVersion,
    /// How many NUMA nodes it counts. A single one stands for each device's best.
    pub numa_nodes: usize,
}

impl Layout {
    /// The layout for the StarPU that is meant on this machine, in the `requested` version if any.
    pub fn choose(
        location: &Location,
        machine: &Machine,
        settings: &Settings,
        requested: Option<StarpuVersion>,
    ) -> Self {
        let stored = load_counts(location).ok();
        let stored = stored.as_ref();
        let mut target = Target::choose(machine, settings, stored, is_written_by_starpu(location));
        let build = &mut target.build;
        build.version = requested.or(build.version);
        let version = build.version.unwrap_or_else(|| infer_version(&machine.topology, stored));

        // Several NUMA nodes in a set for 1.3 show that its jobs run with `STARPU_USE_NUMA=1`.
        let jobs_use_numa = requested.is_none()
            && stored.is_some_and(|counts| counts.numa_nodes > 1 && counts.is_for_1_3());
        let counts_every_node =
            version == StarpuVersion::V1_4 || settings.use_numa || jobs_use_numa;
        let most = if counts_every_node { build.max_numa_nodes.unwrap_or(usize::MAX) } else { 1 };
        Self { target, version, numa_nodes: machine.topology.numa_nodes.len().min(most) }
    }

    /// The memory nodes of the devices that this StarPU counts, in its order.
    pub fn devices<'a>(&self, machine: &'a Machine) -> Vec<DeviceNode<'a>> {
        let mut devices = machine.device_nodes();
        devices.retain(|device| {
            device.node.ordinal() < self.target.build.max_devices(device.view.api)
        });
        devices
    }

    pub fn device_count(&self, api: Api, machine: &Machine) -> usize {
        self.devices(machine).iter().filter(|device| device.view.api == api).count()
    }

    /// The build to note in the set, so that a job which cannot find it writes the same files.
    pub(in crate::sampling) fn build_to_note(&self) -> Option<&Build> {
        (self.target.basis != Basis::Default).then_some(&self.target.build)
    }
}

/// A set is for 1.3 if it says so, or if it counts one NUMA node of several for no other reason.
fn infer_version(topology: &Topology, stored: Option<&Counts>) -> StarpuVersion {
    let is_for_1_3 = |counts: &Counts| {
        let has_one_of_several = counts.length > LENGTH_IN_1_3
            && counts.numa_nodes == 1
            && counts.cores == topology.cores
            && counts.written_for.is_none();
        counts.is_for_1_3() || has_one_of_several
    };
    if topology.numa_nodes.len() > 1 && stored.is_some_and(is_for_1_3) {
        StarpuVersion::V1_3
    } else {
        StarpuVersion::V1_4
    }
}
