//! OpenCL's implementation of [`Kernels`].

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use super::transfers::OpenDevice;
use super::{Kernel, Program, Queue, WorkSize};
use crate::api::{Chip, DeviceBuffer, DeviceError, KernelQueue, Kernels, Launch, Module};

/// It has kernel objects of its own, since those hold their arguments.
struct QueueWithKernels {
    queue: Queue,
    kernels: HashMap<&'static str, Kernel>,
}

impl Kernels for OpenDevice {
    /// OpenCL does not say how much a compute unit does in a clock cycle.
    fn chip(&self) -> Chip {
        Chip::default()
    }

    fn load(&self, source: &str) -> Result<Module, DeviceError> {
        Ok(Module::new(self.context.build(source, "").map_err(DeviceError::driver)?))
    }

    fn queue(&self) -> Result<Box<dyn KernelQueue>, DeviceError> {
        Ok(Box::new(QueueWithKernels { queue: self.context.queue()?, kernels: HashMap::new() }))
    }
}

impl KernelQueue for QueueWithKernels {
    unsafe fn run(&mut self, launch: &Launch) -> Result<Duration, DeviceError> {
        let kernel = match self.kernels.entry(launch.kernel) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(launch.module.get::<Program>().kernel(launch.kernel)?)
            }
        };
        let group_size = launch.group_size as usize;
        let size = WorkSize::new([launch.groups as usize * group_size]).in_groups_of([group_size]);
        let start = Instant::now();
        // SAFETY: the caller vouches for the kinds of the arguments, and for what the kernel does
        // with them.
        let _event = unsafe {
            for (index, buffer) in launch.buffers.iter().enumerate() {
                kernel.set_buffer(index, buffer.get())?;
            }
            for (index, number) in (launch.buffers.len()..).zip(launch.numbers) {
                kernel.set_value(index, &number.to_ne_bytes())?;
            }
            self.queue.launch(kernel, &size)?
        };
        self.queue.finish()?;
        Ok(start.elapsed())
    }

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError> {
        Ok(self.queue.read(from.get(), host)?)
    }
}
