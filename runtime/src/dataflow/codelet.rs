//! Codelets, which say what a task computes on each kind of worker.

use std::fmt;
use std::sync::Arc;

use super::cpu_task::CpuTask;
use crate::device::Implementation;
use crate::error::Error;
use crate::worker::WorkerKind;

type CpuFn = dyn Fn(&CpuTask) -> Result<(), Error> + Send + Sync;

/// One computation, with an implementation for some of CPU workers, OpenCL devices and CUDA cards.
///
/// The `dmda` scheduler learns how long tasks take by the name of their codelet, and stores that
/// for later runs.
#[derive(Clone)]
pub struct Codelet(Arc<Implementations>);

/// The alignment keeps the count of references, which every task changes, off the lines that it
/// reads.
#[derive(Clone)]
#[repr(align(128))]
struct Implementations {
    name: Arc<str>,
    version: u32,
    takes_packed_pieces: bool,
    cpu: Option<Arc<CpuFn>>,
    on_devices: Vec<(WorkerKind, Implementation)>,
}

impl Codelet {
    /// Makes a codelet with no implementation yet.
    pub fn new(name: &str) -> Self {
        Self(Arc::new(Implementations {
            name: name.into(),
            version: 0,
            takes_packed_pieces: false,
            cpu: None,
            on_devices: Vec::new(),
        }))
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

    /// States the version of the code, which is 0 by default. Change it when the codelet's speed
    /// changes, and the costs that are stored for another version are learned again.
    #[must_use]
    pub fn version(mut self, version: u32) -> Self {
        Arc::make_mut(&mut self.0).version = version;
        self
    }

    /// Promises that the OpenCL implementation asks each piece for its leading dimension. A device
    /// then also takes the tasks that it must pack to fit. Otherwise it does so only if no other
    /// worker can.
    #[must_use]
    pub fn any_leading_dimension(mut self) -> Self {
        Arc::make_mut(&mut self.0).takes_packed_pieces = true;
        self
    }

    pub(crate) fn on_device(mut self, kind: WorkerKind, implementation: Implementation) -> Self {
        let on_devices = &mut Arc::make_mut(&mut self.0).on_devices;
        on_devices.retain(|(other, _)| *other != kind);
        on_devices.push((kind, implementation));
        self
    }

    pub(crate) fn name(&self) -> &Arc<str> {
        &self.0.name
    }

    pub(crate) fn stated_version(&self) -> u32 {
        self.0.version
    }

    pub(crate) fn takes_packed_pieces(&self) -> bool {
        self.0.takes_packed_pieces
    }

    pub(crate) fn runs_on_cpus(&self) -> bool {
        self.0.cpu.is_some()
    }

    pub(crate) fn device_kinds(&self) -> impl Iterator<Item = WorkerKind> {
        self.0.on_devices.iter().map(|(kind, _)| *kind)
    }

    pub(crate) fn implementation(&self, kind: WorkerKind) -> Option<&Implementation> {
        self.0.on_devices.iter().find(|(other, _)| *other == kind).map(|(_, found)| found)
    }

    pub(crate) fn call_on_cpu(&self, task: &CpuTask) -> Result<(), Error> {
        self.0.cpu.as_ref().map_or(Ok(()), |run| run(task))
    }
}

impl fmt::Debug for Codelet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Codelet").field("name", self.name()).finish_non_exhaustive()
    }
}
