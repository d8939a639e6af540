//! Memory on a device.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use opencl3::memory::{
    self, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR, ClMem, cl_mem,
    cl_mem_flags,
};

use super::context::Context;
use super::error::{Result, during};
use super::handle::Handle;

/// A buffer or an image. OpenCL has one type of handle for both, and kernels take either.
pub struct Buffer(pub(super) Handle<memory::Buffer<u8>>);

impl Context {
    pub fn buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: the driver is given no host memory.
        unsafe { self.create_buffer(CL_MEM_READ_WRITE, bytes, null_mut()) }
    }

    /// Creates a buffer that works in the given host memory instead of holding a copy.
    ///
    /// # Safety
    /// `host` must point to `bytes` bytes that outlive every command that uses the buffer.
    pub unsafe fn buffer_over(&self, host: *mut u8, bytes: usize) -> Result<Buffer> {
        // SAFETY: the caller promises that the host memory is large enough and lives long enough.
        unsafe { self.create_buffer(CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR, bytes, host) }
    }

    /// Creates a buffer in host memory that the driver allocates, and so can pin.
    pub(super) fn pinned_buffer(&self, bytes: usize) -> Result<Buffer> {
        // SAFETY: the driver is given no host memory; it allocates that itself.
        unsafe { self.create_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, null_mut()) }
    }

    /// # Safety
    /// `host` must be null, or point to `bytes` bytes that outlive every use of the buffer.
    unsafe fn create_buffer(
        &self,
        flags: cl_mem_flags,
        bytes: usize,
        host: *mut u8,
    ) -> Result<Buffer> {
        // SAFETY: the caller promises that `host` is null or valid for as long as it is used.
        let buffer = unsafe { memory::Buffer::create(&self.handle, flags, bytes, host.cast()) };
        Ok(Buffer(Handle::new(buffer.map_err(during("clCreateBuffer"))?)))
    }
}

impl Buffer {
    pub(super) fn from_image(image: memory::Image) -> Self {
        let raw = ManuallyDrop::new(image).get();
        Self(Handle::new(memory::Buffer::new(raw)))
    }

    /// Creates a buffer that is part of this one. `origin` must meet the device's alignment.
    pub fn sub_buffer(&self, origin: usize, bytes: usize) -> Result<Self> {
        // SAFETY: the driver checks the range against this buffer.
        let part = unsafe { self.0.create_sub_buffer(CL_MEM_READ_WRITE, origin, bytes) };
        Ok(Self(Handle::new(part.map_err(during("clCreateSubBuffer"))?)))
    }

    pub fn as_opencl3(&self) -> &memory::Buffer<u8> {
        &self.0
    }

    pub(super) fn raw(&self) -> cl_mem {
        self.0.get()
    }

    /// Returns a second wrapper that owns nothing, because opencl3 takes the destination of a copy
    /// by `&mut`, while our threads write different regions of one buffer at once.
    pub(super) fn as_destination(&self) -> ManuallyDrop<memory::Buffer<u8>> {
        ManuallyDrop::new(memory::Buffer::new(self.raw()))
    }

    /// Returns a wrapper that owns nothing, for opencl3's calls on images.
    pub(super) fn as_image(&self) -> ManuallyDrop<memory::Image> {
        ManuallyDrop::new(memory::Image::new(self.raw()))
    }
}
