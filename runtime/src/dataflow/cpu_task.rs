//! A task as its CPU implementation sees it.

use std::any::{TypeId, type_name};
use std::cell::RefCell;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::access::Access;
use super::inputs::Inputs;
use super::rows::{Rows, RowsMut};
use crate::device::value_as;
use crate::error::Error;

/// Hands a codelet its task's data, which is numbered from 0 in the order it was added.
pub struct CpuTask<'a> {
    inputs: &'a Inputs,
    /// The accesses that have been lent for writing, with a bit for each.
    lent: RefCell<SmallVec<[u64; 2]>>,
}

impl<'a> CpuTask<'a> {
    /// It must be the task's turn in the graph, and its data must be on the host.
    pub(crate) fn new(inputs: &'a Inputs) -> Self {
        Self { inputs, lent: RefCell::default() }
    }

    /// Returns the value given to [`TaskBuilder::value`](crate::TaskBuilder::value).
    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        value_as(self.inputs.value.as_deref())
    }

    /// Lends a variable or vector that the task only reads.
    pub fn read<T: Pod>(&self, index: usize) -> Result<&[T], Error> {
        self.read_rows(index)?.into_slice()
    }

    /// Lends a variable, vector or scratch space that the task writes. Each is lent only once.
    pub fn write<T: Pod>(&self, index: usize) -> Result<&mut [T], Error> {
        self.write_rows(index)?.into_slice()
    }

    /// Lends a matrix that the task only reads.
    pub fn read_rows<T: Pod>(&self, index: usize) -> Result<Rows<'_, T>, Error> {
        let access = self.access_to::<T>(index)?;
        if access.writes() {
            return Err(misuse(index, "is written by this task, so take it with `write`"));
        }
        // SAFETY: the elements are `T`. It is this task's turn to read them, so no other task
        // writes them, and submission refused any access of its own that would.
        Ok(unsafe { Rows::of(access) })
    }

    /// Lends a matrix that the task writes. Each is lent only once.
    pub fn write_rows<T: Pod>(&self, index: usize) -> Result<RowsMut<'_, T>, Error> {
        let access = self.access_to::<T>(index)?;
        if !access.writes() {
            return Err(misuse(index, "was submitted for reading only"));
        }
        let (mut lent, word, bit) = (self.lent.borrow_mut(), index / 64, 1 << (index % 64));
        if lent.len() <= word {
            lent.resize(word + 1, 0);
        }
        if lent[word] & bit != 0 {
            return Err(misuse(index, "was already taken for writing"));
        }
        lent[word] |= bit;
        // SAFETY: the elements are `T`. It is this task's turn to write them, they overlap none of
        // its other accesses, and they have not been lent before.
        Ok(unsafe { RowsMut::of(access) })
    }

    /// Returns the access at `index`, if its elements are `T`.
    fn access_to<T: Pod>(&self, index: usize) -> Result<&Access, Error> {
        let access = self.inputs.access(index)?;
        if access.storage.element_type != TypeId::of::<T>() {
            return Err(misuse(index, &format!("does not hold {}", type_name::<T>())));
        }
        Ok(access)
    }
}

fn misuse(index: usize, problem: &str) -> Error {
    Error::Misuse(format!("data {index} {problem}"))
}
