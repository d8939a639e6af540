//! What threads synchronise with outside the model checker.

pub(crate) use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
pub(crate) use std::thread_local;
use std::time::{Duration, Instant};

pub(crate) use parking_lot::{Condvar, Mutex, MutexGuard};

/// Asks `is_done` at each `interval` until it says so or `time` is up, without sleeping.
pub(crate) fn poll(time: Duration, interval: Duration, is_done: impl Fn() -> bool) {
    let start = Instant::now();
    let mut next_poll = interval;
    while next_poll < time {
        while start.elapsed() < next_poll {
            std::thread::yield_now();
        }
        if is_done() {
            return;
        }
        next_poll += interval;
    }
}
