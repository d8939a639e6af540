//! Codelets, which say what a task computes on each kind of worker.

use std::fmt;
use std::sync::Arc;

use super::cpu_task::CpuTask;
use super::device_task::DeviceTask;
use crate::error::Error;

type CpuFn = dyn Fn(&CpuTask) -> Result<(), Error> + Send + Sync;
type DeviceFn = dyn Fn(&DeviceTask) -> Result<(), Error> + Send + Sync;

/// One computation, with an implementation for CPU workers, for OpenCL devices, or both.
///
/// The `dmda` scheduler learns how long tasks take by the name of their codelet.
#[derive(Clone)]
pub struct Codelet(Arc<Implementations>);

#[derive(Clone)]
struct Implementations {
    name: Arc<str>,
    cpu: Option<Arc<CpuFn>>,
    opencl: Option<Arc<DeviceFn>>,
}

impl Codelet {
    /// Makes a codelet with no implementation yet.
    pub fn new(name: &str) -> Self {
        Self(Arc::new(Implementations { name: name.into(), cpu: None, opencl: None }))
    }

    /// Adds the implementation for CPU workers.
    #[must_use]
    pub fn cpu(
        mut self,
        run: impl Fn(&CpuTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).cpu = Some(Arc::new(run));
        self
    }

    /// Adds the implementation for OpenCL devices. The task ends when its kernels have.
    #[must_use]
    pub fn opencl(
        mut self,
        run: impl Fn(&DeviceTask) -> Result<(), Error> + Send + Sync + 'static,
    ) -> Self {
        Arc::make_mut(&mut self.0).opencl = Some(Arc::new(run));
        self
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub(crate) fn runs_on_cpus(&self) -> bool {
        self.0.cpu.is_some()
    }

    pub(crate) fn runs_on_devices(&self) -> bool {
        self.0.opencl.is_some()
    }

    pub(crate) fn call_on_cpu(&self, task: &CpuTask) -> Result<(), Error> {
        self.0.cpu.as_ref().map_or(Ok(()), |run| run(task))
    }

    pub(crate) fn call_on_device(&self, task: &DeviceTask) -> Result<(), Error> {
        self.0.opencl.as_ref().map_or(Ok(()), |run| run(task))
    }
}

impl fmt::Debug for Codelet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Codelet").field("name", self.name()).finish_non_exhaustive()
    }
}
