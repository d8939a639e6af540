//! What the data flow may ask of any device.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use starpu_machine::api::Region;

use super::call::{Call, Implementation, Run};
use crate::error::Error;
use crate::worker::WorkerKind;

/// Memory on a device. Only the device that made it knows the type inside.
pub(crate) type Buffer = Arc<dyn Any + Send + Sync>;
/// Something of a driver's that is only kept, or given back to its device.
pub(crate) type Token = Box<dyn Any + Send + Sync>;

/// One end of a copy, on a device.
#[derive(Clone, Copy)]
pub(crate) struct Area<'a> {
    pub buffer: &'a Buffer,
    pub region: Region,
    /// Whether another task's kernels may be using other parts of the buffer.
    pub is_in_use: bool,
}

/// The other end, which has the same shape.
#[derive(Clone, Copy)]
pub(crate) struct HostArea {
    pub start: *mut u8,
    pub pitch: usize,
}

/// Every copy has ended when its call returns, and runs beside the device's kernels.
pub(crate) trait Device: Any + Send + Sync {
    fn allocate(&self, bytes: usize) -> Result<Buffer, Error>;

    /// Makes a buffer that works in the host's memory. Only a zero-copy device is asked.
    ///
    /// # Safety
    /// `host` must point to `bytes` bytes that outlive every command that uses the buffer.
    unsafe fn buffer_over(&self, _host: *mut u8, _bytes: usize) -> Result<Buffer, Error> {
        Err(Error::Resource("the device cannot work in the host's memory".into()))
    }

    /// # Safety
    /// `from` must be valid, and nobody may be writing it.
    unsafe fn upload(&self, from: HostArea, to: Area) -> Result<(), Error>;

    /// # Safety
    /// `to` must be valid, and nobody may be using it.
    unsafe fn download(&self, from: Area, to: HostArea) -> Result<(), Error>;

    /// Copies straight from another device, and returns whether there is a way to.
    fn copy_from(&self, _peer: &dyn Device, _from: Area, _to: Area) -> Result<bool, Error> {
        Ok(false)
    }

    fn can_pin(&self) -> bool {
        false
    }

    /// Makes copies from the host's memory faster for as long as the result lives, if the driver
    /// can.
    ///
    /// # Safety
    /// `host` must point to `bytes` bytes that outlive the result.
    unsafe fn pin(&self, _host: *mut u8, _bytes: usize) -> Option<Token> {
        None
    }

    /// Calls a codelet for the device's worker number `rank`. Its kernels have ended on return,
    /// unless the device has [streams](Self::streams).
    fn run(&self, rank: usize, implementation: &Implementation, call: &dyn Call) -> Run;

    /// Returns the means to wait for kernels, if tasks are queued ahead on this device.
    fn streams(&self) -> Option<&dyn Streams> {
        None
    }
}

/// A queue for each worker of a device, which runs its tasks in order.
pub(crate) trait Streams {
    /// Marks the present end of a worker's queue.
    fn mark(&self, rank: usize) -> Result<Token, Error>;

    /// Waits until the device has reached `end`, and returns the time that it took from `start`.
    fn wait(&self, start: Token, end: Token) -> Result<Duration, Error>;
}

/// What is known of a device before it is opened.
pub(crate) struct Description {
    pub kind: WorkerKind,
    pub name: String,
    /// Whether the device works in host memory instead of holding copies.
    pub zero_copy: bool,
    pub max_buffer_bytes: u64,
    /// Whether codelets may count on a matrix's own leading dimension there.
    pub keeps_layout: bool,
    /// Whether it is opened only when a task asks for it, so that other programs do not pay for it.
    pub opens_on_demand: bool,
    /// How many tasks may have their data there at once, if other workers could run them too.
    pub pipeline: usize,
    /// Whether it may queue many more, of those that no other worker could start sooner.
    pub looks_far_ahead: bool,
    pub open: Box<dyn Fn() -> Result<Box<dyn Device>, Error> + Send + Sync>,
}

/// One task runs on a device while the data of the next is brought.
pub(super) const DEFAULT_PIPELINE: usize = 2;
