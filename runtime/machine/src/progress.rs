//! The events by which a long job tells its caller what it is doing.

use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Progress {
    /// The job has finished `done` of its `total` steps, and is working on `what`.
    Step { done: usize, total: usize, what: String },
    /// The job is waiting for another process, which holds the host's calibration lock.
    Waiting,
    /// A driver has not listed its devices yet. It is given `patience` in all to do so.
    SlowDriver { name: String, patience: Duration },
}
