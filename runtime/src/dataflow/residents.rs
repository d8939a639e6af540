//! The allocations on one device, in the order in which they were last used.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::allocation::Allocation;
use super::storage::Storage;

#[derive(Default)]
pub(super) struct Residents(Mutex<BTreeMap<u64, Weak<Allocation>>>);

impl Residents {
    /// Moves the allocation to the end, or adds it there.
    pub fn note_use(&self, allocation: &Arc<Allocation>) {
        let mut by_last_use = self.0.lock();
        let now = by_last_use.last_key_value().map_or(0, |(last, _)| *last) + 1;
        by_last_use.remove(&allocation.last_use.swap(now, Ordering::Relaxed));
        by_last_use.insert(now, Arc::downgrade(allocation));
    }

    pub fn forget(&self, allocation: &Allocation) {
        self.0.lock().remove(&allocation.last_use.swap(0, Ordering::Relaxed));
    }

    /// Returns the allocation that has been unused for longest, with its data. Those that are
    /// pinned, or whose data is being dropped, are passed over.
    pub fn least_recently_used(&self) -> Option<(Arc<Allocation>, Arc<Storage>)> {
        let mut from = 0;
        loop {
            // The lock is let go at once, because dropping an allocation takes it.
            let (key, weak) =
                self.0.lock().range(from..).next().map(|(key, weak)| (*key, weak.clone()))?;
            if let Some(allocation) = weak.upgrade().filter(|allocation| !allocation.is_pinned())
                && let Some(storage) = allocation.storage.upgrade()
            {
                return Some((allocation, storage));
            }
            from = key + 1;
        }
    }
}
