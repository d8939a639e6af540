//! What the load of one card has found so far. These are facts, and the command judges them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::kind::Kind;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub stage: Stage,
    pub peaks: Vec<Peak>,
    pub memory: MemoryResults,
    pub samples: Vec<Sample>,
    pub wrong_results: Vec<WrongResult>,
    /// How many round trips through the host came back changed.
    pub wrong_copies: u64,
    /// What could not be tested, each as a sentence without its full stop.
    pub unchecked: Vec<String>,
    /// The longest that any call to the driver has now been under way.
    pub stalled_for: Duration,
    pub ending: Option<Ending>,
}

impl Results {
    pub fn has_errors(&self) -> bool {
        !self.wrong_results.is_empty() || !self.memory.errors.is_empty() || self.wrong_copies > 0
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// The driver starts and compiles.
    #[default]
    Setup,
    Peaks,
    Memory,
    Soak,
}

/// Its text is the rest of a sentence about the card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Ending {
    #[error("has finished")]
    Finished,
    /// The card is in exclusive mode or full, by its driver's word.
    #[error("could not be opened: {0}")]
    Refused(String),
    #[error("cannot compile the kernels: {0}")]
    NoCompiler(String),
    #[error("reports that its {0} kernel has run, and that kernel did nothing")]
    DidNothing(String),
    #[error("fails: {0}")]
    Failed(String),
}

/// The rate of one kind of work alone, in operations or bytes a second.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Peak {
    pub kind: Kind,
    pub best_per_s: f64,
    /// The median of the second half of its time.
    pub settled_per_s: f64,
    /// What the chip could do at its highest clock, where that can be worked out.
    pub on_paper_per_s: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct MemoryResults {
    pub total_bytes: u64,
    /// What has been through every pattern. The rest is unchecked.
    pub tested_bytes: u64,
    /// What was written before the soak, and read only after it.
    pub read_late_bytes: u64,
    pub errors: Vec<WrongMemory>,
}

/// The errors in one buffer. An address counts the bytes of all the tested memory.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WrongMemory {
    pub first_address: u64,
    pub last_address: u64,
    /// The numbers of the bits that were wrong, within words of 64 bits.
    pub bits: Vec<u32>,
    /// How often a wrong word was read.
    pub words: u64,
    /// The patterns under which that happened.
    pub patterns: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WrongResult {
    pub kind: Kind,
    /// The compute unit, or through OpenCL the work-group.
    pub unit: u64,
    pub times: u64,
}

/// What was done in one stretch of the soak.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// When it ended, in seconds since the load was started.
    pub at_s: f64,
    pub seconds: f64,
    /// For how much of that the host kept one of the helper's threads waiting for a CPU.
    pub starved_s: f64,
    pub work: Vec<(Kind, f64)>,
}
