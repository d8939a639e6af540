//! An OpenCL device as the runtime holds it: queues, a memory budget and built programs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Condvar, Mutex, MutexGuard};
use starpu_machine::api::opencl::{self, Buffer, Context, Queue};
use starpu_machine::api::{DeviceKind, Slot};
use starpu_machine::settings::Settings;

use super::residents::Residents;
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
    /// Its number among the runtime's devices.
    pub(super) index: usize,
    /// Whether the device works in host memory instead of holding copies.
    pub zero_copy: bool,
    max_buffer_bytes: u64,
    /// The most that its buffers may hold together.
    budget_bytes: usize,
    pub(super) used_bytes: AtomicUsize,
    pub(super) residents: Residents,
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
            index,
            zero_copy: info.kind == DeviceKind::Cpu && !settings.copy_on_cpu_devices,
            max_buffer_bytes: info.max_allocation_bytes,
            budget_bytes: budget_bytes as usize,
            used_bytes: AtomicUsize::new(0),
            residents: Residents::default(),
            tasks_in_flight: Mutex::new(0),
            task_left: Condvar::new(),
            driver_lock: (info.kind == DeviceKind::Simulator).then(Mutex::default),
            buffers_to_release: Mutex::default(),
            program_dir: settings.program_dir.clone(),
        })
    }

    /// Tells whether buffers of these sizes fit together, once all others have been evicted.
    pub(super) fn has_room_for(&self, sizes: impl IntoIterator<Item = usize>) -> bool {
        let add =
            |total: usize, bytes| self.has_buffer_of(bytes).then(|| total.saturating_add(bytes));
        let total = sizes.into_iter().try_fold(0, add);
        total.is_some_and(|total| self.zero_copy || total <= self.budget_bytes)
    }

    pub(super) fn has_buffer_of(&self, bytes: usize) -> bool {
        bytes as u64 <= self.max_buffer_bytes
    }

    pub(super) fn free_bytes(&self) -> usize {
        self.budget_bytes.saturating_sub(self.used_bytes.load(Ordering::Relaxed))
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
