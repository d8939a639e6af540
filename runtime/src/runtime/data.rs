//! Handles to data, and to pieces of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::shared::Shared;
use super::worker_thread::refuse_to_wait_in_a_task;
use crate::dataflow::{Access, Mode, Node, Rect, Rows, RowsMut, Storage, take_on_host};
use crate::error::Error;

/// A handle to a variable, a vector or a matrix that the runtime keeps, or to a piece of one.
///
/// Cloning a handle or splitting it copies no data. The whole and its pieces can be used at any
/// time, because tasks are ordered by the elements they touch. The memory is freed when the last
/// handle and the last task are gone.
#[derive(Clone)]
pub struct Data<T> {
    runtime: Arc<Shared>,
    storage: Arc<Storage>,
    rect: Rect,
    element: PhantomData<T>,
}

impl<T: Pod> Data<T> {
    pub(super) fn new(
        runtime: &Arc<Shared>,
        values: &[T],
        rows: usize,
        columns: usize,
        stride: usize,
    ) -> Self {
        Self {
            runtime: runtime.clone(),
            storage: Arc::new(Storage::new(values, rows, columns, stride)),
            rect: Rect::whole(rows, columns),
            element: PhantomData,
        }
    }

    /// Returns the numbers of rows and of columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        self.rect.shape()
    }

    /// Returns the piece that is made of these rows and columns of this data.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Self, Error> {
        match (subrange(&self.rect.rows, &rows), subrange(&self.rect.columns, &columns)) {
            (Some(rows), Some(columns)) => Ok(self.piece(rows, columns)),
            _ => Err(Error::Misuse(format!(
                "rows {rows:?} and columns {columns:?} are not within data of shape {:?}",
                self.shape()
            ))),
        }
    }

    /// Returns `count` pieces whose sizes differ by one at most. They are runs of a vector, or
    /// bands of a matrix's columns. A count of 0 gives no piece.
    pub fn split(&self, count: usize) -> Vec<Self> {
        split_evenly(&self.rect.columns, count)
            .map(|columns| self.piece(self.rect.rows.clone(), columns))
            .collect()
    }

    /// Does what [`Self::split`] does, but into bands of a matrix's rows.
    pub fn split_rows(&self, count: usize) -> Vec<Self> {
        split_evenly(&self.rect.rows, count)
            .map(|rows| self.piece(rows, self.rect.columns.clone()))
            .collect()
    }

    /// Waits for the tasks submitted so far that write this data or any piece of it, and collects
    /// its values, row after row. Fails if one of those tasks failed.
    pub fn gather(&self) -> Result<Vec<T>, Error> {
        self.on_host(Mode::Read, |access| {
            // SAFETY: the elements are `T`, and no task writes them during the host's turn to read.
            let rows = unsafe { Rows::<T>::of(access) };
            rows.iter().collect::<Vec<_>>().concat()
        })
    }

    /// Waits for the tasks submitted so far that use this data, and replaces its values.
    pub fn set(&self, values: &[T]) -> Result<(), Error> {
        if values.len() != self.rect.len() {
            return Err(Error::Misuse(format!(
                "{} values cannot fill data of shape {:?}",
                values.len(),
                self.shape()
            )));
        }
        // `chunks` refuses a length of 0, which data with no columns would give it.
        let new_rows = values.chunks(self.rect.columns.len().max(1));
        self.on_host(Mode::Write, |access| {
            // SAFETY: the elements are `T`, and no task uses them during the host's turn to write.
            let mut rows = unsafe { RowsMut::<T>::of(access) };
            for (row, new_row) in rows.iter_mut().zip(new_rows) {
                row.copy_from_slice(new_row);
            }
        })
    }

    pub(super) fn belongs_to(&self, runtime: &Arc<Shared>) -> bool {
        Arc::ptr_eq(&self.runtime, runtime)
    }

    pub(super) fn access(&self, mode: Mode) -> Access {
        Access { storage: self.storage.clone(), rect: self.rect.clone(), mode }
    }

    fn piece(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { rect: Rect { rows, columns }, ..self.clone() }
    }

    /// Runs `work` between the tasks submitted before and those submitted after. None of the user's
    /// code runs meanwhile, so the host cannot keep its turn for ever, or lose it to a panic.
    fn on_host<R>(&self, mode: Mode, work: impl FnOnce(&Access) -> R) -> Result<R, Error> {
        refuse_to_wait_in_a_task()?;
        let accesses = [self.access(mode)];
        let node = Node::new();
        node.link(&accesses, &self.runtime.link_lock);
        let result = node.wait_for_turn().and_then(|()| {
            take_on_host(&accesses).map_err(Error::driver)?;
            Ok(work(&accesses[0]))
        });
        let outcome = match &result {
            Ok(_) => Ok(None),
            Err(error) => Err(error.clone()),
        };
        let mut released = Vec::new();
        node.finish(outcome, &mut released);
        for task in released {
            self.runtime.scheduler.push(task);
        }
        result
    }
}

impl<T: Pod> fmt::Debug for Data<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Data").field("shape", &self.shape()).finish_non_exhaustive()
    }
}

/// Returns `part` of `whole`, if it lies within it. `part` counts from the start of `whole`.
fn subrange(whole: &Range<usize>, part: &Range<usize>) -> Option<Range<usize>> {
    let is_within = part.start <= part.end && part.end <= whole.len();
    is_within.then(|| whole.start + part.start..whole.start + part.end)
}

/// Cuts a range into `count` runs. The first runs each take one element of the remainder.
fn split_evenly(whole: &Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let start_of = move |index: usize| {
        let shortest = whole.len() / count;
        let remainder = whole.len() % count;
        whole.start + index * shortest + index.min(remainder)
    };
    (0..count).map(move |index| start_of(index)..start_of(index + 1))
}
