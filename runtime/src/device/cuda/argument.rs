//! The things that a codelet can pass to a CUDA kernel or library.

use std::marker::PhantomData;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::device::buffer_of;
use crate::device::Placed;

/// A task's data on a CUDA card.
#[derive(Clone, Copy)]
pub struct CudaPiece<'a>(pub(super) Placed<'a>);

/// One argument of a CUDA kernel.
pub struct CudaArgument<'a> {
    pub(super) bytes: SmallVec<[u8; 16]>,
    task: PhantomData<&'a ()>,
}

impl CudaPiece<'_> {
    /// Returns the numbers of rows and of columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        self.0.shape
    }

    /// Returns the number of elements from one row to the next. It may differ from the matrix's,
    /// and from task to task.
    pub fn leading_dimension(&self) -> usize {
        self.0.leading_dimension
    }

    /// Returns the first element's address on the card. Only the piece's elements may be touched,
    /// by commands in [`CudaTask::stream`](crate::CudaTask::stream).
    pub fn pointer<T>(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.address() as usize)
    }

    fn address(&self) -> u64 {
        let offset = self.0.region.offset;
        buffer_of(self.0.buffer).start_of(offset) + offset as u64
    }
}

impl CudaArgument<'_> {
    /// Passes a scalar or a struct by value.
    pub fn value<V: Pod>(value: V) -> Self {
        Self { bytes: SmallVec::from_slice(bytemuck::bytes_of(&value)), task: PhantomData }
    }
}

/// A piece fills one parameter, a pointer to its first element.
impl<'a> From<CudaPiece<'a>> for CudaArgument<'a> {
    fn from(piece: CudaPiece<'a>) -> Self {
        Self::value(piece.address())
    }
}
