//! The figures that tell what tasks and workers did.

use std::time::Duration;

use crate::worker::WorkerId;

/// Where a task ran and how long it took. This outlives the task and the runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TaskProfile {
    /// The worker that ran it.
    pub worker: WorkerId,
    /// The time from its submission to its start, with the wait for other tasks and for its data.
    pub delay: Duration,
    /// How long it ran, less any time spent building programs. CUDA tasks of a few microseconds are
    /// timed together, and get their mean.
    pub length: Duration,
    /// How long bringing its data took.
    pub transfer: Duration,
    /// The bytes copied between memory nodes for it, with those evicted to make room.
    pub bytes_moved: u64,
}

/// What one worker has done since the runtime started.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorkerProfile {
    /// The worker that these figures are about.
    pub worker: WorkerId,
    /// The number of tasks that it ran to their end.
    pub tasks: u64,
    /// How many of those `dmda` sent there only to learn how long they take.
    pub trials: u64,
    /// The sum of those tasks' lengths.
    pub busy: Duration,
    /// `busy` as a share of the runtime's age, from 0 to 1.
    pub occupancy: f64,
    /// The sum of the bytes moved for those tasks.
    pub bytes_moved: u64,
}
