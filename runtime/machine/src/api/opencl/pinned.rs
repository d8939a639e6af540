//! Pinned memory, which OpenCL offers only as the mapping of a buffer in host memory.

use std::slice;
use std::sync::Arc;

use opencl3::memory::CL_MAP_WRITE_INVALIDATE_REGION;

use super::{Buffer, Context, Queue};
use crate::api::{DeviceError, DeviceInfo, HugePages, PinnedMemory};

/// Only NVIDIA's own driver has this extension.
const NVIDIA_EXTENSION: &str = "cl_nv_create_buffer";
/// This release was seen to pin the memory that a buffer is created over. OpenCL does not promise
/// that, so every other driver allocates the memory itself.
const FIRST_RELEASE_TO_PIN_IN_PLACE: u32 = 580;

/// A buffer that stays mapped for as long as this lives.
pub(super) struct Mapping {
    host: *mut u8,
    length: usize,
    buffer: Buffer,
    queue: Arc<Queue>,
    /// The memory under the buffer, unless the driver allocated it. It is dropped after the buffer.
    pages: Option<HugePages>,
}

// SAFETY: a mapping is ordinary memory of the process, which any thread may use and unmap.
unsafe impl Send for Mapping {}

pub(super) fn pins_in_place(device: &DeviceInfo) -> bool {
    let release = device.driver_version.split('.').next().and_then(|major| major.parse().ok());
    device.extensions.iter().any(|name| name == NVIDIA_EXTENSION)
        && release >= Some(FIRST_RELEASE_TO_PIN_IN_PLACE)
}

impl Mapping {
    /// Pins `pages`, which must have `length` bytes or more, or else memory of the driver's own.
    pub fn new(
        context: &Context,
        queue: &Arc<Queue>,
        length: usize,
        mut pages: Option<HugePages>,
    ) -> Result<Self, DeviceError> {
        let buffer = match &mut pages {
            // SAFETY: the slice has `length` bytes, and its pages are kept until the buffer is
            // gone.
            Some(pages) => unsafe { context.buffer_over(pages.0[..length].as_mut_ptr(), length) }?,
            None => context.pinned_buffer(length)?,
        };
        let host = queue.map(&buffer, 0, length, CL_MAP_WRITE_INVALIDATE_REGION)?;
        if pages.is_none() {
            // One call makes the pages present in half the time that a fault for each takes.
            let skipped = host.align_offset(rustix::param::page_size()).min(length);
            // SAFETY: the driver has mapped `length` bytes at `host`, which nobody else has. The
            // advice changes no byte, and where it is refused the writing does its work.
            unsafe {
                libc::madvise(
                    host.add(skipped).cast(),
                    length - skipped,
                    libc::MADV_POPULATE_WRITE,
                );
                host.write_bytes(0, length);
            }
        }
        Ok(Self { host, length, buffer, queue: queue.clone(), pages })
    }
}

impl PinnedMemory for Mapping {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and stay mapped for as long as `self` is borrowed.
        unsafe { slice::from_raw_parts_mut(self.host, self.length) }
    }

    fn release(mut self: Box<Self>) -> Option<HugePages> {
        self.pages.take()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: `host` is this buffer's mapping, and no borrow of it is left.
        _ = unsafe { self.queue.unmap(&self.buffer, self.host) };
    }
}
