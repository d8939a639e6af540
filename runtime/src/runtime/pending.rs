//! Counts the tasks that have not finished, so that a thread can wait until there are none.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crate::cache_padded::CachePadded;
use crate::dataflow::Failure;
use crate::error::Error;
use crate::sync::{AtomicU64, Condvar, Mutex};

/// Failures beyond this many are not followed, and the first of those counts as never mended.
const MAX_FAILURES: usize = 1024;

#[derive(Default)]
pub(super) struct PendingTasks {
    // With two counters instead of one, submitters and workers never write to the same cache line.
    submitted: CachePadded<AtomicU64>,
    finished: CachePadded<AtomicU64>,
    /// The number of threads in [`Self::wait`]. While there is none, workers need take no lock.
    waiters: AtomicU64,
    /// Its lock is also the one that waiters sleep on.
    failures: Mutex<Failures>,
    all_finished: Condvar,
}

/// The failures since the last wait, in order.
#[derive(Default)]
struct Failures {
    followed: Vec<Failure>,
    first_beyond: Option<Failure>,
}

impl PendingTasks {
    /// Returns the number of tasks that have ever been submitted, with this one.
    pub fn count_submitted(&self) -> u64 {
        self.submitted.fetch_add(1, AcqRel) + 1
    }

    pub fn note_failure(&self, failure: &Failure) {
        let Failures { followed, first_beyond } = &mut *self.failures.lock();
        if first_beyond.is_some() || followed.iter().any(|known| known.has_origin_of(failure)) {
            return;
        }
        followed.retain(|known| !known.is_mended());
        if followed.len() < MAX_FAILURES {
            followed.push(failure.clone());
        } else {
            *first_beyond = Some(failure.clone());
        }
    }

    pub fn count_finished(&self) {
        let finished = self.finished.fetch_add(1, AcqRel) + 1;
        if self.waiters.load(Relaxed) > 0 && finished == self.submitted() {
            // Without the lock, a waiter that has just checked the counts could miss the signal.
            let _guard = self.failures.lock();
            self.all_finished.notify_all();
        }
    }

    pub fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    pub fn finished(&self) -> u64 {
        self.finished.load(Acquire)
    }

    /// Waits until no task is left, and returns the first failure since the last such wait that the
    /// program has not mended.
    pub fn wait(&self) -> Result<(), Error> {
        let mut failures = self.failures.lock();
        self.waiters.fetch_add(1, Relaxed);
        // Adding nothing reads the newest count, and makes whoever adds to it next see this waiter.
        let is_busy = |_: &mut _| self.finished.fetch_add(0, AcqRel) != self.submitted();
        self.all_finished.wait_while(&mut failures, is_busy);
        self.waiters.fetch_sub(1, Relaxed);
        let Failures { followed, first_beyond } = std::mem::take(&mut *failures);
        drop(failures);
        let first = followed.into_iter().find(|failure| !failure.is_mended()).or(first_beyond);
        first.map_or(Ok(()), |failure| Err(failure.receive()))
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
                        pending.note_failure(&Failure::new(Error::codelet("failed")));
                    }
                    pending.count_finished();
                });
            }
            assert!(pending.wait().is_err());
            assert_eq!(pending.finished(), 3);
        });
    }
}
