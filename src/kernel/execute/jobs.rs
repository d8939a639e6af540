//! In a helper: the jobs that put a launch's memory on the device, run the kernel, and read back.
//!
//! Contents travel in chunks, straight to and from the device, so that a large buffer is never held
//! here a second time.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use serde_json::json;

use crate::kernel::execute::build::{OpenDevice, Programs, Source};
use crate::kernel::execute::launch::{Guard, Launch, Phase, StrayWrite, Timings, Value};
use starpu_machine::api::DeviceKind;
use starpu_machine::api::opencl::{Buffer, ClError, Event, ImageAccess, ImageShape, Kernel};
use starpu_machine::helper::{Job, State};

const LARGE_LAUNCH_BYTES: usize = 4 << 20;
const WATCH_EVERY: Duration = Duration::from_millis(20);
/// A launch that has not started after this long is said to be compiling.
const SLOW_COMPILE: Duration = Duration::from_secs(1);

/// A buffer's or an image's bytes on the device, between their guard zones.
struct Memory {
    whole: Buffer,
    bytes: usize,
    guard: Guard,
}

impl Memory {
    fn new(device: &OpenDevice, bytes: usize, guard: Guard) -> Result<Self, ClError> {
        let whole = device.context.buffer(bytes + 2 * guard.bytes)?;
        if guard.bytes > 0 {
            let zone = vec![guard.filler; guard.bytes];
            device.queue.write_at(&whole, 0, &zone)?;
            device.queue.write_at(&whole, guard.bytes + bytes, &zone)?;
        }
        Ok(Self { whole, bytes, guard })
    }

    fn whole_bytes(&self) -> usize {
        self.bytes + 2 * self.guard.bytes
    }

    /// The touched bytes that are nearest to the contents on each side, counted from their start.
    fn stray_offsets(&self, device: &OpenDevice) -> Result<Vec<i64>, ClError> {
        let Guard { bytes: zone_bytes, filler } = self.guard;
        if zone_bytes == 0 {
            return Ok(Vec::new());
        }
        let (clean, mut zone) = (vec![filler; zone_bytes], vec![0; zone_bytes]);
        let mut offsets = Vec::new();
        device.queue.read_at(&self.whole, 0, &mut zone)?;
        // Comparing the whole zone first is much faster than a search.
        if zone != clean {
            let last = zone.iter().rposition(|&byte| byte != filler);
            offsets.extend(last.map(|last| last as i64 - zone_bytes as i64));
        }
        device.queue.read_at(&self.whole, zone_bytes + self.bytes, &mut zone)?;
        if zone != clean {
            let first = zone.iter().position(|&byte| byte != filler);
            offsets.extend(first.map(|first| (self.bytes + first) as i64));
        }
        Ok(offsets)
    }
}

/// The launch that the helper is working on.
struct Current {
    launch: Launch,
    kernel: Kernel,
    /// For each argument.
    memory: Vec<Option<Memory>>,
    device: Arc<OpenDevice>,
    timings: Timings,
}

fn current(state: &mut State) -> Result<&mut Current, String> {
    state.get::<Option<Current>>().as_mut().ok_or("no launch was prepared".into())
}

/// Makes room on the device for a launch.
#[derive(Serialize, Deserialize)]
pub struct Prepare(pub Source, pub Launch);

impl Job for Prepare {
    type Error = String;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), String> {
        let Self(source, launch) = self;
        *state.get::<Option<Current>>() = None;
        let compiled = state.get::<Programs>().get(&source)?;
        let kernel = compiled.program.as_ref()?.kernel(&launch.kernel)?;
        let device = compiled.device.clone();
        let allocate = |value: &Value| match *value {
            Value::Buffer { bytes, guard } => Memory::new(&device, bytes, guard).map(Some),
            Value::Image { bytes, .. } => Memory::new(&device, bytes, Guard::default()).map(Some),
            _ => Ok(None),
        };
        let memory = launch.values.iter().map(allocate).collect::<Result<_, _>>()?;
        *state.get() =
            Some(Current { launch, kernel, memory, device, timings: Timings::default() });
        Ok(())
    }
}

/// Writes one chunk of an argument's contents.
#[derive(Serialize, Deserialize)]
pub struct Upload {
    pub argument: usize,
    pub offset: usize,
    pub bytes: ByteBuf,
}

impl Job for Upload {
    type Error = String;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), String> {
        let Current { memory, device, timings, .. } = current(state)?;
        let memory = memory[self.argument].as_ref().ok_or("the argument has no memory")?;
        let start = Instant::now();
        device.queue.write_at(&memory.whole, memory.guard.bytes + self.offset, &self.bytes)?;
        timings.transfer_us += microseconds(start.elapsed());
        Ok(())
    }
}

/// Reads one chunk of an argument's contents.
#[derive(Serialize, Deserialize)]
pub struct Download {
    pub argument: usize,
    pub offset: usize,
    pub length: usize,
}

impl Job for Download {
    type Error = String;
    type Event = ();
    type Output = ByteBuf;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<ByteBuf, String> {
        let Current { memory, device, timings, .. } = current(state)?;
        let memory = memory[self.argument].as_ref().ok_or("the argument has no memory")?;
        let mut bytes = vec![0; self.length];
        let start = Instant::now();
        device.queue.read_at(&memory.whole, memory.guard.bytes + self.offset, &mut bytes)?;
        timings.transfer_us += microseconds(start.elapsed());
        Ok(bytes.into())
    }
}

/// Frees the launch's memory, and returns its times.
#[derive(Serialize, Deserialize)]
pub struct Finish;

impl Job for Finish {
    type Error = String;
    type Event = ();
    type Output = Timings;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Timings, String> {
        let Some(Current { memory, timings, .. }) = state.get::<Option<Current>>().take() else {
            return Ok(Timings::default());
        };
        let freed_bytes: usize = memory.into_iter().flatten().map(|memory| memory.bytes).sum();
        if freed_bytes > LARGE_LAUNCH_BYTES {
            starpu_machine::os::return_freed_memory();
        }
        Ok(timings)
    }
}

/// Runs the prepared launch, and again for each repeat unless it wrote outside its buffers.
#[derive(Serialize, Deserialize)]
pub struct Run;

impl Job for Run {
    type Error = String;
    type Event = Phase;
    type Output = Vec<StrayWrite>;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(Phase)) -> Result<Self::Output, String> {
        let current = current(state)?;
        let inputs = if current.launch.repeat > 0 { current.copy_inputs()? } else { Vec::new() };
        current.run_watched(emit)?;
        let strays = current.stray_writes()?;
        for _ in (0..current.launch.repeat).take_while(|_| strays.is_empty()) {
            emit(Phase::Running);
            for (memory, input) in current.memory.iter().flatten().zip(&inputs) {
                current.device.queue.copy(input, &memory.whole, memory.whole_bytes())?;
            }
            current.run_once(&|_| ())?;
        }
        Ok(strays)
    }
}

impl Current {
    fn copy_inputs(&self) -> Result<Vec<Buffer>, ClError> {
        let copy = |memory: &Memory| {
            let input = self.device.context.buffer(memory.whole_bytes())?;
            self.device.queue.copy(&memory.whole, &input, memory.whole_bytes()).map(|()| input)
        };
        self.memory.iter().flatten().map(copy).collect()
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

    /// Runs the kernel on another thread, so that this one can tell compiling from running.
    fn run_watched(&mut self, emit: &mut dyn FnMut(Phase)) -> Result<(), ClError> {
        // Only CPU drivers compile after the enqueue, and others may never report a start.
        let compiles_late = self.device.info.kind == DeviceKind::Cpu;
        let (sender, enqueued) = mpsc::channel();
        std::thread::scope(|scope| {
            // Drivers compile on the calling thread, and expect a main thread's stack.
            let runner = std::thread::Builder::new()
                .stack_size(8 << 20)
                .spawn_scoped(scope, move || self.run_once(&|event| _ = sender.send(event)))
                .expect("a thread can be started");
            let (start, mut first_event) = (Instant::now(), None::<Arc<Event>>);
            let (mut is_running, mut is_slow) = (false, false);
            loop {
                match enqueued.recv_timeout(WATCH_EVERY) {
                    Ok(event) => _ = first_event.get_or_insert(event),
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                    Err(mpsc::RecvTimeoutError::Timeout) if is_running => {}
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        is_running = first_event.as_ref().is_some_and(|event| {
                            !compiles_late || event.has_started().unwrap_or(true)
                        });
                        if is_running {
                            emit(Phase::Running);
                        } else if !is_slow && start.elapsed() > SLOW_COMPILE {
                            is_slow = true;
                            emit(Phase::Compiling);
                        }
                    }
                }
            }
            runner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Enqueues every pass, waits for them, and notes the times.
    fn run_once(&mut self, on_enqueue: &dyn Fn(Arc<Event>)) -> Result<(), ClError> {
        let start = Instant::now();
        let objects = self.set_arguments()?;
        let queue = &self.device.queue;
        let mut events = Vec::new();
        for pass in &self.launch.passes {
            // SAFETY: none can be promised of the user's kernel. That is why this is a helper
            // process, which is thrown away after any sign of damage.
            let event = unsafe {
                for (argument, bytes) in &pass.scalars {
                    self.kernel.set_value(*argument, bytes)?;
                }
                Arc::new(queue.launch(&self.kernel, &pass.size)?)
            };
            on_enqueue(event.clone());
            events.push(event);
        }
        for ((value, memory), object) in self.launch.values.iter().zip(&self.memory).zip(&objects) {
            if let (Value::Image { shape, is_written: true, .. }, Some(memory), Some(image)) =
                (value, memory, object.last())
            {
                queue.image_to_buffer(image, shape.extent(), &memory.whole, 0)?;
            }
        }
        queue.finish()?;
        // A kernel's failure may show only in its event.
        events.iter().try_for_each(|event| event.is_complete().map(drop))?;

        let took = start.elapsed();
        let on_device =
            events.iter().map(|event| event.duration()).sum::<Option<_>>().unwrap_or(took);
        if self.timings.kernel_us.is_empty() {
            self.timings.compile_us = microseconds(took.saturating_sub(on_device));
        }
        if self.launch.is_traced {
            self.trace(start, took);
        }
        self.timings.kernel_us.push(microseconds(on_device));
        Ok(())
    }

    /// Returns what had to be made for each argument, which must outlive the launch. The last of
    /// an argument's objects is the one that the kernel gets.
    fn set_arguments(&mut self) -> Result<Vec<Vec<Buffer>>, ClError> {
        let OpenDevice { context, queue, .. } = &*self.device;
        let mut all_objects = Vec::new();
        for (index, (value, memory)) in self.launch.values.iter().zip(&self.memory).enumerate() {
            let mut objects = Vec::new();
            match (value, memory) {
                (Value::Buffer { bytes, guard }, Some(memory)) if guard.bytes > 0 => {
                    objects.push(memory.whole.sub_buffer(guard.bytes, *bytes)?);
                }
                (&Value::Image { bytes, shape, format, is_written }, Some(memory)) => {
                    if matches!(shape, ImageShape::LineOverBuffer(_)) {
                        objects.push(context.buffer(bytes)?);
                    }
                    let access =
                        if is_written { ImageAccess::ReadWrite } else { ImageAccess::ReadOnly };
                    let image = context.image(shape, format, access, objects.first())?;
                    queue.buffer_to_image(&memory.whole, 0, &image, 0, shape.extent())?;
                    objects.push(image);
                }
                _ => {}
            }
            // SAFETY: each value was planned from the type that the kernel declares for it.
            unsafe {
                match (value, memory) {
                    (_, Some(memory)) => {
                        self.kernel.set_buffer(index, objects.last().unwrap_or(&memory.whole))
                    }
                    (Value::Bytes(bytes), _) => self.kernel.set_value(index, bytes),
                    (Value::Sampler(sampler), _) => {
                        self.kernel.set_sampler(index, context, *sampler)
                    }
                    (Value::Unset(bytes), _) => self.kernel.set_size_only(index, *bytes),
                    (Value::Buffer { .. } | Value::Image { .. }, None) => Ok(()),
                }
            }?;
            all_objects.push(objects);
        }
        Ok(all_objects)
    }

    /// Adds a run to the trace, in Chrome's format, and before the first run its uploads.
    fn trace(&mut self, start: Instant, took: Duration) {
        const KERNELS: u32 = 1;
        const TRANSFERS: u32 = 2;
        let (process, device) = (std::process::id(), &self.device.info.name);
        let is_first = self.timings.kernel_us.is_empty();
        let uploaded = self.memory.iter().flatten().filter(|_| is_first).map(|memory| memory.bytes);
        let details = json!({ "delay_us": 0.0, "bytes_moved": uploaded.sum::<usize>() });
        let name_track = |track: u32, name: &str| json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": { "name": name } });
        let slice = |track: u32, start_us: f64, length_us: f64| {
            json!({
                "ph": "X", "name": self.launch.kernel, "pid": process, "tid": track,
                "ts": start_us, "dur": length_us, "args": details,
            })
        };
        let (start_us, upload_us) =
            (microseconds(start - self.device.opened_at), self.timings.transfer_us);
        let mut events = Vec::new();
        if is_first {
            events.push(name_track(KERNELS, device));
            events.push(name_track(TRANSFERS, &format!("{device} transfers")));
            events.push(slice(TRANSFERS, start_us - upload_us, upload_us));
        }
        events.push(slice(KERNELS, start_us, microseconds(took)));
        self.timings.trace.extend(events.iter().map(ToString::to_string));
    }
}

fn microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
