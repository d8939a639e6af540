//! How far a device's worker has got, and which of its tasks are too short to be waited for one by
//! one.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::dataflow::Job;

/// Marking a stream costs about as much as launching a kernel, which matters below this length.
const SHORT: Duration = Duration::from_micros(25);
/// This is a prime, so that addresses spread over the table.
const REMEMBERED_KINDS: usize = 31;

#[derive(Default)]
pub(super) struct Pace {
    ended: Mutex<usize>,
    more_ended: Condvar,
    /// The keys of tasks that were short last time. One that is pushed out is only timed again.
    short: [AtomicUsize; REMEMBERED_KINDS],
}

impl Pace {
    pub fn ended(&self) -> usize {
        *self.ended.lock()
    }

    pub fn wait_until_ended(&self, count: usize) {
        self.more_ended.wait_while(&mut self.ended.lock(), |ended| *ended < count);
    }

    pub fn add_ended(&self, count: usize) {
        *self.ended.lock() += count;
        self.more_ended.notify_one();
    }

    pub fn is_short(&self, job: &Job) -> bool {
        let key = key_of(job);
        self.short[key % REMEMBERED_KINDS].load(Relaxed) == key
    }

    pub fn note_length(&self, job: &Job, length: Duration) {
        let (key, is_short) = (key_of(job), length < SHORT);
        // Storing only a change leaves the table in the feeder's cache.
        if is_short != self.is_short(job) {
            self.short[key % REMEMBERED_KINDS].store(if is_short { key } else { 0 }, Relaxed);
        }
    }
}

/// Tasks of one codelet and about one size have the same key.
fn key_of(job: &Job) -> usize {
    let size = job.inputs.bytes().ilog2() as usize;
    Arc::as_ptr(job.codelet.name()).addr() ^ size.rotate_right(8)
}
