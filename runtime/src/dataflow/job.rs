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
    /// Whether every device may pack its pieces.
    pub may_be_packed: bool,
    /// How long the `dmda` scheduler expects it to occupy the worker that it chose.
    pub expected_time: Duration,
    pub placement: Placement,
}

/// Who tied a task to its one worker, and why.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Placement {
    /// Its submitter did, or nobody.
    AsSubmitted,
    /// `dmda` did, to learn how long it takes there.
    Trial,
    /// `dmda` did, and may give it to a worker that runs out of tasks.
    Estimate,
}

impl Job {
    /// The workers and the time are settled when it is submitted.
    #[inline]
    pub fn new(codelet: Codelet, time: Instant) -> Self {
        Self {
            may_be_packed: codelet.takes_packed_pieces(),
            codelet,
            inputs: Inputs::default(),
            priority: 0,
            eligible: Eligible::default(),
            submitted_at: time,
            expected_time: Duration::ZERO,
            placement: Placement::AsSubmitted,
        }
    }

    /// Tells whether this device's worker is the only one that the submitter left it to.
    pub fn is_only_for_device(&self, worker: usize) -> bool {
        !self.eligible.cpus && self.eligible.devices == 1 << worker
    }

    pub fn commutes(&self) -> bool {
        self.inputs.accesses.iter().any(|access| access.commutes())
    }

    #[cfg(test)]
    pub fn for_test(accesses: Vec<super::Access>, eligible: Eligible) -> Self {
        let inputs = Inputs { accesses, value: None };
        Self { inputs, eligible, ..Self::new(Codelet::new("test"), Instant::now()) }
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
    only: Option<u32>,
}

impl Eligible {
    #[cfg(test)]
    pub const fn of(cpus: bool, devices: u64, only: Option<u32>) -> Self {
        Self { cpus, devices, only }
    }

    pub fn only(&self) -> Option<usize> {
        self.only.map(|worker| worker as usize)
    }

    pub fn tie_to(&mut self, worker: usize) {
        self.only = Some(worker as u32);
    }

    pub fn untied(self) -> Self {
        Self { only: None, ..self }
    }

    /// The first `device_count` workers are the devices', and the rest are CPU workers.
    pub fn includes(&self, worker: usize, device_count: usize) -> bool {
        if let Some(only) = self.only() {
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
