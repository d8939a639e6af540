//! A piece of a matrix in the host's memory, lent row by row.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::ptr::slice_from_raw_parts_mut;

use super::access::Access;
use crate::error::Error;

/// A matrix to read, as in `rows[y][x]`.
pub struct Rows<'a, T>(RawRows<T>, PhantomData<&'a [T]>);

/// A matrix to write, as in `rows[y][x] = value`.
pub struct RowsMut<'a, T>(RawRows<T>, PhantomData<&'a mut [T]>);

/// Where the rows of a piece are. Other tasks' elements may lie between them, so no slice may span
/// a gap between two.
struct RawRows<T> {
    first: *mut T,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl<T> RawRows<T> {
    fn of(access: &Access) -> Self {
        Self {
            first: access.storage.host_pointer(&access.rect).cast(),
            rows: access.rect.rows.len(),
            columns: access.rect.columns.len(),
            stride: access.storage.stride,
        }
    }

    fn row(&self, index: usize) -> *mut [T] {
        assert!(index < self.rows, "there is no row {index} among {}", self.rows);
        slice_from_raw_parts_mut(self.first.wrapping_add(index * self.stride), self.columns)
    }

    /// Returns all the rows as one slice, if there are no gaps between them.
    fn joined(&self) -> Result<*mut [T], Error> {
        if self.rows > 1 && self.columns != self.stride {
            let message = "this matrix has gaps between its rows; take it by rows";
            return Err(Error::Misuse(message.into()));
        }
        Ok(slice_from_raw_parts_mut(self.first, self.rows * self.columns))
    }
}

impl<'a, T> Rows<'a, T> {
    /// # Safety
    /// The elements must be `T`, and nobody may write them during `'a`.
    pub(crate) unsafe fn of(access: &'a Access) -> Self {
        Self(RawRows::of(access), PhantomData)
    }

    /// Returns the numbers of rows and of columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        (self.0.rows, self.0.columns)
    }

    /// Returns the number of elements from one row to the next, as BLAS wants it.
    pub fn leading_dimension(&self) -> usize {
        self.0.stride
    }

    /// Returns the address of the first element. What lies between the rows belongs to others.
    pub fn as_ptr(&self) -> *const T {
        self.0.first
    }

    /// Yields the rows, from the top.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        (0..self.0.rows).map(|index| &self[index])
    }

    pub(super) fn into_slice(self) -> Result<&'a [T], Error> {
        let elements = self.0.joined()?;
        // SAFETY: the slice holds only this piece's elements, which nobody writes during `'a`.
        Ok(unsafe { &*elements })
    }
}

impl<'a, T> RowsMut<'a, T> {
    /// # Safety
    /// The elements must be `T`, and nobody else may use them during `'a`.
    pub(crate) unsafe fn of(access: &'a Access) -> Self {
        Self(RawRows::of(access), PhantomData)
    }

    /// Returns the numbers of rows and of columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        (self.0.rows, self.0.columns)
    }

    /// Returns the number of elements from one row to the next, as BLAS wants it.
    pub fn leading_dimension(&self) -> usize {
        self.0.stride
    }

    /// Returns the address of the first element. What lies between the rows belongs to others.
    pub fn as_ptr(&self) -> *const T {
        self.0.first
    }

    /// Does what [`Self::as_ptr`] does, for writing.
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.0.first
    }

    /// Yields the rows, from the top.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [T]> {
        // SAFETY: nobody else uses this piece's elements. Its rows do not overlap, and each is
        // yielded once.
        (0..self.0.rows).map(|index| unsafe { &mut *self.0.row(index) })
    }

    pub(super) fn into_slice(self) -> Result<&'a mut [T], Error> {
        let elements = self.0.joined()?;
        // SAFETY: the slice holds only this piece's elements, which nobody else uses during `'a`.
        Ok(unsafe { &mut *elements })
    }
}

impl<T> Index<usize> for Rows<'_, T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        // SAFETY: the row is part of this piece, which nobody writes while `self` lives.
        unsafe { &*self.0.row(row) }
    }
}

impl<T> Index<usize> for RowsMut<'_, T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        // SAFETY: the row is part of this piece, which can be written only through `&mut self`.
        unsafe { &*self.0.row(row) }
    }
}

impl<T> IndexMut<usize> for RowsMut<'_, T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: the row is part of this piece, which can be reached only through `self`.
        unsafe { &mut *self.0.row(row) }
    }
}
