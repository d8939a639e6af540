//! The names of the device APIs. They stand apart from `api`, because the settings use them too.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An interface through which programs use devices. The order is that of StarPU's memory nodes.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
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

    /// The API that a user has named, in any case.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name().eq_ignore_ascii_case(word))
    }

    /// Whether the host can map a buffer of one of its devices.
    pub fn has_mapping(self) -> bool {
        self == Self::OpenCl
    }
}

impl std::fmt::Display for Api {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(self.name())
    }
}
