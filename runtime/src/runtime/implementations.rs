//! Adds a codelet's implementation for each kind of device.

use crate::dataflow::Codelet;
use crate::device::cuda::{self, CudaTask};
use crate::device::opencl::{self, DeviceTask};
use crate::error::Error;
use crate::worker::WorkerKind;

impl Codelet {
    /// Adds the implementation for OpenCL devices. The task ends when its kernels have.
    #[must_use]
    pub fn opencl(
        self,
        run: impl Fn(&DeviceTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        self.on_device(WorkerKind::OpenCl, opencl::implementation(run))
    }

    /// Adds the implementation for CUDA cards. It only enqueues work, and the task ends when that
    /// has.
    #[must_use]
    pub fn cuda(
        self,
        run: impl Fn(&CudaTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        self.on_device(WorkerKind::Cuda, cuda::implementation(run))
    }
}
