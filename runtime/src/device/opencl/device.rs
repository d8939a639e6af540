//! An open OpenCL device: its queues, its buffers and its built programs.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use starpu_machine::api::opencl::{self, Context, Queue};
use starpu_machine::api::{DeviceKind, Slot};
use starpu_machine::inventory::View;
use starpu_machine::settings::Settings;

use super::program::{Program, Source};
use super::task::DeviceTask;
use crate::device::builds::Builds;
use crate::device::interface::DEFAULT_PIPELINE;
use crate::device::{Area, Buffer, Call, Description, Device, HostArea, Implementation, Run};
use crate::error::Error;
use crate::panics::catch_panic;
use crate::worker::WorkerKind;

type Function = Box<dyn Fn(&DeviceTask) -> Result<(), Error> + Send + Sync>;

pub(super) struct OpenClDevice {
    // Kernels, uploads and downloads each have a queue, so that they overlap.
    pub compute_queue: Queue,
    upload_queue: Queue,
    download_queue: Queue,
    programs: Builds<Source, Arc<opencl::Program>>,
    pub context: Context,
    pub zero_copy: bool,
    simulator: Option<Arc<Simulator>>,
    program_dir: Option<PathBuf>,
}

/// Simulators crash when two threads call them.
#[derive(Default)]
struct Simulator {
    driver_lock: Mutex<()>,
    /// The dropped buffers, which the next holder of `driver_lock` releases.
    buffers_to_release: Mutex<Vec<Arc<opencl::Buffer>>>,
}

struct OpenClBuffer {
    buffer: Arc<opencl::Buffer>,
    simulator: Option<Arc<Simulator>>,
}

pub(in crate::device) fn describe(view: &View, settings: &Settings) -> Description {
    let zero_copy = view.info.kind == DeviceKind::Cpu && !settings.copy_on_cpu_devices;
    let blocks = settings.blocking_copies || settings.blocking_opencl_copies;
    let (slot, program_dir) = (view.slot, settings.program_dir.clone());
    Description {
        kind: WorkerKind::OpenCl,
        name: view.info.name.clone(),
        zero_copy,
        max_buffer_bytes: view.info.max_allocation_bytes,
        keeps_layout: true,
        opens_on_demand: false,
        pipeline: if blocks { 1 } else { settings.pipeline.unwrap_or(DEFAULT_PIPELINE).max(1) },
        looks_far_ahead: false,
        open: Box::new(move || {
            Ok(Box::new(OpenClDevice::open(slot, zero_copy, program_dir.clone())?))
        }),
    }
}

pub(crate) fn implementation(
    run: impl Fn(&DeviceTask) -> Result<(), Error> + Send + Sync + 'static,
) -> Implementation {
    Arc::new(Box::new(run) as Function)
}

pub(super) fn buffer_of(buffer: &Buffer) -> &opencl::Buffer {
    &buffer.downcast_ref::<OpenClBuffer>().expect("the buffer is this device's").buffer
}

impl OpenClDevice {
    fn open(slot: Slot, zero_copy: bool, program_dir: Option<PathBuf>) -> Result<Self, Error> {
        let (id, info) = opencl::device(slot).map_err(|gone| Error::Resource(gone.to_string()))?;
        let context = Context::open(id).map_err(Error::driver)?;
        Ok(Self {
            compute_queue: context.timed_queue().map_err(Error::driver)?,
            upload_queue: context.queue().map_err(Error::driver)?,
            download_queue: context.queue().map_err(Error::driver)?,
            programs: Builds::new(),
            context,
            zero_copy,
            simulator: (info.kind == DeviceKind::Simulator).then(Arc::default),
            program_dir,
        })
    }

    pub fn build(&self, program: &Program) -> Result<Arc<opencl::Program>, Error> {
        let compile = || {
            let code = program.0.load(self.program_dir.as_deref())?;
            let built = self.context.build(&code, &program.0.options);
            built.map(Arc::new).map_err(|error| Error::Build(error.to_string()))
        };
        self.programs.with(&program.0, compile, |built| Ok(built.clone()))
    }

    /// Returns a guard to hold around calls into the driver. To avoid a deadlock, take it after any
    /// lock on data.
    fn lock_driver(&self) -> Option<MutexGuard<'_, ()>> {
        let simulator = self.simulator.as_ref()?;
        let guard = simulator.driver_lock.lock();
        simulator.buffers_to_release.lock().clear();
        Some(guard)
    }

    fn wrap(&self, buffer: opencl::Buffer) -> Buffer {
        Arc::new(OpenClBuffer { buffer: Arc::new(buffer), simulator: self.simulator.clone() })
    }

    /// OpenCL leaves it undefined to use a buffer from two queues at once, even in different parts.
    /// So while another task uses this one, copies line up behind that task's kernels.
    fn queue_for<'a>(&'a self, area: Area, usual: &'a Queue) -> &'a Queue {
        if area.is_in_use { &self.compute_queue } else { usual }
    }
}

impl Device for OpenClDevice {
    fn allocate(&self, bytes: usize) -> Result<Buffer, Error> {
        let _driver = self.lock_driver();
        let buffer = self.context.buffer(bytes).map_err(Error::driver)?;
        // Drivers find the memory when a buffer is first used. A lack of it must show now, while
        // something else can still be evicted, and not when the kernel is launched.
        self.upload_queue.write(&buffer, &[0]).map_err(Error::driver)?;
        Ok(self.wrap(buffer))
    }

    unsafe fn buffer_over(&self, host: *mut u8, bytes: usize) -> Result<Buffer, Error> {
        // SAFETY: the caller promises that these bytes live long enough.
        Ok(self.wrap(unsafe { self.context.buffer_over(host, bytes) }.map_err(Error::driver)?))
    }

    unsafe fn upload(&self, from: HostArea, to: Area) -> Result<(), Error> {
        let (_driver, queue) = (self.lock_driver(), self.queue_for(to, &self.upload_queue));
        // SAFETY: the caller answers for the host's area.
        unsafe { queue.write_region(buffer_of(to.buffer), to.region, from.start, from.pitch) }
            .map_err(Error::driver)
    }

    unsafe fn download(&self, from: Area, to: HostArea) -> Result<(), Error> {
        let (_driver, queue) = (self.lock_driver(), self.queue_for(from, &self.download_queue));
        // SAFETY: the caller answers for the host's area.
        unsafe { queue.read_region(buffer_of(from.buffer), from.region, to.start, to.pitch) }
            .map_err(Error::driver)
    }

    fn run(&self, _: usize, implementation: &Implementation, call: &dyn Call) -> Run {
        let function: &Function = implementation.downcast_ref().expect("it is for OpenCL");
        let _driver = self.lock_driver();
        let task = DeviceTask::new(call, self);
        let called = catch_panic(|| function(&task));
        // The queue is finished even if the codelet failed, since its kernels may be using the
        // data.
        task.finish(called)
    }
}

/// Locking the driver here could deadlock, since data may be dropped on any thread, even by a
/// codelet that holds the lock.
impl Drop for OpenClBuffer {
    fn drop(&mut self) {
        if let Some(simulator) = &self.simulator {
            simulator.buffers_to_release.lock().push(self.buffer.clone());
        }
    }
}
