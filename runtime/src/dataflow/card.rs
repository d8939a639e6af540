//! The memory of one card, which all its views and workers share.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

use super::residents::Residents;
use crate::device::Buffer;

/// Spare buffers are at most this many, and take at most this part of the budget.
const MAX_SPARES: usize = 64;
const SPARE_SHARE: usize = 16;

pub(crate) struct Card {
    /// The most that its buffers may hold together.
    pub(super) budget_bytes: usize,
    pub(super) used_bytes: AtomicUsize,
    pub(super) residents: Residents,
    /// Whoever takes a lease holds this, or two could each wait for the other's to end. It counts
    /// them.
    pub(super) leases_taken: Mutex<u64>,
    /// The number of tasks that hold a lease, and whose data therefore must stay.
    pub(super) tasks_in_flight: Mutex<usize>,
    /// Signals that `tasks_in_flight` has gone down.
    pub(super) task_left: Condvar,
    /// Buffers that are kept for their next use, the oldest first. To free one, CUDA waits until
    /// every queued task has ended.
    spares: Mutex<VecDeque<Spare>>,
}

pub(super) struct Spare {
    pub node: usize,
    pub bytes: usize,
    pub buffer: Buffer,
}

impl Card {
    pub fn new(budget_bytes: u64) -> Self {
        Self {
            budget_bytes: budget_bytes as usize,
            used_bytes: AtomicUsize::new(0),
            residents: Residents::default(),
            leases_taken: Mutex::new(0),
            tasks_in_flight: Mutex::new(0),
            task_left: Condvar::new(),
            spares: Mutex::default(),
        }
    }

    /// Spare buffers count as free.
    pub(super) fn free_bytes(&self) -> usize {
        self.budget_bytes.saturating_sub(self.used_bytes.load(Ordering::Relaxed))
    }

    pub(super) fn wait_for_fewer_tasks_than(&self, limit: usize) {
        self.task_left.wait_while(&mut self.tasks_in_flight.lock(), |count| *count >= limit);
    }

    /// A buffer that was evicted is kept whatever its size, since an allocation is about to follow.
    pub(super) fn keep_spare(&self, spare: Spare, was_evicted: bool) {
        let most_bytes = if was_evicted { usize::MAX } else { self.budget_bytes / SPARE_SHARE };
        if spare.bytes <= most_bytes {
            self.spares.lock().push_back(spare);
            self.free_spares_beyond(most_bytes);
        }
    }

    /// Returns a spare buffer of this size if there is one, and otherwise makes room for a new one.
    pub(super) fn take_spare(&self, node: usize, bytes: usize) -> Option<Buffer> {
        let mut spares = self.spares.lock();
        let index = spares.iter().position(|spare| (spare.node, spare.bytes) == (node, bytes));
        let found = index.and_then(|index| spares.remove(index));
        drop(spares);
        self.free_spares_beyond(
            self.free_bytes().saturating_sub(bytes).min(self.budget_bytes / SPARE_SHARE),
        );
        found.map(|spare| spare.buffer)
    }

    /// Tells whether there was any to free.
    pub(super) fn free_spares_beyond(&self, most_bytes: usize) -> bool {
        let (mut spares, mut freed) = (self.spares.lock(), Vec::new());
        let mut bytes: usize = spares.iter().map(|spare| spare.bytes).sum();
        while (bytes > most_bytes || spares.len() > MAX_SPARES)
            && let Some(oldest) = spares.pop_front()
        {
            bytes -= oldest.bytes;
            freed.push(oldest);
        }
        // Freeing may take long.
        drop(spares);
        !freed.is_empty()
    }
}
