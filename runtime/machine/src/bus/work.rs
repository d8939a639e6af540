//! What a calibration is to measure, and what came of it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;

use super::figures::{Figures, HostCopy};
use super::pair_job::PairFigures;
use super::plan::Effort;
use crate::inventory::Node;

/// What to measure.
pub struct Work {
    pub effort: Effort,
    /// The memory nodes of the devices.
    pub devices: Vec<Node>,
    /// The source and the target of each copy between devices.
    pub pairs: Vec<(Node, Node)>,
    pub host_copies: Vec<NumaPair>,
}

/// The ends of a copy on the host, by the logical indexes of their NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumaPair {
    pub from: usize,
    pub to: usize,
}

/// Something that could not be measured.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub what: String,
    pub problem: String,
    /// The device at fault, if it is one.
    #[serde(skip)]
    pub node: Option<Node>,
}

/// What came of some [`Work`]. Each part of it has either figures or a failure.
#[derive(Default)]
pub struct Results {
    pub devices: BTreeMap<Node, Figures>,
    pub pairs: BTreeMap<(Node, Node), PairFigures>,
    pub host_copies: Vec<HostCopy>,
    pub failures: Vec<Failure>,
    /// A note, if the host was busy when the measuring began.
    pub busy: Option<String>,
}

/// The date, in the form in which it is stored.
pub fn seconds_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
