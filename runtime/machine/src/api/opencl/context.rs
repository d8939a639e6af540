//! The context of one device. The other modules add the methods that create their objects in it.

use opencl3::device::Device;

use super::device::DeviceId;
use super::error::{Result, during};
use super::handle::Handle;

/// An open device, to which its queues, buffers and programs belong.
pub struct Context {
    pub(super) handle: Handle<opencl3::context::Context>,
    pub(super) device: DeviceId,
}

impl Context {
    pub fn open(device: DeviceId) -> Result<Self> {
        let context = opencl3::context::Context::from_device(&Device::new(device.0))
            .map_err(during("clCreateContext"))?;
        Ok(Self { handle: Handle::new(context), device })
    }

    pub fn as_opencl3(&self) -> &opencl3::context::Context {
        &self.handle
    }
}
