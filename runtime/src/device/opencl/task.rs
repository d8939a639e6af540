//! A task as its OpenCL implementation sees it.

use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use starpu_machine::api::opencl::{self, Buffer, ClError, Event, ImageAccess, ImageShape, Kernel};

use super::argument::{Argument, ArgumentKind, Image, Piece};
use super::device::{OpenClDevice, buffer_of};
use super::image::ImageFormat;
use super::program::Program;
use super::work_size::WorkSize;
use crate::device::{Call, Ending, Run, value_as};
use crate::error::Error;

/// Hands a codelet its task's data on the device, and launches kernels on it, in order.
pub struct DeviceTask<'a> {
    call: &'a dyn Call,
    device: &'a OpenClDevice,
    knows_layout: AtomicBool,
    // Enqueued commands use the kernels and the images, so these live until the queue is finished.
    launches: RefCell<Vec<Launch>>,
    images: RefCell<Vec<Arc<Buffer>>>,
    build_time: Cell<Duration>,
}

struct Launch {
    name: String,
    _kernel: Kernel,
    event: Event,
}

impl<'a> DeviceTask<'a> {
    pub(super) fn new(call: &'a dyn Call, device: &'a OpenClDevice) -> Self {
        Self {
            call,
            device,
            knows_layout: AtomicBool::new(false),
            launches: RefCell::default(),
            images: RefCell::default(),
            build_time: Cell::default(),
        }
    }

    /// Returns the value given to [`TaskBuilder::value`](crate::TaskBuilder::value).
    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        value_as(self.call.value())
    }

    /// Returns some of the task's data, which is numbered from 0 in the order it was added.
    pub fn piece(&self, index: usize) -> Result<Piece<'_>, Error> {
        Ok(Piece { placed: self.call.piece(index)?, knows_layout: &self.knows_layout })
    }

    /// Returns the device's context, for a library such as CLBlast.
    pub fn context(&self) -> &opencl3::context::Context {
        self.device.context.as_opencl3()
    }

    /// Returns the queue that the task's kernels go through, in order. The task ends when all that
    /// is in it has, so a codelet need not wait. Commands in other queues must end before it
    /// returns.
    pub fn queue(&self) -> &opencl3::command_queue::CommandQueue {
        self.device.compute_queue.as_opencl3()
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
        let failed = |error: ClError| Error::driver(error).in_kernels([name]);
        let mut kernel = self.build(program)?.kernel(name).map_err(failed)?;
        self.check_layout_is_known(name, arguments)?;
        check_argument_count(&kernel, name, arguments)?;
        let mut index = 0;
        for argument in arguments {
            // SAFETY: the caller promises that each argument is of its parameter's kind.
            unsafe { self.set_argument(&mut kernel, index, argument) }.map_err(failed)?;
            index += argument.parameter_count();
        }
        // OpenCL 1.2 calls an empty launch an error, but a task on an empty piece is no mistake.
        if size.is_empty() {
            return Ok(());
        }
        // SAFETY: the caller answers for what the kernel touches, and its arguments are kept until
        // the queue is finished.
        let event = unsafe { self.device.compute_queue.launch(&kernel, &size.0) };
        let event = event.map_err(failed)?;
        self.launches.borrow_mut().push(Launch { name: name.into(), _kernel: kernel, event });
        Ok(())
    }

    /// Copies a matrix into a new 2D image on the device. Each row must be a whole number of
    /// pixels.
    pub fn image(&self, matrix: Piece, format: ImageFormat) -> Result<Image<'_>, Error> {
        let region = matrix.placed.region;
        let pixel_bytes = format.0.pixel_bytes();
        if !region.width.is_multiple_of(pixel_bytes) {
            return Err(Error::Misuse(format!(
                "a row of {} bytes is not made of {pixel_bytes}-byte pixels",
                region.width
            )));
        }
        let shape = ImageShape::Plane(region.width / pixel_bytes, region.rows);
        // A device may have the format for reading only.
        self.copy_to_new_image(matrix, shape, format.0, ImageAccess::ReadWrite)
            .or_else(|_| self.copy_to_new_image(matrix, shape, format.0, ImageAccess::ReadOnly))
            .map_err(Error::driver)
    }

    /// Waits for the device, once the codelet has returned `called`.
    pub(super) fn finish(self, called: Result<(), Error>) -> Run {
        let launches = self.launches.take();
        let (ended, ending) = match self.device.compute_queue.finish() {
            Ok(()) => (self.check_results(&launches), Ending::Ended),
            Err(error) => {
                let names = launches.iter().map(|launch| launch.name.as_str());
                let error = Error::driver(error).in_kernels(names);
                mem::forget((launches, self.images));
                (Err(error), Ending::Lost)
            }
        };
        Run { result: called.and(ended), build_time: self.build_time.get(), ending }
    }

    fn check_results(&self, launches: &[Launch]) -> Result<(), Error> {
        for Launch { name, event, .. } in launches {
            // A kernel that failed on the device may say so only through its event.
            event.is_complete().map_err(|error| Error::driver(error).in_kernels([&**name]))?;
        }
        if self.device.zero_copy { self.publish_writes() } else { Ok(()) }
    }

    /// Makes what the kernels wrote visible on the host, whose memory the driver may have cached.
    fn publish_writes(&self) -> Result<(), Error> {
        for index in 0..self.call.piece_count() {
            let piece = self.call.piece(index)?;
            let (buffer, region) = (buffer_of(piece.buffer), piece.region.joined());
            // This goes row by row, since the gaps between the rows belong to other tasks.
            for row in (0..region.rows).take_while(|_| piece.is_written && region.width > 0) {
                let queue = &self.device.compute_queue;
                queue
                    .sync_to_host(buffer, region.row(row).offset, region.width)
                    .map_err(Error::driver)?;
            }
        }
        Ok(())
    }

    /// A kernel that took a packed piece for one with its matrix's leading dimension would stray.
    fn check_layout_is_known(&self, name: &str, arguments: &[Argument]) -> Result<(), Error> {
        let is_packed = |argument: &Argument| matches!(argument.0, ArgumentKind::Piece(piece) if piece.placed.is_packed);
        if arguments.iter().any(is_packed) && !self.knows_layout.load(Ordering::Relaxed) {
            return Err(Error::Misuse(format!(
                "a piece of kernel {name} is packed, to fit the device or as a partial result; give \
                 the kernel its `leading_dimension()`"
            )));
        }
        Ok(())
    }

    fn build(&self, program: &Program) -> Result<Arc<opencl::Program>, Error> {
        let start = Instant::now();
        let built = self.device.build(program)?;
        self.build_time.update(|spent| spent + start.elapsed());
        Ok(built)
    }

    /// # Safety
    /// The kernel's parameters from `index` on must be of the argument's kind.
    unsafe fn set_argument(
        &self,
        kernel: &mut Kernel,
        index: usize,
        argument: &Argument,
    ) -> Result<(), ClError> {
        // SAFETY: the caller promises that each parameter is of the kind that it is set as.
        unsafe {
            match &argument.0 {
                ArgumentKind::Value(bytes) => kernel.set_value(index, bytes),
                ArgumentKind::LocalMemory { bytes } => kernel.set_size_only(index, *bytes),
                ArgumentKind::Piece(piece) => {
                    kernel.set_buffer(index, buffer_of(piece.placed.buffer))?;
                    kernel.set_value(index + 1, &(piece.offset() as u64).to_ne_bytes())
                }
                ArgumentKind::Image(image) => {
                    self.images.borrow_mut().push(image.clone());
                    kernel.set_buffer(index, image)
                }
                ArgumentKind::Sampler(sampler) => {
                    kernel.set_sampler(index, &self.device.context, sampler.to_machine())
                }
            }
        }
    }

    /// `shape` must hold as many bytes as `pixels`.
    fn copy_to_new_image(
        &self,
        pixels: Piece,
        shape: ImageShape,
        format: opencl::ImageFormat,
        access: ImageAccess,
    ) -> Result<Image<'_>, ClError> {
        let image = Arc::new(self.device.context.image(shape, format, access, None)?);
        self.images.borrow_mut().push(image.clone());
        // OpenCL copies only packed pixels, so a piece with gaps takes one copy for each row.
        let region = pixels.placed.region.joined();
        let [width, ..] = shape.extent();
        let extent = if region.rows == 1 { shape.extent() } else { [width, 1, 1] };
        let buffer = buffer_of(pixels.placed.buffer);
        for row in 0..region.rows {
            let offset = region.offset + row * region.pitch;
            self.device.compute_queue.buffer_to_image(buffer, offset, &image, row, extent)?;
        }
        Ok(Image { image, task: PhantomData })
    }
}

fn check_argument_count(kernel: &Kernel, name: &str, arguments: &[Argument]) -> Result<(), Error> {
    let given: usize = arguments.iter().map(Argument::parameter_count).sum();
    let wanted = kernel.parameter_count().map_err(Error::driver)?;
    if given != wanted {
        return Err(Error::Misuse(format!(
            "kernel {name} has {wanted} parameters and was given {given}; a piece fills two, its \
             buffer and a ulong offset"
        )));
    }
    Ok(())
}
