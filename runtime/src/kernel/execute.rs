//! A helper's job that launches a kernel through the task runtime, and sees what it wrote.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::build::{Benches, Target};
use super::plan::Plan;
use crate::helper::{Job, State};
use crate::opencl::{DeviceKind, Event, ImageFormat, ImageShape, Sampler, WorkSize, wire};
use crate::tasks::{Argument, Codelet, Data, DeviceTask, Error, Program, Runtime};

/// The zone on each side of a buffer.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Guard {
    pub bytes: usize,
    pub filler: u8,
}

impl Guard {
    /// The touched bytes nearest to a buffer of `length` bytes on each side, counted from its start.
    fn strays(self, all: &[u8], length: usize) -> impl Iterator<Item = i64> {
        let touched = |byte: &u8| *byte != self.filler;
        // Comparing a zone with itself, shifted, is much faster than a search.
        let is_dirty = |zone: &&[u8]| {
            zone.first().is_some_and(|first| touched(first) || zone[1..] != zone[..zone.len() - 1])
        };
        let early = Some(&all[..self.bytes]).filter(is_dirty);
        let early = early.and_then(|zone| zone.iter().rposition(touched));
        let late = Some(&all[self.bytes + length..]).filter(is_dirty);
        let late = late.and_then(|zone| zone.iter().position(touched));
        let early = early.map(|at| at as i64 - self.bytes as i64);
        early.into_iter().chain(late.map(|at| (length + at) as i64))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Value {
    Bytes(ByteBuf),
    Buffer(ByteBuf, Guard),
    /// Local memory of this size, or a null buffer.
    Unset(usize),
    /// With whether it is written.
    Image(ByteBuf, ImageShape, #[serde(with = "wire::ImageFormat")] ImageFormat, bool),
    Sampler(#[serde(with = "wire::Sampler")] Sampler),
}

/// One enqueue of the kernel, with some scalars replaced.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pass {
    #[serde(with = "wire::WorkSize")]
    pub size: WorkSize,
    pub scalars: Vec<(usize, Vec<u8>)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub kernel: String,
    pub values: Vec<Value>,
    pub passes: Vec<Pass>,
    /// Further runs from the same inputs, for timing.
    pub repeat: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Run(pub Target, pub Launch);

#[derive(Serialize, Deserialize)]
pub(crate) enum Phase {
    /// The driver has been compiling for a while.
    Compiling,
    Running,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Ran {
    /// For each argument, its bytes after the first run if they changed.
    pub changed: Vec<Option<ByteBuf>>,
    /// Each argument that was written outside, with the nearest such byte's offset from its start.
    pub strays: Vec<(usize, i64)>,
    pub kernel_us: Vec<f64>,
    pub transfer_us: f64,
    /// How long the driver took, after the enqueue, before the kernel started.
    pub compile_us: f64,
    /// Trace events, as JSON.
    pub trace: Vec<String>,
}

impl Ran {
    /// Each argument's bytes after the run.
    pub(super) fn contents<'a>(&'a self, plan: &'a Plan) -> Vec<&'a [u8]> {
        let both = plan.arguments.iter().zip(&self.changed);
        both.map(|(own, changed)| changed.as_ref().map_or(&own.data[..], |after| after)).collect()
    }
}

impl Job for Run {
    type Event = Phase;
    type Output = Ran;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(Phase)) -> Result<Ran, String> {
        let (runtime, loaded) = state.get::<Benches>().get(&self.0)?;
        run(runtime, loaded.program.clone(), self.1, emit).map_err(|error| error.to_string())
    }
}

fn run(
    runtime: &Runtime,
    program: Program,
    launch: Launch,
    emit: &mut dyn FnMut(Phase),
) -> Result<Ran, Error> {
    let launch = Arc::new(launch);
    let memory: Vec<(usize, &[u8], Guard, Data<u8>)> = launch
        .values
        .iter()
        .enumerate()
        .filter_map(|(index, value)| {
            let (bytes, guard) = match value {
                Value::Buffer(bytes, guard) => (bytes, *guard),
                Value::Image(bytes, ..) => (bytes, Guard::default()),
                _ => return None,
            };
            Some((index, &bytes[..], guard, runtime.padded(bytes, guard.bytes, guard.filler)))
        })
        .collect();
    let (sender, enqueued) = mpsc::channel();
    let shared = launch.clone();
    let codelet =
        Codelet::new(&launch.kernel).opencl(move |task| enqueue(task, &program, &shared, &sender));

    let mut ran = Ran { changed: vec![None; launch.values.len()], ..Ran::default() };
    let compiles_late = runtime.first_device().info.kind == DeviceKind::Cpu;
    for round in 0..=launch.repeat {
        let task = memory
            .iter()
            .fold(runtime.task(&codelet), |task, (.., data)| task.read_write(data))
            .submit()?;
        let (start, mut events, mut running, mut slow) =
            (Instant::now(), Vec::<Arc<Event>>::new(), round > 0, false);
        let profile = loop {
            let outcome = task.wait_for(Duration::from_millis(20));
            events.extend(enqueued.try_iter());
            if let Some(outcome) = outcome {
                break outcome?;
            } else if !running
                && events
                    .first()
                    .is_some_and(|first| !compiles_late || first.has_started().unwrap_or(true))
            {
                running = true;
                emit(Phase::Running);
            } else if !running && !slow && start.elapsed() > Duration::from_secs(1) {
                slow = true;
                emit(Phase::Compiling);
            }
        };
        let on_device = events
            .iter()
            .map(|event| event.duration())
            .sum::<Option<Duration>>()
            .unwrap_or(profile.length);
        ran.kernel_us.push(on_device.as_secs_f64() * 1e6);
        if round == 0 {
            ran.compile_us = profile.length.saturating_sub(on_device).as_secs_f64() * 1e6;
            ran.transfer_us = profile.transfer.as_secs_f64() * 1e6;
            for (index, before, guard, data) in &memory {
                let start = Instant::now();
                data.inspect(|all| {
                    ran.transfer_us += start.elapsed().as_secs_f64() * 1e6;
                    let after = &all[guard.bytes..][..before.len()];
                    ran.strays.extend(guard.strays(all, before.len()).map(|at| (*index, at)));
                    ran.changed[*index] = (after != *before).then(|| after.to_vec().into());
                })?;
            }
        }
        if round == launch.repeat || !ran.strays.is_empty() {
            break;
        }
        emit(Phase::Running);
        memory.iter().try_for_each(|(_, before, guard, data)| {
            data.block(0..1, guard.bytes..guard.bytes + before.len())?.set(before)
        })?;
    }
    ran.trace = runtime.take_trace().iter().map(ToString::to_string).collect();
    Ok(ran)
}

fn enqueue(
    task: &DeviceTask,
    program: &Program,
    launch: &Launch,
    enqueued: &mpsc::Sender<Arc<Event>>,
) -> Result<(), Error> {
    let (mut arguments, mut written_images, mut pieces) = (Vec::new(), Vec::new(), 0..);
    let mut piece = || task.piece(pieces.next().unwrap_or_default());
    for value in &launch.values {
        arguments.push(match value {
            Value::Bytes(bytes) => Argument::bytes(bytes),
            Value::Unset(bytes) => Argument::local::<u8>(*bytes),
            Value::Sampler(sampler) => (*sampler).into(),
            Value::Buffer(bytes, guard) => piece()?.part(guard.bytes, bytes.len())?,
            Value::Image(_, shape, format, written) => {
                let pixels = piece()?;
                let image = task.shaped_image(pixels, *shape, *format, *written)?;
                let argument = (&image).into();
                written_images.extend(written.then_some((image, pixels)));
                argument
            }
        });
    }
    for Pass { size, scalars } in &launch.passes {
        scalars.iter().for_each(|(index, bytes)| arguments[*index] = Argument::bytes(bytes));
        // SAFETY: none can be promised of the user's kernel. That is why this is a helper process,
        // which is thrown away after any sign of damage.
        let event = unsafe { task.launch_watched(program, &launch.kernel, size, &arguments) }?;
        event.into_iter().for_each(|event| _ = enqueued.send(event));
    }
    written_images.iter().try_for_each(|(image, pixels)| task.copy_back(image, *pixels))
}
