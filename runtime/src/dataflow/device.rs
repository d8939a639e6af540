//! An OpenCL device as the runtime holds it: queues, a memory budget and built programs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex, MutexGuard};
use starpu_machine::api::opencl::{self, Buffer, Context, Queue};
use starpu_machine::api::{DeviceKind, Slot};
use starpu_machine::settings::Settings;

use super::memory_nodes::MemoryNodes;
use super::storage::Storage;
use crate::error::Error;
use crate::kernel::{Program, Source};

pub(crate) struct OpenDevice {
    // Kernels, uploads and downloads each have a queue, so that they overlap.
    pub(super) compute_queue: Queue,
    pub(super) upload_queue: Queue,
    pub(super) download_queue: Queue,
    /// The programs that have been built, by the address of their source.
    programs: Mutex<HashMap<usize, Build>>,
    pub(super) context: Context,
    pub(super) node: MemoryNodes,
    /// Whether the device works in host memory instead of holding copies.
    pub(super) zero_copy: bool,
    pub(super) max_buffer_bytes: u64,
    /// The most that its buffers may hold together.
    pub(super) budget_bytes: usize,
    pub(super) used_bytes: AtomicUsize,
    /// The data that has had a buffer here, and so may be evicted to make room.
    pub(super) residents: Mutex<Vec<Weak<Storage>>>,
    /// The number of tasks that hold a lease, and whose data therefore must stay.
    pub(super) tasks_in_flight: Mutex<usize>,
    /// Signals that `tasks_in_flight` has gone down.
    pub(super) task_left: Condvar,
    /// Only a simulator has this lock, because simulators crash when two threads call them.
    driver_lock: Option<Mutex<()>>,
    /// A simulator's dropped buffers, which the next holder of `driver_lock` releases.
    buffers_to_release: Mutex<Vec<Arc<Buffer>>>,
    program_dir: Option<PathBuf>,
}

struct Build {
    /// While this exists, no other source can be given the same address.
    source: Weak<Source>,
    result: Result<Arc<opencl::Program>, Error>,
}

impl OpenDevice {
    /// Opens the device in `slot` as the runtime's device number `index`.
    pub fn open(
        slot: Slot,
        index: usize,
        budget_bytes: u64,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let (id, info) = opencl::device(slot).map_err(|gone| Error::Resource(gone.to_string()))?;
        let context = Context::open(id).map_err(Error::driver)?;
        Ok(Self {
            compute_queue: context.timed_queue().map_err(Error::driver)?,
            upload_queue: context.queue().map_err(Error::driver)?,
            download_queue: context.queue().map_err(Error::driver)?,
            programs: Mutex::default(),
            context,
            node: MemoryNodes::device(index),
            zero_copy: info.kind == DeviceKind::Cpu && !settings.copy_on_cpu_devices,
            max_buffer_bytes: info.max_allocation_bytes,
            budget_bytes: budget_bytes as usize,
            used_bytes: AtomicUsize::new(0),
            residents: Mutex::default(),
            tasks_in_flight: Mutex::new(0),
            task_left: Condvar::new(),
            driver_lock: (info.kind == DeviceKind::Simulator).then(Mutex::default),
            buffers_to_release: Mutex::default(),
            program_dir: settings.program_dir.clone(),
        })
    }

    /// Returns the memory node in which the device's kernels find their data.
    pub fn working_memory(&self) -> MemoryNodes {
        if self.zero_copy { MemoryNodes::HOST } else { self.node }
    }

    /// Waits until fewer than `limit` tasks are in flight.
    pub fn wait_for_fewer_tasks_than(&self, limit: usize) {
        self.task_left.wait_while(&mut self.tasks_in_flight.lock(), |count| *count >= limit);
    }

    /// Returns a guard to hold around calls into the driver. To avoid a deadlock, take it after any
    /// lock on data.
    pub fn lock_driver(&self) -> Option<MutexGuard<'_, ()>> {
        let guard = self.driver_lock.as_ref()?.lock();
        self.buffers_to_release.lock().clear();
        Some(guard)
    }

    /// Keeps a simulator's buffer until the driver is next locked. Locking it here could deadlock,
    /// since data may be dropped on any thread, even by a codelet that holds the lock.
    pub(super) fn defer_release(&self, buffer: &Arc<Buffer>) {
        if self.driver_lock.is_some() {
            self.buffers_to_release.lock().push(buffer.clone());
        }
    }

    /// Builds a program the first time it is asked for. A failure is remembered too.
    pub(super) fn build(&self, program: &Program) -> Result<Arc<opencl::Program>, Error> {
        let source = &program.0;
        let address = Arc::as_ptr(source).addr();
        let mut programs = self.programs.lock();
        if let Some(build) = programs.get(&address) {
            return build.result.clone();
        }
        programs.retain(|_, build| build.source.strong_count() > 0);
        let result = self.compile(source);
        programs.insert(address, Build { source: Arc::downgrade(source), result: result.clone() });
        result
    }

    fn compile(&self, source: &Source) -> Result<Arc<opencl::Program>, Error> {
        let code = source.load(self.program_dir.as_deref())?;
        let built = self.context.build(&code, &source.options);
        built.map(Arc::new).map_err(|error| Error::Build(error.to_string()))
    }
}
