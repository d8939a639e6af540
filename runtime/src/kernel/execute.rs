//! A helper's jobs that build a program and launch its kernels, through the task runtime.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::os::fd::IntoRawFd;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::element::{Element, SCALARS};
use crate::helper::{Job, State};
use crate::opencl::{
    AddressSpace, DeviceKind, Event, ImageFormat, ImageShape, Parameter, Sampler, Signature,
    WorkSize,
};
use crate::tasks::{Argument, Codelet, Data, DeviceTask, Error, Program, Runtime};

/// A program for one device. Each job carries it, since a helper may have been started afresh.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Target {
    pub slot: usize,
    pub code: String,
    pub options: String,
    pub includes: Vec<std::ffi::OsString>,
    pub traced: bool,
}

/// Each device's runtime, with the program it was last given.
#[derive(Default)]
pub(crate) struct Benches(HashMap<usize, (Runtime, Option<(Target, Program)>)>);

impl Benches {
    fn get(&mut self, target: &Target) -> Result<(&Runtime, Program), String> {
        let (runtime, last) = match self.0.entry(target.slot) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(closed) => closed.insert((
                Runtime::on_device(target.slot, target.traced)
                    .map_err(|error| error.to_string())?,
                None,
            )),
        };
        last.take_if(|(own, _)| own != target);
        Ok((runtime, last.get_or_insert_with(|| (target.clone(), target.program(""))).1.clone()))
    }
}

impl Target {
    fn program(&self, appendix: &str) -> Program {
        let mut options = format!("-cl-kernel-arg-info {}", self.options);
        for folder in &self.includes {
            // Drivers split options at blanks and agree on no quoting, so such a folder gets another name.
            let plain = folder
                .to_str()
                .filter(|name| !name.contains([' ', '"', '\'', '\t', '\\']))
                .map(String::from);
            let name = plain.or_else(|| {
                Some(format!("/proc/self/fd/{}", std::fs::File::open(folder).ok()?.into_raw_fd()))
            });
            name.iter().for_each(|name| _ = write!(options, " -I {name}"));
        }
        Program::from_source(format!("{}\n{appendix}", self.code)).with_options(options)
    }
}

/// Builds a program and describes its kernels.
#[derive(Serialize, Deserialize)]
pub(crate) struct Build {
    pub target: Target,
    /// Whether to find out what typedefs and structs are, which takes a second build.
    pub resolve_types: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Described {
    pub signature: Signature,
    /// For each parameter, its type or the type it points to.
    pub elements: Vec<Element>,
}

impl Job for Build {
    type Event = ();
    /// The kernels, or the compiler's log.
    type Output = Result<Vec<Described>, String>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Self::Output, String> {
        let (runtime, program) = state.get::<Benches>().get(&self.target)?;
        let built = match runtime.first_device().build(&program) {
            Err(Error::Build(log)) => return Ok(Err(log)),
            built => built.map_err(|error| error.to_string())?,
        };
        let signatures =
            built.kernel_names()?.into_iter().map(|name| built.kernel(&name)?.signature(name));
        let signatures: Vec<_> = signatures.collect::<Result<_, _>>()?;
        let mut unknown: Vec<_> = signatures
            .iter()
            .flat_map(|signature| &signature.parameters)
            .filter_map(|parameter| element_of(parameter).err())
            .collect();
        unknown.sort();
        unknown.dedup();
        let resolved = if self.resolve_types && !unknown.is_empty() {
            resolve(runtime, &self.target, &unknown)?
        } else {
            Vec::new()
        };
        let lookup = |name| {
            unknown
                .iter()
                .zip(&resolved)
                .find(|(own, _)| **own == name)
                .map_or(Element::opaque(1), |(_, element)| *element)
        };
        let describe = |signature: Signature| Described {
            elements: signature
                .parameters
                .iter()
                .map(|own| element_of(own).unwrap_or_else(lookup))
                .collect(),
            signature,
        };
        Ok(Ok(signatures.into_iter().map(describe).collect()))
    }
}

/// The error is an expression for a type that only the compiler knows.
fn element_of(parameter: &Parameter) -> Result<Element, String> {
    let name = parameter.type_name.trim_end_matches(['*', ' ']);
    match Element::parse(name) {
        Some(element) => Ok(element),
        None if name == "void" => Ok(Element::opaque(16)),
        None if name == "sampler_t"
            || ["image1d_", "image2d_", "image3d_"].iter().any(|image| name.contains(image)) =>
        {
            Ok(Element::opaque(1))
        }
        None if parameter.space != AddressSpace::Private && name == parameter.type_name => {
            Err(format!("__typeof__(*({name})0)"))
        }
        None => Err(name.into()),
    }
}

/// Drivers leave typedefs unresolved, so a kernel is appended that asks the compiler.
fn resolve(runtime: &Runtime, target: &Target, types: &[String]) -> Result<Vec<Element>, String> {
    let has =
        |extension: &str| runtime.first_device().info.extensions.iter().any(|own| own == extension);
    let usable = SCALARS.iter().filter(|(name, _)| {
        (*name != "half" || has("cl_khr_fp16")) && (*name != "double" || has("cl_khr_fp64"))
    });
    let known: Vec<_> = usable
        .flat_map(|&(_, scalar)| [1, 2, 3, 4, 8, 16].map(|lanes| Element::of(scalar, lanes)))
        .collect();
    let ask = |with_builtin: bool| {
        let mut code: String = ["cl_khr_fp16", "cl_khr_fp64"]
            .iter()
            .filter(|name| has(name))
            .map(|name| format!("#pragma OPENCL EXTENSION {name} : enable\n"))
            .collect();
        code += "kernel void starpu_types(global uint *starpu_out, ulong starpu_at) {\n";
        for (index, name) in types.iter().enumerate() {
            let matches = known.iter().zip(1..).filter(|_| with_builtin).map(|(element, code)| {
                format!("__builtin_types_compatible_p({name}, {element}) ? {code} : ")
            });
            _ = writeln!(
                code,
                "starpu_out[{}] = sizeof({name}); starpu_out[{}] = {}0;",
                2 * index,
                2 * index + 1,
                matches.collect::<String>()
            );
        }
        let (program, answers) =
            (target.program(&(code + "}\n")), runtime.vector(&vec![[0u32; 2]; types.len()]));
        // SAFETY: the kernel writes two words for each type, and the vector is whole.
        let codelet = Codelet::new("types").opencl(move |task| unsafe {
            task.launch(&program, "starpu_types", WorkSize::new([1]), &[task.piece(0)?.into()])
        });
        runtime.task(&codelet).write(&answers).run().and_then(|_| answers.gather())
    };
    let answers = ask(true).or_else(|_| ask(false)).map_err(|error| {
        format!("the sizes of {} could not be found: {error}", types.join(", "))
    })?;
    let element = |[bytes, code]: [u32; 2]| {
        known
            .get((code as usize).wrapping_sub(1))
            .copied()
            .unwrap_or(Element::opaque(bytes as usize))
    };
    Ok(answers.into_iter().map(element).collect())
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Value {
    Bytes(ByteBuf),
    /// With the bytes of guard on each side.
    Buffer(ByteBuf, usize),
    /// Local memory of this size, or a null buffer.
    Unset(usize),
    /// With whether it is written.
    Image(ByteBuf, ImageShape, ImageFormat, bool),
    Sampler(Sampler),
}

/// One enqueue of the kernel, with some scalars replaced.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Pass {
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

/// Each buffer has its own, so that a copy from one guard to another shows. As floats they are small.
fn guard_byte(argument: usize) -> u8 {
    0xA1 + (argument % 23) as u8
}

impl Job for Run {
    type Event = Phase;
    type Output = Ran;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(Phase)) -> Result<Ran, String> {
        let (runtime, program) = state.get::<Benches>().get(&self.0)?;
        run(runtime, program, self.1, emit).map_err(|error| error.to_string())
    }
}

fn run(
    runtime: &Runtime,
    program: Program,
    launch: Launch,
    emit: &mut dyn FnMut(Phase),
) -> Result<Ran, Error> {
    let launch = Arc::new(launch);
    let memory: Vec<(usize, &[u8], usize, Data<u8>)> = launch
        .values
        .iter()
        .enumerate()
        .filter_map(|(index, value)| {
            let (bytes, guard) = match value {
                Value::Buffer(bytes, guard) => (bytes, *guard),
                Value::Image(bytes, ..) => (bytes, 0),
                _ => return None,
            };
            Some((index, &bytes[..], guard, runtime.padded(bytes, guard, guard_byte(index))))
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
                    let (after, past) = all[*guard..].split_at(before.len());
                    let touched = |byte: &u8| *byte != guard_byte(*index);
                    let is_clean = |zone: &[u8]| {
                        zone.first().is_none_or(|first| {
                            !touched(first) && zone[1..] == zone[..zone.len() - 1]
                        })
                    };
                    let early = (!is_clean(&all[..*guard]))
                        .then(|| all[..*guard].iter().rposition(touched))
                        .flatten()
                        .map(|at| at as i64 - *guard as i64);
                    let late = (!is_clean(past))
                        .then(|| past.iter().position(touched))
                        .flatten()
                        .map(|at| (before.len() + at) as i64);
                    ran.strays.extend(early.into_iter().chain(late).map(|offset| (*index, offset)));
                    ran.changed[*index] = (after != *before).then(|| after.to_vec().into());
                })?;
            }
        }
        if round == launch.repeat || !ran.strays.is_empty() {
            break;
        }
        emit(Phase::Running);
        memory.iter().try_for_each(|(_, before, guard, data)| {
            data.block(0..1, *guard..guard + before.len())?.set(before)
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
            Value::Buffer(bytes, guard) => piece()?.part(*guard, bytes.len())?,
            Value::Image(_, shape, format, written) => {
                let pixels = piece()?;
                let image = task.shaped_image(pixels, *shape, *format)?;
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
