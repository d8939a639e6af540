//! The third part of a back end, which loads kernels, launches them and times them.

use std::any::Any;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{DeviceBuffer, DeviceError, Transfers};

/// An open device that runs kernels.
pub trait Kernels: Transfers {
    fn chip(&self) -> Chip;

    /// Compiles source in the API's own language: PTX for CUDA, OpenCL C for OpenCL.
    fn load(&self, source: &str) -> Result<Module, DeviceError>;

    /// A queue whose kernels may run beside those of the others.
    fn queue(&self) -> Result<Box<dyn KernelQueue>, DeviceError>;
}

pub trait KernelQueue: Send {
    /// Launches a kernel, waits for its end, and returns how long that took. A queue keeps its
    /// kernels by name, so two modules must not use one name.
    ///
    /// # Safety
    /// The arguments must be of the kinds that the kernel takes, and keep it within its buffers.
    unsafe fn run(&mut self, launch: &Launch) -> Result<Duration, DeviceError>;

    /// Reads the start of a buffer, without waiting for any other queue.
    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError>;
}

/// What the hardware is, as far as its API tells.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Chip {
    /// NVIDIA's compute capability, such as `(9, 0)`. Only a device that takes PTX has one.
    pub capability: Option<(u32, u32)>,
    pub highest_clock_hz: Option<f64>,
    /// What its memory carries on paper.
    pub memory_bytes_per_s: Option<f64>,
}

/// Compiled kernels. Only the back end that loaded them knows the type inside.
pub struct Module(Box<dyn Any + Send + Sync>);

impl Module {
    pub(super) fn new(module: impl Any + Send + Sync) -> Self {
        Self(Box::new(module))
    }

    pub(super) fn get<T: Any>(&self) -> &T {
        self.0.downcast_ref().expect("a module is used only with the back end that loaded it")
    }
}

/// One launch in one dimension.
pub struct Launch<'a> {
    pub module: &'a Module,
    pub kernel: &'static str,
    pub groups: u32,
    pub group_size: u32,
    /// The kernel's first parameters.
    pub buffers: &'a [&'a DeviceBuffer],
    /// The others, which are all of 64 bits.
    pub numbers: &'a [u64],
}
