//! A task as its CUDA implementation sees it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use starpu_machine::api::cuda::Stream;

use super::argument::{CudaArgument, CudaPiece};
use super::device::{CudaDevice, NamedFunction};
use super::grid::Grid;
use super::program::CudaProgram;
use crate::device::{Call, Ending, Kernel, Run, value_as};
use crate::error::Error;

/// Hands a codelet its task's data on a CUDA card, and launches kernels on it, in order.
///
/// The card's primary context is current during the call, so CUDA's runtime and libraries use it
/// too. A worker always calls codelets on one thread, so a `thread_local!` can keep a library's
/// handle.
///
/// A codelet should only enqueue work. It must not wait for anything that comes after an earlier
/// task's end.
pub struct CudaTask<'a> {
    call: &'a dyn Call,
    device: &'a CudaDevice,
    stream: &'a Stream,
    kernels: RefCell<SmallVec<[Arc<dyn Kernel>; 1]>>,
    build_time: Cell<Duration>,
}

impl<'a> CudaTask<'a> {
    pub(super) fn new(call: &'a dyn Call, device: &'a CudaDevice, stream: &'a Stream) -> Self {
        Self { call, device, stream, kernels: RefCell::default(), build_time: Cell::default() }
    }

    /// Returns the value given to [`TaskBuilder::value`](crate::TaskBuilder::value).
    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        value_as(self.call.value())
    }

    /// Returns some of the task's data, which is numbered from 0 in the order it was added.
    pub fn piece(&self, index: usize) -> Result<CudaPiece<'_>, Error> {
        self.call.piece(index).map(CudaPiece)
    }

    /// Returns the `cudaStream_t` that the task's kernels go through, for a library such as cuBLAS.
    ///
    /// The task ends when all that is in the stream has, so a codelet need not wait. Earlier tasks
    /// may still be in it, so **the data is ready only for commands in this stream**.
    pub fn stream(&self) -> *mut c_void {
        self.stream.as_raw()
    }

    /// Enqueues a kernel. With a driver of CUDA 12.4 or later, arguments of the wrong number or
    /// sizes are an error.
    ///
    /// # Safety
    /// A cubin must be whole, and the arguments must be of the types that the kernel declares. It
    /// must touch only the elements of its pieces, and write only those that the task was submitted
    /// to write.
    pub unsafe fn launch(
        &self,
        program: &CudaProgram,
        kernel: &str,
        grid: Grid,
        arguments: &[CudaArgument],
    ) -> Result<(), Error> {
        // SAFETY: the caller promises that a cubin is whole.
        let found = unsafe { self.device.function(program, kernel, &self.build_time) }?;
        check_arguments(&found, arguments)?;
        // CUDA calls an empty launch an error, but a task on an empty piece is no mistake.
        if grid.0.blocks.contains(&0) {
            return Ok(());
        }
        let values = arguments.iter().map(|argument| argument.bytes.as_ptr().cast_mut().cast());
        let mut values: SmallVec<[*mut c_void; 16]> = values.collect();
        // SAFETY: the caller answers for the arguments, which the driver only reads. The task keeps
        // its data and the function until the stream has passed it.
        unsafe { found.function.launch(self.stream, grid.0, &mut values) }
            .map_err(|error| Error::driver(error).in_kernels([kernel]))?;
        self.kernels.borrow_mut().push(found);
        Ok(())
    }

    pub(super) fn into_run(self, result: Result<(), Error>) -> Run {
        let ending = Ending::Queued(self.kernels.into_inner());
        Run { result, build_time: self.build_time.get(), ending }
    }
}

fn check_arguments(kernel: &NamedFunction, arguments: &[CudaArgument]) -> Result<(), Error> {
    let given = arguments.iter().map(|argument| argument.bytes.len());
    match &kernel.function.parameter_bytes {
        Some(wanted) if !given.clone().eq(wanted.iter().copied()) => Err(Error::Misuse(format!(
            "kernel {} has parameters of {wanted:?} bytes and was given {:?}; a piece is one pointer",
            kernel.name(),
            Vec::from_iter(given)
        ))),
        _ => Ok(()),
    }
}
