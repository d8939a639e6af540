//! CUDA's implementation of [`Kernels`].

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::ptr::{from_mut, null_mut};
use std::time::{Duration, Instant};

use super::calls::Handle;
use super::context::Stream;
use super::describe;
use super::memory::Buffer;
use super::transfers::OpenDevice;
use crate::api::{Chip, DeviceBuffer, DeviceError, KernelQueue, Kernels, Launch, Module};

/// The attribute for the percentage of a unit's cache that is to be shared memory. Kernels run side
/// by side on one unit only if they agree on it.
const SHARED_MEMORY_CARVEOUT: c_int = 9;
const CARVEOUT_PERCENT: c_int = 40;

struct Queue {
    stream: Stream,
    functions: HashMap<&'static str, Handle>,
}

impl Kernels for OpenDevice {
    fn chip(&self) -> Chip {
        describe::chip(self.context.device.calls, self.context.device.id)
    }

    /// The module goes with the context.
    fn load(&self, source: &str) -> Result<Module, DeviceError> {
        let source = CString::new(source).map_err(DeviceError::driver)?;
        let mut module = Handle::default();
        // SAFETY: the text ends in a zero, and the call only writes the handle.
        unsafe { self.context.enter()?.cuModuleLoadData(&mut module, source.as_ptr()) }?;
        Ok(Module::new(module))
    }

    fn queue(&self) -> Result<Box<dyn KernelQueue>, DeviceError> {
        Ok(Box::new(Queue { stream: Stream::new(&self.context)?, functions: HashMap::new() }))
    }
}

impl Queue {
    fn function(&mut self, launch: &Launch) -> Result<Handle, DeviceError> {
        if let Some(&function) = self.functions.get(launch.kernel) {
            return Ok(function);
        }
        let calls = self.stream.context.enter()?;
        let name = CString::new(launch.kernel).map_err(DeviceError::driver)?;
        let mut function = Handle::default();
        // SAFETY: the module is this context's, the name ends in a zero, and the first call only
        // writes the handle. The attribute is only a hint, which old cards refuse.
        unsafe {
            calls.cuModuleGetFunction(&mut function, *launch.module.get(), name.as_ptr())?;
            _ = calls.cuFuncSetAttribute(function, SHARED_MEMORY_CARVEOUT, CARVEOUT_PERCENT);
        }
        self.functions.insert(launch.kernel, function);
        Ok(function)
    }
}

impl KernelQueue for Queue {
    unsafe fn run(&mut self, launch: &Launch) -> Result<Duration, DeviceError> {
        let function = self.function(launch)?;
        let addresses = launch.buffers.iter().map(|buffer| buffer.get::<Buffer>().start_of(0));
        let mut values: Vec<u64> = addresses.chain(launch.numbers.iter().copied()).collect();
        let mut pointers: Vec<_> = values.iter_mut().map(|value| from_mut(value).cast()).collect();
        let Launch { groups, group_size, .. } = *launch;
        let start = Instant::now();
        // SAFETY: the caller vouches for the arguments, and `run` waits for the kernel's end.
        self.stream.run(|calls, stream| unsafe {
            calls.cuLaunchKernel(
                function,
                groups,
                1,
                1,
                group_size,
                1,
                1,
                0,
                stream,
                pointers.as_mut_ptr(),
                null_mut(),
            )
        })?;
        Ok(start.elapsed())
    }

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError> {
        Ok(from.get::<Buffer>().download(host, &self.stream)?)
    }
}
