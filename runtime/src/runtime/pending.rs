//! Counts the tasks that have not finished, so that a thread can wait until there are none.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::cache_padded::CachePadded;
use crate::error::Error;
use crate::sync::{AtomicU64, Condvar, Mutex};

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
    /// Returns the number of tasks that have ever been submitted, with this one.
    pub fn count_submitted(&self) -> u64 {
        self.submitted.fetch_add(1, AcqRel) + 1
    }

    pub fn note_failure(&self, error: &Error) {
        self.first_failure.lock().get_or_insert_with(|| error.clone());
    }

    pub fn count_finished(&self) {
        let finished = self.finished.fetch_add(1, AcqRel) + 1;
        if self.waiters.load(Relaxed) > 0 && finished == self.submitted() {
            // Without the lock, a waiter that has just checked the counts could miss the signal.
            let _guard = self.first_failure.lock();
            self.all_finished.notify_all();
        }
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub fn finished(&self) -> u64 {
        self.finished.load(Acquire)
    }

    /// Waits until no task is left, and returns the first failure since the last such wait.
    pub fn wait(&self) -> Result<(), Error> {
        let mut first_failure = self.first_failure.lock();
        self.waiters.fetch_add(1, Relaxed);
        // Adding nothing reads the newest count, and makes whoever adds to it next see this waiter.
        let is_busy = |_: &mut _| self.finished.fetch_add(0, AcqRel) != self.submitted();
        self.all_finished.wait_while(&mut first_failure, is_busy);
        self.waiters.fetch_sub(1, Relaxed);
        first_failure.take().map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use loom::thread;

    use super::*;
    use crate::sync::check_model;

    #[test]
    fn a_waiter_wakes_after_the_last_task_even_one_that_a_task_submitted() {
        check_model(4, || {
            let pending = Arc::new(PendingTasks::default());
            for submits_another in [false, true] {
                pending.count_submitted();
                let pending = pending.clone();
                thread::spawn(move || {
                    if submits_another {
                        pending.count_submitted();
                        pending.count_finished();
                        pending.note_failure(&Error::codelet("failed"));
                    }
                    pending.count_finished();
                });
            }
            assert!(pending.wait().is_err());
            assert_eq!(pending.finished(), 3);
        });
    }
}
