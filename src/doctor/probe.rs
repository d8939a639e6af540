//! Tries a device for real, one ability at a time, through the task runtime.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use starpu_machine::api::DeviceKind;
use starpu_machine::api::Slot;
use starpu_machine::api::opencl::{self, Context};
use starpu_machine::finding::{Check, Finding};
use starpu_machine::helper::{Fault, Helper, Job, State};
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings as MachineSettings;
use starpu_runtime::{Argument, Codelet, Error, ImageFormat, Program, Runtime, Settings, WorkSize};

const CODE: &str = "
kernel void affine(global uint *data, ulong offset, uint factor, uint term) {
    size_t at = offset + get_global_id(0);
    data[at] = data[at] * factor + term;
}
#ifdef __IMAGE_SUPPORT__
kernel void pixels(read_only image2d_t image, global float4 *out, ulong offset) {
    const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int at = get_global_id(0);
    out[offset + at] = read_imagef(image, exact, (int2)(at % 8, at / 8));
}
#endif";
/// A thousand times what the polled copy needs.
const POLL_PATIENCE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Ability {
    RoundTrip,
    Kernel,
    Pieces,
    ZeroCopy,
    Image,
    PolledCopy,
}

impl Ability {
    fn name(self) -> &'static str {
        match self {
            Self::RoundTrip => "data there and back",
            Self::Kernel => "a built kernel",
            Self::Pieces => "pieces at odd offsets",
            Self::ZeroCopy => "zero-copy coherence",
            Self::Image => "buffer to image",
            Self::PolledCopy => "a polled asynchronous copy",
        }
    }
}

/// Whether the device works, and the findings.
pub(super) fn try_device(
    device: &View,
    helper: &mut Helper,
    timeout: Duration,
) -> (bool, Vec<Finding>) {
    use Ability::*;
    let (label, info, mut passed, mut findings) =
        (device.label(), &device.info, Vec::new(), Vec::new());
    let applies = |&ability: &Ability| match ability {
        Image => info.images,
        ZeroCopy => info.kind == DeviceKind::Cpu,
        _ => true,
    };
    for ability in
        [RoundTrip, Kernel, Pieces, ZeroCopy, Image, PolledCopy].into_iter().filter(applies)
    {
        // All but the first may have to compile.
        let patience = if ability == RoundTrip { timeout } else { timeout * 3 };
        let Err(fault) = helper.call_timing(&Probe { slot: device.slot, ability }, patience) else {
            passed.push(ability.name());
            continue;
        };
        helper.discard();
        let summary = format!("{label} fails at {}: {fault}", ability.name());
        findings.push(match (ability, fault) {
            (PolledCopy, Fault::Failed(_)) => Finding::warning(Check::Device, summary, "OpenCL allows this, but StarPU hangs on such a driver; give it STARPU_DISABLE_ASYNCHRONOUS_OPENCL_COPY=1. This runtime is not affected."),
            (Image, _) => Finding::warning(Check::Device, summary, "Keep to buffers on this device, or update its driver."),
            (ZeroCopy, _) => Finding::warning(Check::Device, summary, "Set STARPU_OPENCL_ZERO_COPY=0, so that the runtime copies instead."),
            _ => return (false, vec![Finding::error(Check::Device, summary, "Look in dmesg for the device's errors, then reinstall or update its driver. If it is only slow, raise --timeout.")]),
        });
    }
    findings.insert(0, Finding::ok(Check::Device, format!("{label} works: {}", passed.join(", "))));
    (true, findings)
}

#[derive(Serialize, Deserialize)]
pub struct Probe {
    slot: Slot,
    ability: Ability,
}

/// The runtime of the device being tried, and the program built on it.
#[derive(Default)]
struct Current(Option<(Slot, Runtime, Program)>);

impl Job for Probe {
    type Error = String;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), String> {
        let current = &mut state.get::<Current>().0;
        let kept = current.take().filter(|(slot, ..)| *slot == self.slot);
        match self.ability {
            Ability::RoundTrip => round_trip(self.slot),
            Ability::PolledCopy => {
                drop(kept);
                polled_copy(self.slot)
            }
            _ => {
                let open = || {
                    start_runtime(self.slot)
                        .map(|runtime| (self.slot, runtime, Program::from_source(CODE)))
                };
                let (_, runtime, program) =
                    current.insert(kept.map_or_else(open, Ok).map_err(|error| error.to_string())?);
                self.attempt(runtime, program.clone()).map_err(|error| error.to_string())
            }
        }
    }
}

/// A runtime whose one worker drives the device in `slot`.
fn start_runtime(slot: Slot) -> Result<Runtime, Error> {
    let on_cpus = MachineSettings::default().with("STARPU_OPENCL_ON_CPUS", "1");
    let (machine, _) =
        Machine::in_process(&on_cpus.map_err(Error::codelet)?).map_err(Error::codelet)?;
    let device = machine.views().find(|device| device.slot == slot);
    let device = device.ok_or_else(|| Error::codelet("the driver no longer lists this device"))?;
    if let Some(reason) = &device.exclusion {
        return Err(Error::codelet(reason.to_string()));
    }
    let settings = Settings::default()
        .with("STARPU_OPENCL_ON_CPUS", "1")?
        .with("STARPU_WORKERS_OPENCLID", device.card.to_string())?
        .with("STARPU_NCPU", "0")?
        .with("STARPU_WORKERS_NOBIND", "1")?
        .with("STARPU_OPENCL_PIPELINE", "0")?;
    Runtime::start(&settings)
}

fn varied_values(count: usize) -> Vec<u32> {
    (0..count as u32).map(|index| index.wrapping_mul(2_654_435_761)).collect()
}

fn round_trip(slot: Slot) -> Result<(), String> {
    let context = Context::open(opencl::device(slot).map_err(|gone| gone.to_string())?.0)?;
    let (sent, mut returned) = (varied_values(1 << 16), vec![0u32; 1 << 16]);
    let (queue, buffer) = (context.queue()?, context.buffer(size_of_val(&sent[..]))?);
    queue.write(&buffer, bytemuck::cast_slice(&sent))?;
    queue.read(&buffer, bytemuck::cast_slice_mut(&mut returned))?;
    same(&returned, &sent).map_err(|error| error.to_string())
}

/// Starts a non-blocking copy and only polls it, as StarPU does.
fn polled_copy(slot: Slot) -> Result<(), String> {
    static BYTES: [u8; 4096] = [1; 4096];
    let context = Context::open(opencl::device(slot).map_err(|gone| gone.to_string())?.0)?;
    let (queue, buffer) = (context.queue()?, context.buffer(BYTES.len())?);
    let (start, copy) = (Instant::now(), queue.start_write(&buffer, &BYTES)?);
    while !copy.is_complete()? {
        if start.elapsed() > POLL_PATIENCE {
            queue.finish()?;
            return Err("it does not finish until it is waited for".into());
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(())
}

fn same<T: PartialEq>(actual: &[T], expected: &[T]) -> Result<(), Error> {
    let wrong = actual.iter().zip(expected).position(|(actual, expected)| actual != expected);
    wrong.map_or(Ok(()), |index| {
        Err(Error::codelet(format!("wrong data came back, first at element {index}")))
    })
}

impl Probe {
    fn attempt(&self, runtime: &Runtime, program: Program) -> Result<(), Error> {
        // One length for every launch, so that a driver that compiles for each size does so once.
        const PIECE: usize = 1001;
        let mut values = varied_values(7 * PIECE);
        let (data, code) = (runtime.vector(&values), program.clone());
        let affine = Codelet::new("affine").opencl(move |task| {
            // SAFETY: one work-item for each element of the piece, which the task writes.
            unsafe {
                task.launch(
                    &code,
                    "affine",
                    WorkSize::new([PIECE]),
                    &[task.piece(0)?.into(), Argument::value(3u32), Argument::value(1u32)],
                )
            }
        });
        let pieces: &[usize] = match self.ability {
            Ability::Image => return image(runtime, program),
            Ability::Kernel => &[0],
            _ => &[1, 5, 3, 1],
        };
        for (round, &piece) in pieces.iter().enumerate() {
            let (own, handle) = (&mut values[piece * PIECE..][..PIECE], &data.split(7)[piece]);
            if self.ability == Ability::ZeroCopy {
                own.fill(round as u32);
                handle.set(own)?;
            }
            runtime.task(&affine).read_write(handle).run()?;
            own.iter_mut().for_each(|value| *value = value.wrapping_mul(3).wrapping_add(1));
        }
        same(&data.gather()?, &values)
    }
}

fn image(runtime: &Runtime, program: Program) -> Result<(), Error> {
    let values: Vec<_> =
        (0..32).map(|index| [0.0, 0.25, 0.5, 0.75].map(|part: f32| index as f32 + part)).collect();
    let (matrix, out) = (runtime.matrix(&values, 4, 8, 8)?, runtime.vector(&[[0f32; 4]; 32]));
    let copy = Codelet::new("pixels").opencl(move |task| {
        let image = task.image(task.piece(0)?, ImageFormat::RGBA_FLOAT)?;
        // SAFETY: one work-item for each of the 32 pixels and elements.
        unsafe {
            task.launch(
                &program,
                "pixels",
                WorkSize::new([32]),
                &[(&image).into(), task.piece(1)?.into()],
            )
        }
    });
    runtime.task(&copy).read(&matrix).write(&out).run()?;
    same(&out.gather()?, &values)
}
