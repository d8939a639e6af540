//! OpenCL's implementation of [`Transfers`].

use std::sync::{Arc, OnceLock};

use opencl3::error_codes::{
    CL_DEVICE_NOT_AVAILABLE, CL_INVALID_DEVICE, CL_MEM_OBJECT_ALLOCATION_FAILURE,
    CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};

use super::device::device;
use super::pinned::{Mapping, pins_in_place};
use super::{BuildError, ClError, Context, Kernel, Queue, WorkSize};
use crate::api::{DeviceBuffer, DeviceError, HugePages, Kernels, PinnedMemory, Slot, Transfers};
use crate::topology::pci::Vendor;

pub(super) struct OpenDevice {
    queue: Arc<Queue>,
    /// Carries the download while `queue` uploads. It is created when it is first needed.
    second_queue: OnceLock<Result<Queue, ClError>>,
    /// A failure to build it is kept too, so that the compiler runs only once.
    empty_kernel: OnceLock<Result<Kernel, BuildError>>,
    one_work_item: WorkSize,
    pins_in_place: bool,
    pub context: Context,
}

/// Opens the device in `slot`.
pub(in crate::api) fn open(slot: Slot) -> Result<Box<dyn Kernels>, DeviceError> {
    let (id, info) = device(slot)?;
    let context = Context::open(id).map_err(|error| {
        // NVIDIA's driver calls a GPU invalid while another process has it in exclusive mode.
        let is_nvidias = Vendor::from_id(info.vendor_id) == Vendor::Nvidia;
        if error.code == CL_DEVICE_NOT_AVAILABLE || (error.code == CL_INVALID_DEVICE && is_nvidias)
        {
            DeviceError::Taken(Box::new(error))
        } else if matches!(error.code, CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY) {
            DeviceError::NoResources(Box::new(error))
        } else {
            error.into()
        }
    })?;
    Ok(Box::new(OpenDevice {
        queue: Arc::new(context.queue()?),
        second_queue: OnceLock::new(),
        empty_kernel: OnceLock::new(),
        one_work_item: WorkSize::new([1]).in_groups_of([1]),
        pins_in_place: pins_in_place(info),
        context,
    }))
}

impl OpenDevice {
    fn second_queue(&self) -> Result<&Queue, ClError> {
        self.second_queue.get_or_init(|| self.context.queue()).as_ref().map_err(Clone::clone)
    }

    fn empty_kernel(&self) -> Result<&Kernel, DeviceError> {
        let build = || Ok(self.context.build("kernel void nothing() {}", "")?.kernel("nothing")?);
        let built = self.empty_kernel.get_or_init(build);
        built.as_ref().map_err(|error| DeviceError::driver(error.clone()))
    }
}

impl Transfers for OpenDevice {
    fn allocate(&self, bytes: usize) -> Result<DeviceBuffer, DeviceError> {
        Ok(DeviceBuffer::new(self.context.buffer(bytes)?))
    }

    fn pin(
        &self,
        bytes: usize,
        spare: Option<HugePages>,
    ) -> Result<Box<dyn PinnedMemory>, DeviceError> {
        let pages = self.pins_in_place.then(|| HugePages::reuse_or_allocate(spare, bytes));
        Ok(Box::new(Mapping::new(&self.context, &self.queue, bytes, pages.transpose()?)?))
    }

    fn upload(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError> {
        Ok(self.queue.write(to.get(), host)?)
    }

    fn download(&self, from: &DeviceBuffer, host: &mut [u8]) -> Result<(), DeviceError> {
        Ok(self.queue.read(from.get(), host)?)
    }

    fn upload_concurrently(&self, host: &[u8], to: &DeviceBuffer) -> Result<(), DeviceError> {
        Ok(self.queue.write_concurrently(to.get(), host)?)
    }

    fn download_concurrently(
        &self,
        from: &DeviceBuffer,
        host: &mut [u8],
    ) -> Result<(), DeviceError> {
        Ok(self.second_queue()?.read_concurrently(from.get(), host)?)
    }

    fn copy_within(
        &self,
        from: &DeviceBuffer,
        to: &DeviceBuffer,
        bytes: usize,
    ) -> Result<(), DeviceError> {
        Ok(self.queue.copy(from.get(), to.get(), bytes)?)
    }

    fn map(&self, buffer: &DeviceBuffer, bytes: usize) -> Result<(), DeviceError> {
        Ok(self.queue.sync_to_host(buffer.get(), 0, bytes)?)
    }

    fn prepare_launch(&self) -> Result<(), DeviceError> {
        self.empty_kernel().map(|_| ())
    }

    fn launch_empty(&self) -> Result<(), DeviceError> {
        let kernel = self.empty_kernel()?;
        // SAFETY: the kernel has no argument and does nothing, so it touches no memory.
        let _event = unsafe { self.queue.launch(kernel, &self.one_work_item) }?;
        Ok(self.queue.finish()?)
    }
}

impl From<ClError> for DeviceError {
    fn from(error: ClError) -> Self {
        match error.code {
            CL_MEM_OBJECT_ALLOCATION_FAILURE => Self::NoMemory(Box::new(error)),
            _ => Self::driver(error),
        }
    }
}
