//! The kinds of worker: one for the host's cores, and one for each back end.

/// What a worker computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkerKind {
    /// A core of the host.
    Cpu,
    /// An OpenCL device, driven from a core of the host.
    OpenCl,
    /// A CUDA device, driven likewise.
    Cuda,
}

/// `cpu`, `opencl` or `cuda`.
impl std::fmt::Display for WorkerKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
            Self::Cuda => "cuda",
        })
    }
}
