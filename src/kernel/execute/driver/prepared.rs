//! A launch that has its memory on the device: fills that, runs the kernel, and times it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use starpu_machine::api::opencl::{Buffer, ClError, Event, ImageAccess, ImageShape, Kernel};

use super::error::JobError;
use super::memory::GuardedMemory;
use super::program::{Compiled, OpenDevice};
use super::trace::{TracedRun, TracedUpload};
use super::watch::watch;
use crate::kernel::execute::fault::Activity;
use crate::kernel::execute::launch::{Binding, Guard, LaunchSetup, StrayWrite, Timings};

/// After a launch of more than this, the allocator is told to give its memory back to the system.
const LARGE_LAUNCH_BYTES: usize = 4 << 20;

pub struct PreparedLaunch {
    setup: LaunchSetup,
    is_traced: bool,
    kernel: Kernel,
    /// Each argument has an entry, which is `None` unless it is a buffer or an image.
    memory: Vec<Option<GuardedMemory>>,
    device: Arc<OpenDevice>,
    timings: Timings,
}

/// What the kernel is given in place of an argument's whole memory: the part between the guard
/// zones, or an image with the same contents. It must outlive the run.
struct Handle {
    /// An `image1d_buffer_t` keeps its pixels in a buffer of its own.
    _image_storage: Option<Buffer>,
    object: Buffer,
}

impl PreparedLaunch {
    pub fn new(compiled: &Compiled, setup: LaunchSetup, is_traced: bool) -> Result<Self, JobError> {
        let program =
            compiled.program.as_ref().map_err(|log| JobError::NotBuilt { log: log.0.clone() })?;
        let kernel = program.kernel(&setup.kernel)?;
        let device = compiled.device.clone();
        let mut memory = Vec::new();
        for binding in &setup.bindings {
            memory.push(match *binding {
                Binding::Buffer { bytes, guard } => {
                    Some(GuardedMemory::new(&device, bytes, guard)?)
                }
                Binding::Image { bytes, .. } => {
                    Some(GuardedMemory::new(&device, bytes, Guard::default())?)
                }
                _ => None,
            });
        }
        Ok(Self { setup, is_traced, kernel, memory, device, timings: Timings::default() })
    }

    pub fn write(&mut self, argument: usize, offset: usize, bytes: &[u8]) -> Result<(), JobError> {
        let memory = self.memory[argument].as_ref().ok_or(JobError::NoMemory)?;
        let start = Instant::now();
        self.device.queue.write_at(&memory.whole, memory.guard.bytes + offset, bytes)?;
        self.timings.transfer_us += microseconds(start.elapsed());
        Ok(())
    }

    pub fn read(
        &mut self,
        argument: usize,
        offset: usize,
        into: &mut [u8],
    ) -> Result<(), JobError> {
        let memory = self.memory[argument].as_ref().ok_or(JobError::NoMemory)?;
        let start = Instant::now();
        self.device.queue.read_at(&memory.whole, memory.guard.bytes + offset, into)?;
        self.timings.transfer_us += microseconds(start.elapsed());
        Ok(())
    }

    /// Runs the kernel once and then, unless it wrote outside its buffers, once for each repeat.
    /// Every run starts from the same inputs.
    pub fn run(&mut self, emit: &mut dyn FnMut(Activity)) -> Result<Vec<StrayWrite>, ClError> {
        let mut backups = Vec::new();
        if self.setup.repeat > 0 {
            for memory in self.memory.iter().flatten() {
                backups.push(memory.back_up(&self.device)?);
            }
        }
        watch(self.device.info.kind, emit, |on_enqueue| self.run_once(on_enqueue))?;
        let strays = self.stray_writes()?;
        if !strays.is_empty() {
            return Ok(strays);
        }
        for _ in 0..self.setup.repeat {
            emit(Activity::Running);
            for (memory, backup) in self.memory.iter().flatten().zip(&backups) {
                memory.restore(&self.device, backup)?;
            }
            self.run_once(&|_| ())?;
        }
        Ok(Vec::new())
    }

    pub fn keeps_inputs(&self) -> bool {
        self.setup.keeps_inputs
    }

    pub fn has_one_pass(&self) -> bool {
        self.setup.passes.len() == 1
    }

    pub fn finish(self) -> Timings {
        let is_large = self.content_bytes() > LARGE_LAUNCH_BYTES;
        drop(self.memory);
        if is_large {
            starpu_machine::os::return_freed_memory();
        }
        self.timings
    }

    fn content_bytes(&self) -> usize {
        self.memory.iter().flatten().map(|memory| memory.content_bytes).sum()
    }

    fn stray_writes(&self) -> Result<Vec<StrayWrite>, ClError> {
        let mut strays = Vec::new();
        for (argument, memory) in self.memory.iter().enumerate() {
            let Some(memory) = memory else { continue };
            let offsets = memory.stray_offsets(&self.device)?;
            strays.extend(offsets.into_iter().map(|offset| StrayWrite { argument, offset }));
        }
        Ok(strays)
    }

    fn run_once(&mut self, on_enqueue: &dyn Fn(Arc<Event>)) -> Result<(), ClError> {
        let start = Instant::now();
        let mut handles = Vec::new();
        for argument in 0..self.memory.len() {
            let handle = self.make_handle(argument)?;
            self.set_argument(argument, handle.as_ref())?;
            handles.push(handle);
        }
        let events = self.enqueue_passes(on_enqueue)?;
        self.copy_images_back(&handles)?;
        self.device.queue.finish()?;
        for event in &events {
            // A kernel's failure may show only in its event.
            event.is_complete()?;
        }
        self.record_run(start, &events);
        Ok(())
    }

    fn make_handle(&self, argument: usize) -> Result<Option<Handle>, ClError> {
        let OpenDevice { context, queue, .. } = &*self.device;
        let Some(memory) = &self.memory[argument] else { return Ok(None) };
        match self.setup.bindings[argument] {
            Binding::Buffer { bytes, guard } if guard.bytes > 0 => {
                let object = memory.whole.sub_buffer(guard.bytes, bytes)?;
                Ok(Some(Handle { object, _image_storage: None }))
            }
            Binding::Image { bytes, shape, format, writable } => {
                let storage = match shape {
                    ImageShape::LineOverBuffer(_) => Some(context.buffer(bytes)?),
                    _ => None,
                };
                let access = if writable { ImageAccess::ReadWrite } else { ImageAccess::ReadOnly };
                let image = context.image(shape, format, access, storage.as_ref())?;
                queue.buffer_to_image(&memory.whole, 0, &image, 0, shape.extent())?;
                Ok(Some(Handle { object: image, _image_storage: storage }))
            }
            _ => Ok(None),
        }
    }

    fn set_argument(&mut self, index: usize, handle: Option<&Handle>) -> Result<(), ClError> {
        let kernel = &mut self.kernel;
        let whole = self.memory[index].as_ref().map(|memory| &memory.whole);
        // SAFETY: the driver reads an argument as the type that the kernel declares for it, and
        // each binding was planned from that type.
        unsafe {
            match &self.setup.bindings[index] {
                Binding::Value(bytes) => kernel.set_value(index, bytes),
                Binding::NullBuffer => kernel.set_size_only(index, size_of::<usize>()),
                Binding::Local { bytes } => kernel.set_size_only(index, *bytes),
                Binding::Sampler(sampler) => {
                    kernel.set_sampler(index, &self.device.context, *sampler)
                }
                Binding::Buffer { .. } | Binding::Image { .. } => {
                    let object = handle.map(|handle| &handle.object).or(whole);
                    kernel.set_buffer(index, object.expect("a buffer or an image has memory"))
                }
            }
        }
    }

    fn enqueue_passes(
        &mut self,
        on_enqueue: &dyn Fn(Arc<Event>),
    ) -> Result<Vec<Arc<Event>>, ClError> {
        let mut events = Vec::new();
        for pass in &self.setup.passes {
            // SAFETY: nothing can be promised about the user's kernel. That is why this is a helper
            // process, which is thrown away after any sign of damage.
            let event = unsafe {
                for scalar in &pass.overrides {
                    self.kernel.set_value(scalar.argument, &scalar.bytes)?;
                }
                Arc::new(self.device.queue.launch(&self.kernel, &pass.size)?)
            };
            on_enqueue(event.clone());
            events.push(event);
        }
        Ok(events)
    }

    /// Puts what the kernel wrote to its images where [`Self::read`] finds it.
    fn copy_images_back(&self, handles: &[Option<Handle>]) -> Result<(), ClError> {
        for (argument, binding) in self.setup.bindings.iter().enumerate() {
            if let Binding::Image { shape, writable: true, .. } = binding
                && let Some(memory) = &self.memory[argument]
                && let Some(image) = &handles[argument]
            {
                let (queue, extent) = (&self.device.queue, shape.extent());
                queue.image_to_buffer(&image.object, extent, &memory.whole, 0)?;
            }
        }
        Ok(())
    }

    fn record_run(&mut self, start: Instant, events: &[Arc<Event>]) {
        let took = start.elapsed();
        let on_device =
            events.iter().map(|event| event.duration()).sum::<Option<_>>().unwrap_or(took);
        let is_first = self.timings.kernel_us.is_empty();
        if is_first {
            self.timings.compile_us = microseconds(took.saturating_sub(on_device));
        }
        if self.is_traced {
            let upload =
                TracedUpload { bytes: self.content_bytes(), length_us: self.timings.transfer_us };
            let run = TracedRun {
                device: &self.device.info.name,
                kernel: &self.setup.kernel,
                start_us: microseconds(start - self.device.opened_at),
                length_us: microseconds(took),
                upload: is_first.then_some(upload),
            };
            self.timings.trace.extend(run.events());
        }
        self.timings.kernel_us.push(microseconds(on_device));
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
