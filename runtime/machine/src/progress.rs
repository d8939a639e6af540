//! What a long job is doing now.

use std::time::Duration;

#[derive(Clone, Debug)]
pub enum Progress {
    Step {
        done: usize,
        total: usize,
        what: String,
    },
    /// Another process holds the host's lock.
    Waiting,
    /// A driver has not listed its devices yet, and is given this long in all.
    SlowDriver {
        name: String,
        patience: Duration,
    },
}
