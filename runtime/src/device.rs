//! An OpenCL device as the runtime holds it: queues, a memory budget and built programs.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::codelet::Source;
use crate::storage::Storage;
use crate::{Error, Program};
use starpu_machine::api::Slot;
use starpu_machine::api::opencl::{self, Buffer, Context, Queue};
use starpu_machine::api::{DeviceInfo, DeviceKind};
use starpu_machine::settings::Settings;

type Built = Result<Arc<opencl::Program>, Error>;

pub(crate) struct OpenDevice {
    /// Kernels, uploads and downloads each have a queue, so that they overlap.
    pub(crate) compute: Queue,
    pub(crate) up: Queue,
    pub(crate) down: Queue,
    /// By the address of the source, which the weak reference keeps from being reused.
    programs: Mutex<HashMap<usize, (Weak<Source>, Built)>>,
    pub(crate) context: Context,
    pub(crate) info: DeviceInfo,
    /// Its bit in a set of memory nodes. Bit 0 is the host.
    pub(crate) bit: u64,
    /// Whether it works in host memory instead of holding copies.
    pub(crate) zero_copy: bool,
    pub(crate) budget: usize,
    pub(crate) used: AtomicUsize,
    /// The data that has a buffer here.
    pub(crate) residents: Mutex<Vec<Weak<Storage>>>,
    /// Tasks whose data is in place and must stay.
    pub(crate) in_flight: Mutex<usize>,
    pub(crate) task_left: Condvar,
    /// Simulators crash when two threads call them.
    one_caller: Option<Mutex<()>>,
    /// A simulator's buffers that wait for a turn to be released.
    retired: Mutex<Vec<Arc<Buffer>>>,
    program_dir: Option<std::path::PathBuf>,
}

impl OpenDevice {
    /// `place` is its place among the runtime's devices.
    pub(crate) fn open(
        slot: Slot,
        place: usize,
        budget: u64,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let (id, info) = opencl::device(slot).map_err(|gone| Error::Resource(gone.to_string()))?;
        let context = Context::open(id)?;
        Ok(Self {
            compute: context.timed_queue()?,
            up: context.queue()?,
            down: context.queue()?,
            programs: Mutex::default(),
            context,
            info: info.clone(),
            bit: 2 << place,
            zero_copy: info.kind == DeviceKind::Cpu && !settings.copy_on_cpu_devices,
            budget: budget as usize,
            used: 0.into(),
            residents: Mutex::default(),
            retired: Mutex::default(),
            in_flight: Mutex::new(0),
            task_left: Condvar::new(),
            one_caller: (info.kind == DeviceKind::Simulator).then(Mutex::default),
            program_dir: settings.program_dir.clone(),
        })
    }

    /// To be held around calls into the driver, and taken after any lock on data.
    pub(crate) fn turn(&self) -> Option<MutexGuard<'_, ()>> {
        self.one_caller.as_ref().map(Mutex::lock).inspect(|_| self.retired.lock().clear())
    }

    /// A buffer may be dropped on any thread, even by a codelet that holds the turn.
    pub(crate) fn release_in_turn(&self, buffer: &Arc<Buffer>) {
        self.retired.lock().extend(self.one_caller.as_ref().map(|_| buffer.clone()));
    }

    /// Builds a program the first time it is asked for. A failure is remembered too.
    pub(crate) fn build(&self, program: &Program) -> Built {
        let (mut programs, key) = (self.programs.lock(), Arc::as_ptr(&program.0).addr());
        if let Some((_, built)) = programs.get(&key) {
            return built.clone();
        }
        programs.retain(|_, (source, _)| source.strong_count() > 0);
        let built = program.0.load(self.program_dir.as_deref()).and_then(|text| {
            self.context.build(&text, &program.0.options).map_err(|error| error.to_string())
        });
        let built = built.map(Arc::new).map_err(Error::Build);
        programs.insert(key, (Arc::downgrade(&program.0), built.clone()));
        built
    }
}
