//! The state that a runtime shares with its workers and its data handles.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::activity::Activity;
use crate::cache_padded::CachePadded;
use crate::dataflow::OpenDevice;
use crate::error::Error;
use crate::scheduler::Scheduler;
use crate::worker::Worker;

pub(super) struct Shared {
    pub workers: Vec<Worker>,
    /// The device of each of the first workers.
    pub devices: Vec<Arc<OpenDevice>>,
    /// What to tell a user whose task needs a device, if there is none.
    pub why_no_device: String,
    pub scheduler: Scheduler,
    /// Whether the scheduler learns from a report on each finished task.
    pub wants_reports: bool,
    pub keeps_trace: bool,
    /// The activity of each worker.
    pub activity: Vec<Mutex<Activity>>,
    pub started_at: Instant,
    /// This is held while a node is linked into the graph.
    pub link_lock: Mutex<()>,
    pub pending: PendingTasks,
}

/// Counts the tasks that have not finished, so that a thread can wait until there are none.
#[derive(Default)]
pub(super) struct PendingTasks {
    // With two counters instead of one, submitters and workers never write to the same cache line.
    submitted: CachePadded<AtomicU64>,
    finished: CachePadded<AtomicU64>,
    /// The number of threads in [`Self::wait`]. While there is none, workers need take no lock.
    waiters: AtomicU64,
    /// The first failure since the last wait. Its lock is also the one that waiters sleep on.
    first_failure: Mutex<Option<Error>>,
    all_finished: Condvar,
}

impl PendingTasks {
    pub fn count_submitted(&self) {
        self.submitted.fetch_add(1, SeqCst);
    }

    pub fn note_failure(&self, error: &Error) {
        self.first_failure.lock().get_or_insert_with(|| error.clone());
    }

    pub fn count_finished(&self) {
        self.finished.fetch_add(1, SeqCst);
        if self.waiters.load(SeqCst) > 0 && self.is_empty() {
            // Without the lock, a waiter that has just checked the counts could miss the signal.
            let _guard = self.first_failure.lock();
            self.all_finished.notify_all();
        }
    }

    /// Waits until no task is left, and returns the first failure since the last such wait.
    pub fn wait(&self) -> Result<(), Error> {
        let mut first_failure = self.first_failure.lock();
        self.waiters.fetch_add(1, SeqCst);
        self.all_finished.wait_while(&mut first_failure, |_| !self.is_empty());
        self.waiters.fetch_sub(1, SeqCst);
        first_failure.take().map_or(Ok(()), Err)
    }

    fn is_empty(&self) -> bool {
        self.finished.load(SeqCst) == self.submitted.load(SeqCst)
    }
}
