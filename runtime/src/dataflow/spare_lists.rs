//! Hands the emptied lists of tasks' accesses from workers back to submitters, a batch at a time.
//!
//! Through the allocator, each list would cost its submitter a miss in the cache. Nothing but speed
//! depends on this.
//!
//! A worker allocates nothing here once it has begun: a small block in the hole that a task's
//! scratch space left would make the next task's take new memory.

use std::cell::RefCell;

use parking_lot::Mutex;

use super::access::Access;

/// Most tasks have no more pieces than this. A `Vec` would start with room for four, which is too
/// large for the allocator's lock-free lists.
const CAPACITY: usize = 2;
const BATCH_LISTS: usize = 128;
/// This is room for the tasks that end while a submitter is held back, in about a megabyte.
const MAX_SHARED_LISTS: usize = 64 * BATCH_LISTS;

type Lists = Vec<Vec<Access>>;

static SHARED: Mutex<Lists> = Mutex::new(Vec::new());

thread_local!(static OWN_BATCH: RefCell<Lists> = RefCell::new(Vec::with_capacity(BATCH_LISTS)));

pub(super) fn take() -> Vec<Access> {
    let spare = OWN_BATCH.try_with(|batch| {
        let mut batch = batch.borrow_mut();
        if batch.is_empty() {
            let mut shared = SHARED.lock();
            let count = shared.len();
            // The submitter makes all the room, once, so that no worker has to.
            shared.reserve_exact(MAX_SHARED_LISTS - count);
            batch.extend(shared.drain(count.saturating_sub(BATCH_LISTS)..));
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
    OWN_BATCH.with(|batch| {
        // The batch exists by now, so it cannot land in the space that this frees.
        list.clear();
        let mut batch = batch.borrow_mut();
        batch.push(list);
        if batch.len() == BATCH_LISTS {
            let mut shared = SHARED.lock();
            let room = MAX_SHARED_LISTS - shared.len();
            shared.extend(batch.drain(..).take(room));
        }
    });
}
