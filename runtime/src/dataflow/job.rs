//! Everything about a submitted task that is needed to schedule it and run it.

use std::time::{Duration, Instant};

use super::codelet::Codelet;
use super::inputs::Inputs;

/// The set of workers that may run a task has a bit for each device.
pub(crate) const MAX_DEVICES: usize = 63;

/// A task's work. It is dropped as soon as the task has run, which frees the task's data, while the
/// task's node in the graph may live on for those who ask how it ended.
pub(crate) struct Job {
    pub codelet: Codelet,
    pub inputs: Inputs,
    pub priority: i32,
    pub eligible: Eligible,
    pub submitted_at: Instant,
    /// How long the `dmda` scheduler expects it to occupy the worker that it chose.
    pub expected_time: Duration,
}

#[cfg(test)]
impl Job {
    pub fn for_test(accesses: Vec<super::Access>, eligible: Eligible) -> Self {
        Self {
            codelet: Codelet::new("test"),
            inputs: Inputs { accesses, value: None },
            priority: 0,
            eligible,
            submitted_at: Instant::now(),
            expected_time: Duration::ZERO,
        }
    }
}

/// The workers that may run a task.
#[derive(Clone, Copy, Default)]
pub(crate) struct Eligible {
    pub cpus: bool,
    /// The devices' workers, with a bit for each.
    pub devices: u64,
    /// The one worker that the task is tied to, by its submitter or by `dmda`. If there is one, it
    /// overrules the other two fields.
    pub only: Option<usize>,
}

impl Eligible {
    /// The first `device_count` workers are the devices', and the rest are CPU workers.
    pub fn includes(&self, worker: usize, device_count: usize) -> bool {
        if let Some(only) = self.only {
            worker == only
        } else if worker < device_count {
            self.devices & (1 << worker) != 0
        } else {
            self.cpus
        }
    }

    pub fn is_same_set_as(&self, other: &Self) -> bool {
        match (self.only, other.only) {
            (None, None) => self.cpus == other.cpus && self.devices == other.devices,
            (only, other_only) => only == other_only,
        }
    }

    pub fn includes_every_cpu(&self) -> bool {
        self.cpus && self.only.is_none()
    }

    pub fn includes_nobody(&self) -> bool {
        !self.cpus && self.devices == 0
    }
}
