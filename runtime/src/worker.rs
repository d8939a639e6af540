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

/// What a worker computes on. It is displayed as `cpu`, `opencl` or `cuda`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerKind {
    /// A core of the host.
    Cpu,
    /// An OpenCL device, driven from a core of the host.
    OpenCl,
    /// A CUDA card, driven likewise.
    Cuda,
}

impl WorkerKind {
    /// Returns the name as sentences have it.
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Cpu => "CPU",
            Self::OpenCl => "OpenCL",
            Self::Cuda => "CUDA",
        }
    }
}

impl fmt::Display for WorkerKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
            Self::Cuda => "cuda",
        })
    }
}

/// A thread that runs tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worker {
    /// What identifies it in profiles and in [`TaskBuilder::on`](crate::TaskBuilder::on).
    pub id: WorkerId,
    /// What it computes on. [`Self::runs`] tells which codelets it takes.
    pub kind: WorkerKind,
    /// A name such as `CPU 3`, `OpenCL 0` or `CUDA 0`.
    pub name: String,
    /// The index of the device it drives, as `starpu machine-display` shows it.
    pub device: Option<usize>,
    /// hwloc's logical index of the core that it keeps to.
    pub core: usize,
    /// hwloc's logical index of the hardware thread that it keeps to.
    pub pu: usize,
    kinds: Vec<WorkerKind>,
}

impl Worker {
    /// Tells whether it runs codelets' implementations of this kind. The one worker of a card that
    /// both CUDA and OpenCL reach runs both.
    pub fn runs(&self, kind: WorkerKind) -> bool {
        self.kinds.contains(&kind)
    }

    /// The first of `kinds` is its own.
    pub(crate) fn new(index: usize, planned: &inventory::Worker, kinds: Vec<WorkerKind>) -> Self {
        Self {
            id: WorkerId(index),
            kind: kinds[0],
            kinds,
            name: planned.name.clone(),
            device: planned.device,
            core: planned.core,
            pu: planned.pu,
        }
    }
}
