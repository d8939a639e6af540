//! How and when the last attempt to calibrate a host ended.

use serde::{Deserialize, Serialize};

use super::device::DeviceIdentity;
use crate::bus::Failure;
use crate::inventory::Machine;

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
    /// An attempt on `machine` that succeeded unless it had `failures`.
    pub(crate) fn ended(ended_at: u64, failures: &[Failure], machine: &Machine) -> Self {
        let identity_of = |node| Some(DeviceIdentity::of(machine.device_node(node)?.view, machine));
        let failures = failures.iter().map(|failure| AttemptFailure {
            what: failure.what.clone(),
            problem: failure.problem.clone(),
            device: failure.node.and_then(identity_of),
        });
        Self::with_failures(ended_at, failures.collect())
    }

    /// Adds the failures of an earlier attempt on the devices that `is_still_untried` picks, so
    /// that a job with other cards does not clear a broken one.
    pub(crate) fn carrying_over(
        mut self,
        earlier: Option<Self>,
        is_still_untried: impl Fn(&DeviceIdentity) -> bool,
    ) -> Self {
        let earlier = earlier.into_iter().flat_map(|attempt| attempt.failures);
        let is_open =
            |failure: &AttemptFailure| failure.device.as_ref().is_some_and(&is_still_untried);
        self.failures.extend(earlier.filter(is_open));
        Self::with_failures(self.ended_at, self.failures)
    }

    fn with_failures(ended_at: u64, failures: Vec<AttemptFailure>) -> Self {
        let outcome =
            if failures.is_empty() { AttemptOutcome::Succeeded } else { AttemptOutcome::Failed };
        Self { ended_at, outcome, failures }
    }

    /// What went wrong, in one line.
    pub fn describe_failures(&self) -> String {
        let describe = |failure: &AttemptFailure| {
            // The problem of a driver goes on with its fix.
            let problem = failure.problem.split(". ").next().unwrap_or_default();
            match failure.device.as_ref().and_then(|device| device.pci_address.as_ref()) {
                Some(address) => format!("{} at {address}: {problem}", failure.what),
                None => format!("{}: {problem}", failure.what),
            }
        };
        self.failures.iter().map(describe).collect::<Vec<_>>().join("; ")
    }
}
