//! The things that a codelet can pass to a kernel.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use starpu_machine::api::opencl::Buffer;

use super::device::buffer_of;
use super::image::Sampler;
use crate::device::Placed;

/// One argument of a kernel, or the two that make a [`Piece`].
pub struct Argument<'a>(pub(super) ArgumentKind<'a>);

pub(super) enum ArgumentKind<'a> {
    Value(Vec<u8>),
    LocalMemory { bytes: usize },
    Piece(Piece<'a>),
    Image(Arc<Buffer>),
    Sampler(Sampler),
}

/// A task's data on the device. It is a buffer and an offset into it, which are only ever passed to
/// a kernel together, because the buffer may hold other tasks' data too.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub(super) placed: Placed<'a>,
    /// Whether the codelet has asked any piece for its leading dimension.
    pub(super) knows_layout: &'a AtomicBool,
}

/// An image on the device, which lasts as long as its task.
pub struct Image<'a> {
    pub(super) image: Arc<Buffer>,
    pub(super) task: PhantomData<&'a ()>,
}

impl Argument<'_> {
    /// Passes a scalar, a vector or a struct by value.
    pub fn value<V: Pod>(value: V) -> Self {
        Self(ArgumentKind::Value(bytemuck::bytes_of(&value).to_vec()))
    }

    /// Passes `__local` memory for `count` elements.
    pub fn local<T: Pod>(count: usize) -> Self {
        Self(ArgumentKind::LocalMemory { bytes: count.saturating_mul(size_of::<T>()) })
    }

    /// Returns how many of the kernel's parameters this fills.
    pub(super) fn parameter_count(&self) -> usize {
        if matches!(self.0, ArgumentKind::Piece(_)) { 2 } else { 1 }
    }
}

/// A piece fills two parameters, `__global T *buffer, ulong offset`. The offset is in elements.
impl<'a> From<Piece<'a>> for Argument<'a> {
    fn from(piece: Piece<'a>) -> Self {
        Self(ArgumentKind::Piece(piece))
    }
}

impl<'a> From<&Image<'a>> for Argument<'a> {
    fn from(image: &Image<'a>) -> Self {
        Self(ArgumentKind::Image(image.image.clone()))
    }
}

impl From<Sampler> for Argument<'_> {
    fn from(sampler: Sampler) -> Self {
        Self(ArgumentKind::Sampler(sampler))
    }
}

impl<'a> Piece<'a> {
    /// Returns the numbers of rows and of columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        self.placed.shape
    }

    /// Returns the number of elements from one row to the next. It is the matrix's own, unless the
    /// piece had to be packed to fit the device, or is a reduction's.
    pub fn leading_dimension(&self) -> usize {
        self.knows_layout.store(true, Ordering::Relaxed);
        self.placed.leading_dimension
    }

    /// Returns the buffer that holds the piece, for a library such as CLBlast. Only the piece's
    /// elements may be touched, by commands in [`DeviceTask::queue`](crate::DeviceTask::queue).
    pub fn buffer(&self) -> &'a opencl3::memory::Buffer<u8> {
        buffer_of(self.placed.buffer).as_opencl3()
    }

    /// Returns the number of elements in [`Self::buffer`] before the piece's first.
    pub fn offset(&self) -> usize {
        self.placed.region.offset / self.placed.element_bytes.max(1)
    }
}
