//! Hands the emptied lists of tasks' accesses from workers back to submitters, a batch at a time.
//!
//! Through the allocator, each list would cost its submitter a miss in the cache. Nothing but speed
//! depends on this.

use std::cell::RefCell;
use std::mem;

use parking_lot::Mutex;

use super::access::Access;

/// Most tasks have no more pieces than this.
const CAPACITY: usize = 2;
const BATCH_LISTS: usize = 128;
/// This is room for the tasks that end while a submitter is held back, in about a megabyte.
const MAX_BATCHES: usize = 64;

type Batch = Vec<Vec<Access>>;

static FULL_BATCHES: Mutex<Vec<Batch>> = Mutex::new(Vec::new());

thread_local!(static OWN_BATCH: RefCell<Batch> = const { RefCell::new(Vec::new()) });

pub(super) fn take() -> Vec<Access> {
    let spare = OWN_BATCH.try_with(|batch| {
        let mut batch = batch.borrow_mut();
        if batch.is_empty() {
            *batch = FULL_BATCHES.lock().pop()?;
        }
        batch.pop()
    });
    spare.ok().flatten().unwrap_or_else(|| Vec::with_capacity(CAPACITY))
}

/// Drops the accesses, and keeps their list. Only a worker calls this.
pub(crate) fn drop_accesses(mut list: Vec<Access>) {
    if list.capacity() != CAPACITY {
        return;
    }
    list.clear();
    OWN_BATCH.with_borrow_mut(|batch| {
        batch.push(list);
        if batch.len() >= BATCH_LISTS {
            let full = mem::replace(batch, Vec::with_capacity(BATCH_LISTS));
            let mut batches = FULL_BATCHES.lock();
            if batches.len() < MAX_BATCHES {
                batches.push(full);
            }
        }
    });
}
