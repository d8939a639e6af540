//! Memory on a device, and pinned memory on the host.

use std::ptr::null_mut;
use std::slice;
use std::sync::Arc;

use super::calls::DevicePointer;
use super::context::{Context, Stream};
use super::error::Result;
use crate::api::{HugePages, PinnedMemory};

/// Memory that is pinned with this flag counts as pinned in every context of the process.
const PORTABLE: u32 = 1;

pub struct Buffer {
    pointer: DevicePointer,
    length: usize,
    pub(super) context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, length: usize) -> Result<Self> {
        let mut pointer = 0;
        // SAFETY: the call only writes the pointer.
        context.call(|calls| unsafe { calls.cuMemAlloc_v2(&mut pointer, length) })?;
        Ok(Self { pointer, length, context: context.clone() })
    }

    /// The address for a copy of this size. Unlike OpenCL, CUDA need not check the range itself.
    pub fn start_of(&self, bytes: usize) -> DevicePointer {
        assert!(bytes <= self.length, "a copy must fit its buffer");
        self.pointer
    }

    /// Copies its start into `host`.
    pub fn download(&self, host: &mut [u8], stream: &Stream) -> Result<()> {
        let from = self.start_of(host.len());
        // SAFETY: the copy fits the buffer, and `run` waits for its end while `host` is borrowed.
        stream.run(|calls, stream| unsafe {
            calls.cuMemcpyDtoHAsync_v2(host.as_mut_ptr(), from, host.len(), stream)
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: every copy has been waited for, and the pointer is not used again.
        _ = self.context.call(|calls| unsafe { calls.cuMemFree_v2(self.pointer) });
    }
}

/// Keeps memory that somebody else owns pinned, until it is dropped.
pub struct Registration {
    address: usize,
    context: Arc<Context>,
}

impl Registration {
    /// # Safety
    /// `host` must point to `length` bytes that outlive the result.
    pub unsafe fn new(context: &Arc<Context>, host: *mut u8, length: usize) -> Result<Self> {
        // SAFETY: the caller promises that the bytes stay until they are unregistered.
        context.call(|calls| unsafe { calls.cuMemHostRegister_v2(host, length, PORTABLE) })?;
        Ok(Self { address: host.expose_provenance(), context: context.clone() })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let host = std::ptr::with_exposed_provenance_mut(self.address);
        // SAFETY: the call undoes the one in `new`.
        _ = self.context.call(|calls| unsafe { calls.cuMemHostUnregister(host) });
    }
}

pub(super) struct Pinned {
    host: *mut u8,
    length: usize,
    /// The memory that was registered, unless the driver allocated it.
    pages: Option<HugePages>,
    is_registered: bool,
    context: Arc<Context>,
}

// SAFETY: this is ordinary memory of the process, which any thread may use and unpin.
unsafe impl Send for Pinned {}

impl Pinned {
    /// Registers the start of `pages`, as StarPU does with its buffers.
    pub fn register(context: &Arc<Context>, mut pages: HugePages, length: usize) -> Result<Self> {
        let host = pages.0[..length].as_mut_ptr();
        // SAFETY: the slice has `length` bytes, and its pages are kept until they are unregistered.
        unsafe { context.enter()?.cuMemHostRegister_v2(host, length, PORTABLE) }?;
        Ok(Self { host, length, pages: Some(pages), is_registered: true, context: context.clone() })
    }

    /// Has the driver allocate the memory, for Tegra and virtual GPUs, which cannot register any.
    pub fn allocate(context: &Arc<Context>, length: usize) -> Result<Self> {
        let mut host = null_mut();
        // SAFETY: if the call succeeds, `host` points to `length` bytes that nobody else has.
        unsafe {
            context.enter()?.cuMemHostAlloc(&mut host, length, PORTABLE)?;
            host.write_bytes(0, length);
        }
        Ok(Self { host, length, pages: None, is_registered: false, context: context.clone() })
    }
}

impl PinnedMemory for Pinned {
    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialised, and stay there for as long as `self` is borrowed.
        unsafe { slice::from_raw_parts_mut(self.host, self.length) }
    }

    fn serves_every_device(&self) -> bool {
        true
    }

    fn release(mut self: Box<Self>) -> Option<HugePages> {
        self.pages.take()
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        let Ok(calls) = self.context.enter() else { return };
        // SAFETY: the call undoes the one that pinned `host`, and no borrow of the memory is left.
        _ = unsafe {
            if self.is_registered {
                calls.cuMemHostUnregister(self.host)
            } else {
                calls.cuMemFreeHost(self.host)
            }
        };
    }
}
