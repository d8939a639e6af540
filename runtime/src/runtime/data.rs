//! Handles to data, and to pieces of it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use bytemuck::Pod;

use super::shared::Shared;
use super::thread_role::Role;
use super::turn::Turn;
use crate::dataflow::{
    Access, Mode, Rect, Rows, RowsMut, Storage, check_inputs, fold_partials, note_outputs,
    take_on_host,
};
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
    /// The storage's elements must be `T`.
    pub(super) fn new(runtime: &Arc<Shared>, storage: Storage) -> Self {
        let rect = storage.whole.clone();
        Self { runtime: runtime.clone(), storage: Arc::new(storage), rect, element: PhantomData }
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

    /// Cuts a matrix into `down` bands of rows, and each band into `across` tiles, as evenly as
    /// [`Self::split`] does. `tiles[i][j]` is tile `j` of band `i`.
    pub fn tiles(&self, down: usize, across: usize) -> Vec<Vec<Self>> {
        self.split_rows(down).iter().map(|band| band.split(across)).collect()
    }

    /// Waits for the tasks submitted so far that write this data or any piece of it, and collects
    /// its values, row after row. Fails if one of those tasks failed.
    pub fn gather(&self) -> Result<Vec<T>, Error> {
        self.view(|rows| {
            let mut values = Vec::with_capacity(self.rect.len());
            if !self.rect.is_empty() {
                rows.iter().for_each(|row| values.extend_from_slice(row));
            }
            values
        })
    }

    /// Waits as [`Self::gather`] does, and lends the values to `look` where they are, with no copy.
    /// A vector is `rows[0]`.
    ///
    /// Tasks that write them wait meanwhile. So `look` may submit tasks and view other data, but it
    /// is an error for it to wait for a task.
    pub fn view<R>(&self, look: impl FnOnce(Rows<'_, T>) -> R) -> Result<R, Error> {
        let access = self.access(Mode::Read);
        let _turn = Turn::take(&self.runtime, &access)?;
        self.bring_values_home()?;
        let _role = Role::Viewer.assume();
        // SAFETY: the elements are `T`, and no task writes them during the host's turn to read. The
        // rows cannot outlive the call.
        Ok(look(unsafe { Rows::of(&access) }))
    }

    /// Waits for the tasks submitted so far that use this data, and returns the values as they were
    /// registered, with any gaps between the rows. Fails if a task that wrote them failed, or if
    /// this is a piece.
    ///
    /// The `Vec` of [`Runtime::vector_from`](crate::Runtime::vector_from) or `matrix_from` comes
    /// back itself if this is the last handle, so drop its clones and pieces first. Otherwise it is
    /// copied.
    pub fn into_vec(self) -> Result<Vec<T>, Error> {
        if self.rect != self.storage.whole {
            let message = "a piece has no `Vec` of its own; use `gather`, or the whole's handle";
            return Err(Error::Misuse(message.into()));
        }
        let _turn = Turn::take(&self.runtime, &self.access(Mode::ReadWrite))?;
        self.bring_values_home()?;
        let storage = match Arc::try_unwrap(self.storage) {
            Ok(mut storage) => match storage.take_vec() {
                Some(values) => return Ok(values),
                None => Arc::new(storage),
            },
            Err(shared) => shared,
        };
        // SAFETY: the elements are `T`, and no task uses any during the host's turn to write them.
        Ok(unsafe { storage.to_vec() })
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
        let access = self.access(Mode::Write);
        let _turn = Turn::take(&self.runtime, &access)?;
        fold_partials(slice::from_ref(&access));
        take_on_host(slice::from_ref(&access))?;
        // SAFETY: the elements are `T`, and no task uses them during the host's turn to write.
        let mut rows = unsafe { RowsMut::<T>::of(&access) };
        // `chunks` refuses a length of 0, which data with no columns would give it.
        for (row, new_row) in rows.iter_mut().zip(values.chunks(self.rect.columns.len().max(1))) {
            row.copy_from_slice(new_row);
        }
        note_outputs(slice::from_ref(&access), None);
        Ok(())
    }

    /// Pins all of the handle's memory on the host, which makes CUDA's copies several times faster,
    /// and tells whether it is pinned. It is not without a CUDA card, or beyond half of the host's
    /// memory.
    ///
    /// The runtime does so by itself once it has copied more than all of a handle of 1 MiB or more.
    pub fn pin(&self) -> bool {
        let nodes = self.runtime.device_workers.iter().flat_map(|worker| &worker.nodes);
        let mut devices =
            nodes.filter_map(|node| node.open().ok()).filter(|device| device.can_pin());
        devices.next().is_some_and(|device| self.storage.pin(device))
    }

    pub(super) fn belongs_to(&self, runtime: &Arc<Shared>) -> bool {
        Arc::ptr_eq(&self.runtime, runtime)
    }

    pub(super) fn access(&self, mode: Mode) -> Access {
        Access { storage: self.storage.clone(), rect: self.rect.clone(), mode }
    }

    /// It must be the host's turn.
    fn bring_values_home(&self) -> Result<(), Error> {
        let accesses = [self.access(Mode::Read)];
        fold_partials(&accesses);
        check_inputs(&accesses).map_err(|failure| failure.receive())?;
        take_on_host(&accesses).map(drop)
    }

    fn piece(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { rect: Rect { rows, columns }, ..self.clone() }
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
