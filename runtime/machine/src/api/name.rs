//! The device APIs that are known by name.

use serde::{Deserialize, Serialize};

use super::Memory;

/// An interface through which programs use devices. The order is that of StarPU's memory nodes.
///
/// An API may be known by name only: StarPU's files can have CUDA rows, which are read and shown
/// although no back end measures them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Cuda,
    OpenCl,
}

impl Api {
    /// Every API, in StarPU's order.
    pub const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    /// The name as StarPU and the vendors write it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
        }
    }

    /// The kind of host memory that StarPU copies from through this API, and so the kind whose
    /// figures belong in its files.
    pub fn starpu_memory(self) -> Memory {
        match self {
            Self::Cuda => Memory::Pinned,
            Self::OpenCl => Memory::Pageable,
        }
    }
}

impl std::fmt::Display for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}
