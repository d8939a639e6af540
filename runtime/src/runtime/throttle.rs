//! Holds a submitter back while it is far ahead of the workers, so that waiting tasks take a
//! bounded amount of memory.
//!
//! The submitter polls, so that workers do nothing for this. It is never held for good, because the
//! tasks before it may be waiting for something that it has yet to do.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::shared::Shared;
use super::thread_role::Role;

/// That many waiting tasks take little memory, and leave a scheduler plenty to choose from.
const DEFAULT_LIMIT: u64 = 32_768;
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(2);
/// More tasks are let in when none has ended for twice as long as any has taken, within these
/// bounds. The longest may have been one that waited for the submitter.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
const MOST_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Throttle {
    /// The most tasks that may be unfinished.
    limit: u64,
    /// Up to this count of submitted tasks, the limit is known to hold.
    free_until: AtomicU64,
}

impl Throttle {
    /// A limit of 0 stands for none.
    pub fn new(limit: Option<u64>) -> Self {
        let limit = match limit.unwrap_or(DEFAULT_LIMIT) {
            0 => u64::MAX,
            limit => limit,
        };
        Self { limit, free_until: AtomicU64::new(limit) }
    }

    /// Returns once there is room behind the task with this number, which has just been submitted.
    pub fn admit(&self, number: u64, runtime: &Shared) {
        if number > self.free_until.load(Relaxed) && Role::current() == Role::User {
            let start = self.wait_for_room(number, runtime);
            self.free_until.fetch_max(start.saturating_add(self.limit), Relaxed);
        }
    }

    /// Returns the count of tasks from which the limit is to be reckoned anew.
    fn wait_for_room(&self, number: u64, runtime: &Shared) -> u64 {
        // Waiting until a quarter is free saves waking up for each task.
        let enough = number.saturating_sub(self.limit - self.limit / 4);
        let mut nap = SHORTEST_NAP;
        let (mut seen, mut seen_at) = (runtime.pending.finished(), Instant::now());
        while seen < enough {
            let idle = seen_at.elapsed();
            let is_stuck =
                idle > LEAST_PATIENCE && idle > MOST_PATIENCE.min(2 * runtime.longest_task());
            if is_stuck || runtime.dispatcher.is_paused() {
                return number;
            }
            std::thread::sleep(nap);
            nap = LONGEST_NAP.min(2 * nap);
            let finished = runtime.pending.finished();
            if finished != seen {
                (seen, seen_at) = (finished, Instant::now());
            }
        }
        seen
    }
}
