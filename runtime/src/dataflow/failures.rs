//! Failures of tasks, and which elements of a storage hold no result because of one.
//!
//! Each element's users run in the order of submission, so a task looks here when its turn has
//! come.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::access::Access;
use super::rect_map::RectMap;
use crate::error::Error;
use crate::panics::drop_quietly;

/// Why a task failed. A chain of tasks that need each other's results shares one origin, so that it
/// does not nest as many errors.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    origin: Arc<Origin>,
    is_inherited: bool,
}

#[derive(Debug)]
struct Origin {
    /// It is empty only while it is dropped.
    error: Option<Arc<Error>>,
    is_received: AtomicBool,
    /// How many parts of data hold no result because of it.
    marks: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Failures {
    /// Whether there are any, so that tasks on sound data take no lock.
    any: AtomicBool,
    marks: Mutex<Option<Box<RectMap<Mark>>>>,
}

struct Mark(Arc<Origin>);

impl Failure {
    pub fn new(error: Error) -> Self {
        let origin = Origin {
            error: Some(Arc::new(error)),
            is_received: AtomicBool::new(false),
            marks: AtomicUsize::new(0),
        };
        Self { origin: Arc::new(origin), is_inherited: false }
    }

    /// Returns the error for the program, which has then been told of it.
    pub fn receive(&self) -> Error {
        self.origin.is_received.store(true, Ordering::Relaxed);
        let error = self.origin.error.as_ref().expect("the origin is alive");
        if self.is_inherited { Error::Dependency(error.clone()) } else { Error::clone(error) }
    }

    /// Tells whether the task failed only because it needed the result of another.
    pub fn is_inherited(&self) -> bool {
        self.is_inherited
    }

    /// Tells whether the program has been told of it, and has written anew or dropped all it
    /// spoiled.
    pub fn is_mended(&self) -> bool {
        let Origin { is_received, marks, .. } = &*self.origin;
        is_received.load(Ordering::Relaxed) && marks.load(Ordering::Relaxed) == 0
    }

    pub fn has_origin_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.origin, &other.origin)
    }
}

/// This may be the last to hold a codelet's error, whose destructor may panic, and it may be
/// dropped by a worker or halfway through a change to the graph.
impl Drop for Origin {
    fn drop(&mut self) {
        drop_quietly(self.error.take());
    }
}

impl Mark {
    fn of(origin: &Arc<Origin>) -> Self {
        origin.marks.fetch_add(1, Ordering::Relaxed);
        Self(origin.clone())
    }
}

impl Clone for Mark {
    fn clone(&self) -> Self {
        Self::of(&self.0)
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.0.marks.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Fails if these accesses, whose turn has come, read what a failed task was to write.
pub(crate) fn check_inputs(accesses: &[Access]) -> Result<(), Failure> {
    for Access { storage, rect, .. } in accesses.iter().filter(|access| access.reads()) {
        if storage.failures.any.load(Ordering::Acquire)
            && let Some(marks) = &*storage.failures.marks.lock()
            && let Some(mark) = marks.overlapping(rect).next()
        {
            return Err(Failure { origin: mark.value.0.clone(), is_inherited: true });
        }
    }
    Ok(())
}

/// Notes how the writes among these accesses ended, before their turn does.
pub(crate) fn note_outputs(accesses: &[Access], failure: Option<&Failure>) {
    for access in accesses.iter().filter(|access| access.writes()) {
        let Failures { any, marks } = &access.storage.failures;
        // What a task read had no mark, unless a task beside it in a reduction has failed since.
        if failure.is_none() && (access.reads() || !any.load(Ordering::Acquire)) {
            continue;
        }
        let mut marks = marks.lock();
        let marks = marks.get_or_insert_default();
        match failure {
            Some(failure) => marks.set(&access.rect, Mark::of(&failure.origin)),
            None => marks.remove(&access.rect),
        }
        any.store(!marks.is_empty(), Ordering::Release);
    }
}
