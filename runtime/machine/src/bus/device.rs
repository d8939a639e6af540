//! A helper's jobs that measure the link to an OpenCL device.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use super::curve::{Curve, Estimate};
use super::figures::{Direction, Extras, Transfer};
use super::host::{CopyOnHost, Pattern, Placement, Spare, allocate};
use super::sweep::{Channel, Clock, Effort, Plan, repeat, sweep};
use crate::api::DeviceKind;
use crate::api::opencl::{self, Buffer, Context, Kernel, Queue, WorkSize};
use crate::api::{Memory, Slot};
use crate::helper::{Job, State};
use crate::inventory::{Machine, View};
use crate::settings::Settings;
use crate::threads::{side_by_side, side_by_side_with};
use crate::topology::Sysroot;
use crate::topology::pci::{self, Hop};

/// An open device with a buffer on it.
struct Link {
    queue: Queue,
    buffer: Buffer,
    /// A kernel that does nothing, once it has been built.
    empty_kernel: OnceLock<Result<Kernel, String>>,
    context: Context,
    plan: Plan,
    is_cpu: bool,
}

/// By slot.
#[derive(Default)]
struct Links(HashMap<Slot, Link>);

impl Links {
    fn get(&mut self, slot: Slot, effort: Effort) -> Result<&Link, String> {
        match self.0.entry(slot) {
            Entry::Occupied(open) => Ok(open.into_mut()),
            Entry::Vacant(closed) => Ok(closed.insert(Link::open(slot, effort)?)),
        }
    }
}

fn plan(slot: Slot, effort: Effort) -> Result<Plan, String> {
    let (_, info) = opencl::device(slot).map_err(|gone| gone.to_string())?;
    let room = (info.max_allocation_bytes / 2).min(info.memory_bytes / 8);
    Ok(if info.kind == DeviceKind::Cpu {
        Plan::within_host(effort, room)
    } else {
        Plan::new(effort, room)
    })
}

impl Link {
    fn open(slot: Slot, effort: Effort) -> Result<Self, String> {
        let (id, info) = opencl::device(slot).map_err(|gone| gone.to_string())?;
        let (context, plan) = (Context::open(id)?, plan(slot, effort)?);
        Ok(Self {
            queue: context.queue()?,
            buffer: context.buffer(plan.largest)?,
            empty_kernel: OnceLock::new(),
            context,
            plan,
            is_cpu: info.kind == DeviceKind::Cpu,
        })
    }

    fn empty_kernel(&self) -> Result<&Kernel, String> {
        let build = || {
            let program = self.context.build("kernel void nothing() {}", "");
            Ok(program.map_err(|error| error.to_string())?.kernel("nothing")?)
        };
        self.empty_kernel.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// The curves up and down. The data makes the whole round trip and is then checked.
    fn curves(&self, host: &mut [u8], alive: &mut dyn FnMut()) -> Result<[Curve; 2], String> {
        let (pattern, clock) = (Pattern::fresh(), Instant::now());
        pattern.fill(host);
        let up = sweep(&mut Upload(self, host), &clock, self.plan, alive)?;
        let mut plan = self.plan;
        plan.largest = up.largest().bytes as usize;
        pattern.spoil(&mut host[..plan.largest], 4096);
        let down = sweep(&mut Download(self, host, pattern), &clock, plan, alive)?;
        pattern.check(&host[..down.largest().bytes as usize])?;
        Ok([up, down])
    }

    /// `host` is pinned and `bytes` takes a bearable time, `copy_us`, to download.
    fn extras(&self, host: &mut [u8], copy_us: f64, count: usize) -> Result<Extras, String> {
        let Self { queue, buffer, context, .. } = self;
        let (bytes, other, second) = (host.len(), context.queue()?, context.buffer(host.len())?);
        let pattern = Pattern::fresh();
        pattern.fill(host);
        queue.write(buffer, host)?;
        let within = repeat(count, || queue.copy(buffer, &second, bytes))?;
        // The download checks the copy within the device as well.
        let (down, up) = host.split_at_mut(bytes / 2);
        pattern.spoil(down, 4096);
        let both = repeat(count, || queue.exchange(buffer, up, &other, &second, down))?;
        pattern.check(down)?;
        let map = (0..3).map(|_| {
            // The device's copy must be the newer one, or the driver may skip the transfer.
            queue.copy(&second, buffer, bytes)?;
            let start = Instant::now();
            queue.sync_to_host(buffer, 0, bytes).map(|()| start.now_us().max(1e-3))
        });
        let map = Estimate::of(&map.collect::<Result<Vec<_>, _>>()?);
        let rate = |time: Estimate| time.rate(bytes as u64).rounded();
        Ok(Extras {
            both_ways_mb_s: rate(both),
            within_device_mb_s: rate(within),
            map_mb_s: (map.median > copy_us / 4.0).then(|| rate(map)),
        })
    }
}

struct Upload<'a>(&'a Link, &'a [u8]);

impl Channel for Upload<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), String> {
        Ok(self.0.queue.write(&self.0.buffer, &self.1[..bytes])?)
    }
}

struct Download<'a>(&'a Link, &'a mut [u8], Pattern);

impl Channel for Download<'_> {
    fn copy(&mut self, bytes: usize) -> Result<(), String> {
        Ok(self.0.queue.read(&self.0.buffer, &mut self.1[..bytes])?)
    }

    fn prepare(&mut self, bytes: usize) {
        self.2.spoil(&mut self.1[..bytes], usize::MAX);
    }

    fn check(&mut self, bytes: usize) -> Result<(), String> {
        self.2.check_ends(&self.1[..bytes])
    }
}

/// Opens devices side by side, and touches host buffers meanwhile. It only saves time: what fails
/// here fails again, and is reported, when its device is measured.
#[derive(Serialize, Deserialize)]
pub struct Open {
    pub slots: Vec<Slot>,
    pub effort: Effort,
    pub placement: Placement,
    pub buffers: usize,
    /// Without slots: whether the host's copies stay within one NUMA node.
    pub within_node: bool,
}

impl Job for Open {
    type Error = String;
    type Event = ();
    type Output = ();

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<(), String> {
        let sizes = self.slots.iter().flat_map(|&slot| plan(slot, self.effort));
        let bytes = sizes
            .map(|plan| plan.largest)
            .max()
            .unwrap_or(CopyOnHost::plan(self.effort, self.within_node).largest);
        let open = |&slot: &Slot| {
            let link = Link::open(slot, self.effort).ok()?;
            _ = (self.effort > Effort::Quick).then(|| link.empty_kernel());
            Some((slot, link))
        };
        let (links, buffers) = side_by_side_with(&self.slots, open, || {
            self.placement.enter();
            (0..self.buffers).flat_map(|_| allocate(bytes)).collect::<Vec<_>>()
        });
        state.get::<Links>().0.extend(links.into_iter().flatten());
        buffers.into_iter().for_each(|buffer| state.get::<Spare>().keep(&self.placement, buffer));
        Ok(())
    }
}

/// Measures the link between one NUMA node and one device.
#[derive(Serialize, Deserialize)]
pub struct Measure {
    pub slot: Slot,
    pub placement: Placement,
    pub effort: Effort,
    pub memories: Vec<Memory>,
    pub extras: bool,
    /// The device's folder in sysfs.
    pub pci_folder: Option<PathBuf>,
}

impl Measure {
    /// A quick measurement of pinned copies from the card's nearest NUMA node.
    pub fn pinned_only(view: &View, machine: &Machine, settings: &Settings) -> Self {
        Self {
            slot: view.slot,
            placement: Placement::on(
                &machine.topology,
                machine.card(view.card).numa_node.unwrap_or(0),
            ),
            effort: Effort::Quick,
            memories: vec![Memory::Pinned],
            extras: false,
            pci_folder: view
                .info
                .pci_address
                .as_ref()
                .map(|address| address.folder(&Sysroot::new(settings))),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub transfers: Vec<Transfer>,
    pub extras: Option<Extras>,
    /// The PCIe links on the way, read while data was moving.
    pub path: Vec<Hop>,
    /// What could not be measured, though nothing is broken.
    pub notes: Vec<String>,
}

impl Job for Measure {
    type Error = String;
    type Event = ();
    type Output = Measured;

    fn run(self, state: &mut State, emit: &mut dyn FnMut(())) -> Result<Measured, String> {
        let unbound = self.placement.enter();
        let bytes = plan(self.slot, self.effort)?.largest;
        let mut pageable = state.get::<Spare>().take(&self.placement, bytes)?;
        let link = state.get::<Links>().get(self.slot, self.effort)?;
        let mut alive = super::heartbeat(emit);
        let mut result =
            Measured { transfers: Vec::new(), extras: None, path: Vec::new(), notes: Vec::new() };
        let mut measure = |memory, host: &mut [u8]| -> Result<(), String> {
            let [up, down] = link.curves(host, &mut alive)?;
            let (size, copy_us) = (down.largest().bytes as usize, down.largest().median_us);
            if let Some(folder) = &self.pci_folder {
                result.path = path_under_load(link, &host[..size], folder)?;
            }
            if memory == Memory::Pinned && self.extras {
                let count = if self.effort == Effort::Thorough { 15 } else { 3 };
                // A CPU device would only repeat the host's own copy rate, at length.
                let share = if link.is_cpu && self.effort < Effort::Thorough { 4 } else { 1 };
                result.extras =
                    Some(link.extras(&mut host[..size / share], copy_us / share as f64, count)?);
            }
            let unbound = unbound.clone().or(self.placement.misplaced(host));
            let transfer = |(direction, curve)| Transfer {
                numa_node: self.placement.node,
                direction,
                memory,
                unbound: unbound.clone(),
                curve,
            };
            result.transfers.extend([(Direction::Up, up), (Direction::Down, down)].map(transfer));
            Ok(())
        };
        let mut notes = Vec::new();
        for &memory in &self.memories {
            match memory {
                Memory::Pageable => measure(memory, &mut pageable[..bytes])?,
                Memory::Pinned => {
                    match link.context.with_pinned(&link.queue, bytes, |host| measure(memory, host))
                    {
                        Ok(measured) => measured?,
                        Err(error) => notes.push(format!(
                            "pinned memory was not measured: {error}; check `ulimit -l`"
                        )),
                    }
                }
            }
        }
        state.get::<Spare>().keep(&self.placement, pageable);
        Ok(Measured { notes, ..result })
    }
}

/// An idle GPU slows its link to save power, so the link is read between copies.
fn path_under_load(link: &Link, host: &[u8], folder: &std::path::Path) -> Result<Vec<Hop>, String> {
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| pci::path(folder));
        while !reader.is_finished() {
            link.queue.write(&link.buffer, &host[..host.len().min(1 << 20)])?;
        }
        Ok(reader.join().unwrap_or_default())
    })
}

/// Times the launch of a kernel that does nothing, from the enqueue to the host's seeing it end.
#[derive(Serialize, Deserialize)]
pub struct TimeLaunch {
    pub slot: Slot,
    pub effort: Effort,
}

impl Job for TimeLaunch {
    type Error = String;
    type Event = ();
    type Output = Estimate;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Estimate, String> {
        let link = state.get::<Links>().get(self.slot, self.effort)?;
        let kernel = link.empty_kernel()?;
        let size = WorkSize::new([1]).in_groups_of([1]);
        // SAFETY: the kernel has no argument and does nothing.
        let launch = || unsafe { link.queue.launch(kernel, &size) };
        Ok(repeat(25, || launch().and_then(|_| link.queue.finish()))?)
    }
}

/// Uploads from pinned memory to several devices during a window that other helpers share.
#[derive(Serialize, Deserialize)]
pub struct UploadTogether {
    /// Each slot with its best placement and the size to copy.
    pub devices: Vec<(Slot, Placement, usize)>,
    pub start: SystemTime,
    pub length: Duration,
}

impl Job for UploadTogether {
    type Error = String;
    type Event = ();
    type Output = Vec<Estimate>;

    fn run(self, state: &mut State, _: &mut dyn FnMut(())) -> Result<Vec<Estimate>, String> {
        let links = &state.get::<Links>().0;
        let upload =
            |(slot, placement, bytes): &(Slot, Placement, usize)| -> Result<Estimate, String> {
                placement.enter();
                let link = links.get(slot).ok_or("the device was closed by another's fault")?;
                link.context.with_pinned(&link.queue, *bytes, |host| {
                    Pattern::fresh().fill(host);
                    let late =
                        |_| "it was paused, or took so long to pin its buffer that the other devices had started";
                    std::thread::sleep(self.start.duration_since(SystemTime::now()).map_err(late)?);
                    let (start, mut samples) = (Instant::now(), Vec::new());
                    while samples.is_empty() || start.elapsed() < self.length {
                        let before = Instant::now();
                        link.queue.write(&link.buffer, host)?;
                        samples.push(before.now_us().max(1e-3));
                    }
                    Ok(Estimate::of(&samples).rate(*bytes as u64).rounded())
                })?
            };
        side_by_side(&self.devices, upload).into_iter().collect()
    }
}
