//! Which elements of a storage hold no result, because the last task to write them failed.
//!
//! Each element's users run in the order of submission, so a task looks here when its turn has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::access::Access;
use super::rect_map::RectMap;
use crate::error::Error;
use crate::panics::drop_quietly;

#[derive(Default)]
pub(super) struct Failures {
    /// Whether there are any, so that tasks on sound data take no lock.
    any: AtomicBool,
    causes: Mutex<Option<Box<RectMap<Cause>>>>,
}

/// The error of a task. It is empty only while it is dropped.
#[derive(Clone)]
struct Cause(Option<Arc<Error>>);

/// This may be the last to hold a codelet's error, whose destructor may panic.
impl Drop for Cause {
    fn drop(&mut self) {
        drop_quietly(self.0.take());
    }
}

/// Fails if these accesses, whose turn has come, read what a failed task was to write.
pub(crate) fn check_inputs(accesses: &[Access]) -> Result<(), Error> {
    for Access { storage, rect, .. } in accesses.iter().filter(|access| access.reads()) {
        if storage.failures.any.load(Ordering::Acquire)
            && let Some(causes) = &*storage.failures.causes.lock()
            && let Some(cause) = causes.overlapping(rect).find_map(|cell| cell.value.0.clone())
        {
            return Err(Error::Dependency(cause));
        }
    }
    Ok(())
}

/// Notes how the writes among these accesses ended, before their turn does.
pub(crate) fn note_outputs(accesses: &[Access], failure: Option<&Error>) {
    // Only the first cause is kept, so that a long chain of tasks does not nest as many errors.
    let cause = failure.map(|error| match error {
        Error::Dependency(first) => Cause(Some(first.clone())),
        _ => Cause(Some(Arc::new(error.clone()))),
    });
    for Access { storage, rect, .. } in accesses.iter().filter(|access| access.writes()) {
        let Failures { any, causes } = &storage.failures;
        if cause.is_none() && !any.load(Ordering::Acquire) {
            continue;
        }
        let mut causes = causes.lock();
        let causes = causes.get_or_insert_default();
        match &cause {
            Some(cause) => causes.set(rect, cause.clone()),
            None => causes.remove(rect),
        }
        any.store(!causes.is_empty(), Ordering::Release);
    }
}
