//! Memory nodes: the places where data can live.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use crate::api::Api;

/// A place where data can live. Nodes are named, numbered and ordered as in StarPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    /// The host's NUMA node with this logical index.
    Numa(usize),
    /// A device's memory as one API reaches it, with its ordinal among that API's nodes.
    Device(Api, usize),
}

impl Node {
    /// The API that reaches this memory, or `None` for the host's.
    pub fn api(self) -> Option<Api> {
        match self {
            Self::Numa(_) => None,
            Self::Device(api, _) => Some(api),
        }
    }

    /// The number in its name.
    pub fn ordinal(self) -> usize {
        match self {
            Self::Numa(ordinal) | Self::Device(_, ordinal) => ordinal,
        }
    }

    pub fn is_host(self) -> bool {
        matches!(self, Self::Numa(_))
    }

    pub fn is_device(self) -> bool {
        !self.is_host()
    }
}

/// `NUMA 0` or `OpenCL 1`.
impl std::fmt::Display for Node {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{} {}", self.api().map_or("NUMA", Api::name), self.ordinal())
    }
}

impl Serialize for Node {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Node {
    fn schema_name() -> Cow<'static, str> {
        "Node".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let pattern = format!("^(NUMA|{}) [0-9]+$", Api::ALL.map(Api::name).join("|"));
        schemars::json_schema!({ "type": "string", "pattern": pattern })
    }
}
