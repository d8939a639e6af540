//! A task as its OpenCL implementation sees it.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use crate::coherence::{Lease, Replica};
use crate::storage::Access;
use crate::task::Job;
use crate::{Error, OpenDevice, Program};
use starpu_machine::api::opencl::{
    Buffer, Event, ImageAccess, ImageFormat, ImageShape, Kernel, Region, Sampler, WorkSize,
};

/// Hands out a task's data on the device, and launches kernels on it, in order.
pub struct DeviceTask<'a> {
    job: &'a Job,
    lease: &'a Lease,
    device: &'a OpenDevice,
    /// What enqueued commands use, until the queue is finished.
    kept: RefCell<Vec<(Kernel, Option<Event>)>>,
    buffers: RefCell<Vec<Arc<Buffer>>>,
    building: Cell<Duration>,
}

/// Data on the device: a buffer and an offset into it, which only come together.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    replica: &'a Replica,
    access: &'a Access,
}

/// An image on the device, which lasts as long as its task.
pub struct Image<'a> {
    image: Arc<Buffer>,
    task: PhantomData<&'a ()>,
}

/// One argument of a kernel, or the two that make a [`Piece`].
pub struct Argument<'a>(Kind<'a>);

enum Kind<'a> {
    Bytes(Vec<u8>),
    Piece(Piece<'a>),
    Memory(Arc<Buffer>),
    /// Local memory of this size, or a null buffer.
    Unset(usize),
    Sampler(Sampler),
}

impl Argument<'_> {
    /// A scalar, vector or struct, by value.
    pub fn value<V: Pod>(value: V) -> Self {
        Self(Kind::Bytes(bytemuck::bytes_of(&value).to_vec()))
    }

    /// `__local` memory for `count` elements.
    pub fn local<T: Pod>(count: usize) -> Self {
        Self(Kind::Unset(count.saturating_mul(size_of::<T>())))
    }
}

/// Fills two parameters: `__global T *buffer, ulong offset`, the offset being in elements.
impl<'a> From<Piece<'a>> for Argument<'a> {
    fn from(piece: Piece<'a>) -> Self {
        Self(Kind::Piece(piece))
    }
}

impl<'a> From<&Image<'a>> for Argument<'a> {
    fn from(image: &Image<'a>) -> Self {
        Self(Kind::Memory(image.image.clone()))
    }
}

impl From<Sampler> for Argument<'_> {
    fn from(sampler: Sampler) -> Self {
        Self(Kind::Sampler(sampler))
    }
}

impl<'a> Piece<'a> {
    /// Rows and columns. A vector has one row.
    pub fn shape(&self) -> (usize, usize) {
        (self.access.rect.rows.len(), self.access.rect.columns.len())
    }

    /// Elements from one row to the next.
    pub fn leading_dimension(&self) -> usize {
        self.access.storage.stride
    }

    fn region(&self) -> Region {
        let region = self.access.region();
        Region { offset: region.offset - self.replica.window.start, ..region }
    }
}

impl<'a> DeviceTask<'a> {
    pub(crate) fn new(job: &'a Job, lease: &'a Lease, device: &'a OpenDevice) -> Self {
        Self {
            job,
            lease,
            device,
            kept: RefCell::default(),
            buffers: RefCell::default(),
            building: Cell::default(),
        }
    }

    /// Waits for the device, and returns the time that went into building programs.
    pub(crate) fn finish(self) -> Result<Duration, Error> {
        self.device.compute.finish()?;
        self.kept
            .borrow()
            .iter()
            .filter_map(|(_, event)| event.as_ref())
            .try_for_each(|event| event.is_complete().map(drop))?;
        self.lease.publish(&self.job.accesses).map(|()| self.building.get())
    }

    /// The value given to [`crate::TaskBuilder::value`].
    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        self.job.value()
    }

    /// The task's data, by its place among the task's accesses.
    pub fn piece(&self, index: usize) -> Result<Piece<'_>, Error> {
        self.job.access(index).map(|access| Piece { replica: &self.lease.replicas[index], access })
    }

    /// Enqueues a kernel. A wrong number of arguments is an error, so a kernel that has no
    /// parameter for a piece's offset does not run.
    ///
    /// # Safety
    /// Nothing can check a kernel, and on a CPU device it runs in this process's memory. The
    /// arguments must be of the kinds that it declares. It must touch only the elements of its
    /// pieces, and write only those that the task was submitted to write.
    pub unsafe fn launch(
        &self,
        program: &Program,
        kernel: &str,
        size: WorkSize,
        arguments: &[Argument],
    ) -> Result<(), Error> {
        let name = kernel;
        let start = Instant::now();
        let built = self.device.build(program)?;
        self.building.update(|spent| spent + start.elapsed());
        let mut kernel = built.kernel(name)?;
        let given: usize = arguments
            .iter()
            .map(|argument| if matches!(argument.0, Kind::Piece(_)) { 2 } else { 1 })
            .sum();
        let wanted = kernel.parameter_count()?;
        if given != wanted {
            return Err(Error::Misuse(format!(
                "kernel {name} has {wanted} parameters and was given {given}; a piece fills two, its buffer and a ulong offset"
            )));
        }
        let mut indexes = 0..;
        let mut next = || indexes.next().unwrap_or_default();
        for Argument(kind) in arguments {
            // SAFETY: the caller's promise that each argument is of its parameter's kind.
            unsafe {
                match kind {
                    Kind::Bytes(bytes) => kernel.set_value(next(), bytes),
                    Kind::Unset(bytes) => kernel.set_size_only(next(), *bytes),
                    Kind::Sampler(sampler) => {
                        kernel.set_sampler(next(), &self.device.context, *sampler)
                    }
                    Kind::Memory(buffer) => kernel
                        .set_buffer(next(), buffer)
                        .map(|()| self.buffers.borrow_mut().push(buffer.clone())),
                    Kind::Piece(piece) => {
                        let offset = (piece.region().offset
                            / piece.access.storage.element_bytes.max(1))
                            as u64;
                        kernel
                            .set_buffer(next(), &piece.replica.buffer)
                            .and(kernel.set_value(next(), &offset.to_ne_bytes()))
                    }
                }
            }?;
        }
        // OpenCL 1.2 calls an empty launch an error, but an empty piece is none.
        // SAFETY: the caller's promise. The arguments are kept until the queue is finished.
        let event = (!size.global.contains(&0))
            .then(|| unsafe { self.device.compute.launch(&kernel, &size) })
            .transpose()?;
        self.kept.borrow_mut().push((kernel, event));
        Ok(())
    }

    /// Copies a matrix into a new 2D image, on the device. Each row must be a whole number of pixels.
    pub fn image(&self, matrix: Piece, format: ImageFormat) -> Result<Image<'_>, Error> {
        let region = matrix.region();
        if !region.width.is_multiple_of(format.pixel_bytes()) {
            return Err(Error::Misuse(format!(
                "a row of {} bytes is not made of {}-byte pixels",
                region.width,
                format.pixel_bytes()
            )));
        }
        let shape = ImageShape::Plane(region.width / format.pixel_bytes(), region.rows);
        // A device may have the format for reading only.
        self.shaped_image(matrix, shape, format, ImageAccess::ReadWrite)
            .or_else(|_| self.shaped_image(matrix, shape, format, ImageAccess::ReadOnly))
    }

    /// `shape` must hold as many bytes as `pixels`.
    fn shaped_image(
        &self,
        pixels: Piece,
        shape: ImageShape,
        format: ImageFormat,
        access: ImageAccess,
    ) -> Result<Image<'_>, Error> {
        let (context, region) = (&self.device.context, pixels.region().joined());
        let image = Arc::new(context.image(shape, format, access, None)?);
        self.buffers.borrow_mut().push(image.clone());
        let extent = if region.rows == 1 { shape.extent() } else { [shape.extent()[0], 1, 1] };
        for row in 0..region.rows {
            self.device.compute.buffer_to_image(
                &pixels.replica.buffer,
                region.offset + row * region.pitch,
                &image,
                row,
                extent,
            )?;
        }
        Ok(Image { image, task: PhantomData })
    }
}
