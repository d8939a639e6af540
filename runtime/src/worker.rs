//! The workers of a runtime, as its users see them.

use std::fmt;

use starpu_machine::inventory;

/// Identifies a worker of one runtime. The workers of devices come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub(crate) usize);

impl WorkerId {
    /// Returns the worker's position in [`Runtime::workers`](crate::Runtime::workers).
    pub fn index(self) -> usize {
        self.0
    }
}

/// What a worker computes on. It is displayed as `cpu` or `opencl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerKind {
    /// A core of the host.
    Cpu,
    /// An OpenCL device, driven from a core of the host.
    OpenCl,
}

impl fmt::Display for WorkerKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
        })
    }
}

/// A thread that runs tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worker {
    /// What identifies it in profiles and in [`TaskBuilder::on`](crate::TaskBuilder::on).
    pub id: WorkerId,
    /// What it computes on.
    pub kind: WorkerKind,
    /// A name such as `CPU 3` or `OpenCL 0`.
    pub name: String,
    /// The index of the device it drives, as `starpu machine-display` shows it.
    pub device: Option<usize>,
    /// hwloc's logical index of the core it is bound to.
    pub core: usize,
    /// hwloc's logical index of the hardware thread it is bound to.
    pub pu: usize,
}

impl Worker {
    pub(crate) fn from_machine(index: usize, planned: &inventory::Worker) -> Self {
        Self {
            id: WorkerId(index),
            kind: if planned.device.is_some() { WorkerKind::OpenCl } else { WorkerKind::Cpu },
            name: planned.name.clone(),
            device: planned.device,
            core: planned.core,
            pu: planned.pu,
        }
    }
}
