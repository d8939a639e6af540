//! A task as its CPU implementation sees it.

use std::any::{TypeId, type_name};
use std::cell::Cell;
use std::marker::PhantomData;

use bytemuck::Pod;

use crate::Error;
use crate::storage::Access;
use crate::task::Job;

/// Hands out a task's data, by its place among the task's accesses.
pub struct CpuTask<'a> {
    job: &'a Job,
    /// The accesses already lent for writing, a bit each.
    lent: Cell<u64>,
}

impl<'a> CpuTask<'a> {
    /// The task's data must be on the host.
    pub(crate) fn new(job: &'a Job) -> Self {
        Self { job, lent: Cell::new(0) }
    }

    /// The value given to [`crate::TaskBuilder::value`].
    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        self.job.value()
    }

    /// A variable or vector that the task only reads.
    pub fn read<T: Pod>(&self, index: usize) -> Result<&[T], Error> {
        let rows = self.read_rows(index)?;
        // SAFETY: as for each row; there is no gap between them.
        rows.0.joined().map(|all| unsafe { &*all })
    }

    /// A variable, vector or scratch space that the task writes. Each is handed out once.
    #[expect(clippy::mut_from_ref, reason = "`lent` hands each access out once")]
    pub fn write<T: Pod>(&self, index: usize) -> Result<&mut [T], Error> {
        let rows = self.write_rows(index)?;
        // SAFETY: as for each row; there is no gap between them.
        rows.0.joined().map(|all| unsafe { &mut *all })
    }

    /// A matrix that the task only reads.
    pub fn read_rows<T: Pod>(&self, index: usize) -> Result<Rows<'_, T>, Error> {
        // SAFETY: the task is running, and only reads this access, whose elements are `T`.
        self.checked::<T>(index, false).map(|access| unsafe { Rows::of(access) })
    }

    /// A matrix that the task writes. Each is handed out once.
    pub fn write_rows<T: Pod>(&self, index: usize) -> Result<RowsMut<'_, T>, Error> {
        let access = self.checked::<T>(index, true)?;
        if self.lent.replace(self.lent.get() | 1 << index) & 1 << index != 0 {
            return Err(Error::Misuse(format!("data {index} was already taken for writing")));
        }
        // SAFETY: the task is running and writes this access, whose elements are `T`. It overlaps
        // none of the task's others, and is lent once.
        Ok(unsafe { RowsMut::of(access) })
    }

    fn checked<T: Pod>(&self, index: usize, writing: bool) -> Result<&Access, Error> {
        let access = self.job.access(index)?;
        let problem = match (access.writes(), writing) {
            _ if access.storage.element != TypeId::of::<T>() => {
                format!("does not hold {}", type_name::<T>())
            }
            (true, false) => "is written by this task, so take it with `write`".into(),
            (false, true) => "was submitted for reading only".into(),
            _ => return Ok(access),
        };
        Err(Error::Misuse(format!("data {index} {problem}")))
    }
}

/// Rows that may have other tasks' elements between them, so that no slice may span two.
struct Strided<T> {
    first: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<T> Strided<T> {
    fn of(access: &Access) -> Self {
        let first = access.storage.host(access.region().offset).cast();
        Self {
            first,
            rows: access.rect.rows.len(),
            columns: access.rect.columns.len(),
            stride: access.storage.stride,
        }
    }

    fn row(&self, index: usize) -> *mut [T] {
        assert!(index < self.rows, "there is no row {index} among {}", self.rows);
        std::ptr::slice_from_raw_parts_mut(
            self.first.wrapping_add(index * self.stride),
            self.columns,
        )
    }

    fn joined(&self) -> Result<*mut [T], Error> {
        if self.rows > 1 && self.columns != self.stride {
            return Err(Error::Misuse(
                "this matrix has gaps between its rows; take it by rows".into(),
            ));
        }
        Ok(std::ptr::slice_from_raw_parts_mut(self.first, self.rows * self.columns))
    }
}

/// A matrix to read: `rows[y][x]`.
pub struct Rows<'a, T>(Strided<T>, PhantomData<&'a [T]>);

/// A matrix to write: `rows[y][x] = value`.
pub struct RowsMut<'a, T>(Strided<T>, PhantomData<&'a mut [T]>);

impl<'a, T> Rows<'a, T> {
    /// # Safety
    /// The elements are `T`, and nobody writes them during `'a`.
    pub(crate) unsafe fn of(access: &'a Access) -> Self {
        Self(Strided::of(access), PhantomData)
    }

    /// The rows, from the top.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.0.rows).map(|index| &self[index])
    }
}

impl<'a, T> RowsMut<'a, T> {
    /// # Safety
    /// The elements are `T`, and nobody else uses them during `'a`.
    pub(crate) unsafe fn of(access: &'a Access) -> Self {
        Self(Strided::of(access), PhantomData)
    }

    /// The rows, from the top.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        // SAFETY: the promise made to `of`; rows do not overlap, and each is given once.
        (0..self.0.rows).map(|index| unsafe { &mut *self.0.row(index) })
    }
}

impl<T> std::ops::Index<usize> for Rows<'_, T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        // SAFETY: the promise made to `of`.
        unsafe { &*self.0.row(row) }
    }
}

impl<T> std::ops::Index<usize> for RowsMut<'_, T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        // SAFETY: the promise made to `of`.
        unsafe { &*self.0.row(row) }
    }
}

impl<T> std::ops::IndexMut<usize> for RowsMut<'_, T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: the promise made to `of`.
        unsafe { &mut *self.0.row(row) }
    }
}
