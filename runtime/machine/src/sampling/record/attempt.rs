//! How and when the last attempt to calibrate a host ended.

use serde::{Deserialize, Serialize};

use super::device::DeviceIdentity;
use crate::bus::Failure;

/// One attempt to calibrate. It is stored beside the figures, which may be older than it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// When it ended, in seconds since 1970.
    pub ended_at: u64,
    pub outcome: AttemptOutcome,
    /// What went wrong, if it failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<AttemptFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttemptOutcome {
    Succeeded,
    Failed,
}

/// One thing that an attempt could not measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptFailure {
    /// The device, link or driver, as the message named it.
    pub what: String,
    pub problem: String,
    /// The device at fault. A driver that lists nothing and a copy on the host have none.
    pub device: Option<DeviceIdentity>,
}

impl Attempt {
    /// An attempt that succeeded unless it had `failures`, which are not tied to any device.
    pub(crate) fn ended(ended_at: u64, failures: &[Failure]) -> Self {
        let outcome =
            if failures.is_empty() { AttemptOutcome::Succeeded } else { AttemptOutcome::Failed };
        let failures = failures.iter().map(|failure| AttemptFailure {
            what: failure.what.clone(),
            problem: failure.problem.clone(),
            device: None,
        });
        Self { ended_at, outcome, failures: failures.collect() }
    }
}
