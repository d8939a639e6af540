//! The kinds of host memory that a device can copy from and to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api_name::Api;

/// The kind of memory at the host's end of a copy. Pageable memory is the ordinary kind. Pinned
/// memory is locked in place, so that a device can reach it without a staging copy.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    Pageable,
    Pinned,
}

impl Api {
    /// The kind of host memory that StarPU copies from through this API, and so the kind whose
    /// figures belong in its files.
    pub fn starpu_memory(self) -> Memory {
        match self {
            Self::Cuda => Memory::Pinned,
            Self::OpenCl => Memory::Pageable,
        }
    }
}

impl std::fmt::Display for Memory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Pageable => "pageable",
            Self::Pinned => "pinned",
        })
    }
}
