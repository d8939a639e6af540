//! Handles to data, and their pieces.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use crate::cpu::RowsMut;
use crate::graph::Node;
use crate::grid::Rect;
use crate::runtime::Shared;
use crate::storage::{Access, Mode, Storage};
use crate::{Error, Rows, coherence, worker};

/// A handle to a variable, a vector or a matrix that the runtime keeps, or to a piece of one.
///
/// Cloning a handle or splitting it copies no data. The whole and its pieces can be used at any
/// time: tasks are ordered by the elements they touch. The memory is freed when the last handle
/// and the last task are gone.
#[derive(Clone)]
pub struct Data<T> {
    pub(crate) runtime: Arc<Shared>,
    storage: Arc<Storage>,
    rect: Rect,
    element: PhantomData<T>,
}

impl<T: Pod> Data<T> {
    pub(crate) fn new(
        runtime: &Arc<Shared>,
        values: &[T],
        rows: usize,
        columns: usize,
        stride: usize,
    ) -> Self {
        let storage = Arc::new(Storage::new(values, rows, columns, stride));
        Self {
            runtime: runtime.clone(),
            storage,
            rect: Rect { rows: 0..rows, columns: 0..columns },
            element: PhantomData,
        }
    }

    pub(crate) fn access(&self, mode: Mode) -> Access {
        Access { storage: self.storage.clone(), rect: self.rect.clone(), mode }
    }

    /// Rows and columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        (self.rect.rows.len(), self.rect.columns.len())
    }

    /// A piece of this data: the given rows and columns of it.
    pub fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Result<Self, Error> {
        let within = |part: &Range<usize>, own: &Range<usize>| {
            (part.start <= part.end && part.end <= own.len())
                .then(|| own.start + part.start..own.start + part.end)
        };
        match (within(&rows, &self.rect.rows), within(&columns, &self.rect.columns)) {
            (Some(rows), Some(columns)) => {
                Ok(Self { rect: Rect { rows, columns }, ..self.clone() })
            }
            _ => Err(Error::Misuse(format!(
                "rows {rows:?} and columns {columns:?} are not within data of shape {:?}",
                self.shape()
            ))),
        }
    }

    /// `count` pieces that differ in size by one at most: runs of a vector, or bands of a matrix's
    /// columns. A count of 0 gives no piece.
    pub fn split(&self, count: usize) -> Vec<Self> {
        shares(&self.rect.columns, count)
            .map(|columns| Self { rect: Rect { columns, ..self.rect.clone() }, ..self.clone() })
            .collect()
    }

    /// As [`Self::split`], into bands of a matrix's rows.
    pub fn split_rows(&self, count: usize) -> Vec<Self> {
        shares(&self.rect.rows, count)
            .map(|rows| Self { rect: Rect { rows, ..self.rect.clone() }, ..self.clone() })
            .collect()
    }

    /// Waits for the tasks submitted so far that write this data or any piece of it, and collects
    /// its values, row after row. Fails if one of those tasks failed.
    pub fn gather(&self) -> Result<Vec<T>, Error> {
        self.on_host(Mode::Read, |access| {
            // SAFETY: it is the host's turn to read, and the elements are `T`.
            unsafe { Rows::<T>::of(access) }.iter().collect::<Vec<_>>().concat()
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
        self.on_host(Mode::Write, |access| {
            // SAFETY: it is the host's turn to write, and the elements are `T`.
            let mut rows = unsafe { RowsMut::<T>::of(access) };
            rows.iter_mut()
                .zip(values.chunks(self.shape().1.max(1)))
                .for_each(|(row, values)| row.copy_from_slice(values));
        })
    }

    /// Runs `work` between the tasks submitted before and those submitted after. No code of the
    /// caller's runs meanwhile, so the turn cannot be leaked or abandoned.
    fn on_host<R>(&self, mode: Mode, work: impl FnOnce(&Access) -> R) -> Result<R, Error> {
        worker::refuse_to_wait_in_a_task()?;
        let (node, accesses) = (Node::new(), [self.access(mode)]);
        node.link(&accesses, &self.runtime.order);
        let result = node
            .wait_for_turn()
            .and_then(|()| coherence::take_on_host(&accesses))
            .map(|_| work(&accesses[0]));
        let mut released = Vec::new();
        node.finish(result.as_ref().map(|_| None).map_err(Clone::clone), &mut released);
        released.into_iter().for_each(|ready| self.runtime.scheduler.push(ready));
        result
    }
}

fn shares(all: &Range<usize>, count: usize) -> impl Iterator<Item = Range<usize>> {
    let start =
        move |index: usize| all.start + index * (all.len() / count) + index.min(all.len() % count);
    (0..count).map(move |index| start(index)..start(index + 1))
}

impl<T: Pod> std::fmt::Debug for Data<T> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Data").field("shape", &self.shape()).finish_non_exhaustive()
    }
}
