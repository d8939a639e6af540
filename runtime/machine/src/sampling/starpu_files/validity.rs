//! The one rule for whether a stored set is valid for this machine.

use std::collections::BTreeMap;
use std::fmt;

use super::config::{Counts, LENGTH_IN_1_3};
use super::error::{Flaw, SetDamage, SetError};
use super::layout::Layout;
use super::set::StarpuSet;
use super::target::Basis;
use crate::api::Api;
use crate::inventory::Machine;
use crate::sampling::store::Location;
use crate::units::count;

/// What [`check_set`] found.
#[derive(Debug)]
pub enum SetStatus {
    /// StarPU would load it here.
    Valid(StarpuSet),
    Missing,
    /// Its figures cannot be read.
    Damaged(SetDamage),
    /// Its figures can be read, but StarPU would not load it on any machine.
    Flawed(Flaw),
    /// It is sound, but StarPU would measure again here.
    Mismatched(StarpuSet, Mismatch),
}

/// The first way in which a sound set differs from the one that this machine needs.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    #[error("{stored}, against {present} now")]
    Processors { stored: Processors, present: Processors },
    #[error("it has the counts of StarPU 1.2 or older")]
    OldVersion,
    #[error("{}, against {} now", count(*.stored, "NUMA node"), count(*.present, "NUMA node"))]
    NumaNodes { stored: usize, present: usize },
}

/// The cores, and the devices of some APIs.
#[derive(Debug, PartialEq)]
pub struct Processors {
    pub cores: usize,
    pub devices: BTreeMap<Api, usize>,
}

impl Processors {
    fn in_set(counts: &Counts, apis: &[Api]) -> Self {
        let devices = apis.iter().map(|&api| (api, counts.devices(api)));
        Self { cores: counts.cores, devices: devices.collect() }
    }

    /// What the StarPU of this `layout` counts.
    pub(crate) fn in_machine(machine: &Machine, layout: &Layout, apis: &[Api]) -> Self {
        let devices = apis.iter().map(|&api| (api, layout.device_count(api, machine)));
        Self { cores: machine.topology.cores, devices: devices.collect() }
    }

    /// `2 OpenCL devices`, with `and` between the APIs.
    pub(crate) fn describe_devices(&self) -> String {
        let describe = |(api, &number)| count(number, &format!("{api} device"));
        self.devices.iter().map(describe).collect::<Vec<_>>().join(" and ")
    }
}

/// `4 cores and 2 OpenCL devices`.
impl fmt::Display for Processors {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} and {}", count(self.cores, "core"), self.describe_devices())
    }
}

/// Reads the set at `location`, and says whether the StarPU of `layout` would load it on `machine`.
pub fn check_set(location: &Location, machine: &Machine, layout: &Layout) -> SetStatus {
    let set = match StarpuSet::load(location) {
        Ok(set) => set,
        Err(SetError::Missing) => return SetStatus::Missing,
        Err(SetError::Damaged(damage)) => return SetStatus::Damaged(damage),
    };
    if let Some(flaw) = set.flaw {
        return SetStatus::Flawed(flaw);
    }
    match find_mismatch(&set.counts, machine, layout) {
        Some(mismatch) => SetStatus::Mismatched(set, mismatch),
        None => SetStatus::Valid(set),
    }
}

fn find_mismatch(counts: &Counts, machine: &Machine, layout: &Layout) -> Option<Mismatch> {
    let is_worth_comparing = |&api: &Api| {
        // A set that is all that is known of a StarPU with CUDA cannot be judged without CUDA.
        let is_unknown = layout.target.basis == Basis::StarpusSet
            && machine.drivers.iter().all(|driver| driver.api != api);
        api == Api::OpenCl
            || (!is_unknown && counts.devices(api) + layout.device_count(api, machine) > 0)
    };
    let apis: Vec<_> = machine.apis.iter().copied().filter(is_worth_comparing).collect();
    let stored = Processors::in_set(counts, &apis);
    let present = Processors::in_machine(machine, layout, &apis);
    if stored != present {
        Some(Mismatch::Processors { stored, present })
    } else if counts.length < LENGTH_IN_1_3 {
        Some(Mismatch::OldVersion)
    } else if counts.numa_nodes != layout.numa_nodes {
        Some(Mismatch::NumaNodes { stored: counts.numa_nodes, present: layout.numa_nodes })
    } else {
        None
    }
}
