//! Directs one calibration from the command's process. The devices are opened side by side, and
//! then timed one at a time, so that no two timed copies disturb each other.

use std::collections::{BTreeMap, BTreeSet};

use super::curve::Curve;
use super::device_jobs::{Measure, Measured, TimeLaunch, memories, nearest_numa_node};
use super::figures::{Direction, Figures};
use super::host_copy::{CopyOnHost, PrepareHostBuffer, bytes_per_node};
use super::inference::{infer, spot_check_bytes};
use super::odd_pairs::{PairRate, odd_pairs};
use super::open_links::{CloseDevices, OpenDevices};
use super::pair_job::{MeasurePair, PairFigures};
use super::placement::Placement;
use super::plan::Effort;
use super::work::{Failure, NumaPair, Results, Work, seconds_since_1970};
use super::{host_load, together};
use crate::api::Memory;
use crate::helper::{Fault, Helper};
use crate::inventory::{DeviceNode, Helpers, Machine, Node};
use crate::progress::Progress;
use crate::settings::Settings;
use crate::threads::side_by_side_with;
use crate::topology::pci;

/// Timing a launch may take this many timeouts, because a compiler is slow on a cold cache.
const LAUNCH_TIMEOUTS: u32 = 3;
/// A device seems busy if an empty kernel takes longer than this, and longer than
/// [`BUSY_LAUNCH_LATENCIES`] times the latency of a copy.
const BUSY_LAUNCH_US: f64 = 500.0;
const BUSY_LAUNCH_LATENCIES: f64 = 20.0;
/// With this many CPUs, one thread's copy within a NUMA node is timed while the devices are opened.
/// It needs a core to itself, but only a small part of the memory's bandwidth.
const CPUS_TO_COPY_EARLY: usize = 12;

/// Does the `work`. A device or a link that fails does not keep the others from being measured.
pub fn measure(
    machine: &Machine,
    helpers: &mut Helpers,
    work: &Work,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
) -> Results {
    let device_steps = work.devices.len() * machine.topology.numa_nodes.len();
    let mut session = Session {
        machine,
        settings,
        work,
        helpers,
        host_helper: Helper::child(Vec::new()),
        progress,
        steps_begun: 0,
        total_steps: 1 + device_steps + work.pairs.len() + work.host_copies.len(),
        models_measured: BTreeSet::new(),
        results: Results::default(),
    };
    session.begin_step("opening the devices".into());
    let must_take_turns = session.open();
    session.results.busy = host_load::note_if_busy(&machine.topology);
    for driver in 0..machine.drivers.len() {
        if must_take_turns {
            session.close_all_but(Some(driver));
        }
        session.measure_devices_of(driver);
        session.measure_pairs_of(driver);
    }
    session.measure_host_copies();
    if work.effort == Effort::Thorough {
        if must_take_turns {
            session.close_all_but(None);
        }
        session.measure_together();
    }
    session.results
}

struct Session<'a> {
    machine: &'a Machine,
    settings: &'a Settings,
    work: &'a Work,
    helpers: &'a mut Helpers,
    /// Copies on the host run in a helper with no driver, since a driver's threads could slow them.
    host_helper: Helper,
    progress: &'a mut dyn FnMut(Progress),
    steps_begun: usize,
    total_steps: usize,
    models_measured: BTreeSet<&'a str>,
    results: Results,
}

impl<'a> Session<'a> {
    fn begin_step(&mut self, what: String) {
        let total = self.total_steps;
        (self.progress)(Progress::Step { done: self.steps_begun.min(total), total, what });
        self.steps_begun += 1;
    }

    /// Those of the `nodes` that are devices of one driver, in the order of their nearest NUMA
    /// nodes. Going by that order, a helper touches and pins a buffer only once for each node.
    fn devices_of(&self, driver: usize, nodes: &[Node]) -> Vec<DeviceNode<'a>> {
        let mut devices = self.machine.device_nodes();
        devices.retain(|device| device.view.driver == driver && nodes.contains(&device.node));
        devices.sort_by_key(|device| nearest_numa_node(device.view, self.machine));
        devices
    }

    /// Has every helper get ready at the same time, and ends those that have nothing to measure.
    /// Returns whether a card allows only one context, so that the APIs must take turns. Any other
    /// failure is ignored here, because it will happen again where it can be reported.
    fn open(&mut self) -> bool {
        let Work { effort, devices, pairs, host_copies } = self.work;
        let mut needed = devices.clone();
        needed.extend(pairs.iter().flat_map(|&(from, to)| [from, to]));
        let job_for = |driver| {
            let devices = self.devices_of(driver, &needed);
            let first = devices.first()?.view;
            Some(OpenDevices {
                devices: devices.iter().map(|device| device.view.address()).collect(),
                effort: *effort,
                memories: memories(first.api, *effort),
                placement: self.placement(nearest_numa_node(first, self.machine)),
            })
        };
        let jobs: Vec<_> = (0..self.machine.drivers.len()).map(job_for).collect();
        let host_job = host_copies.first().map(|&pair| self.host_copy_job(pair, false));

        let timeout = self.settings.timeout();
        let open = |(helper, job): (&mut Helper, Option<OpenDevices>)| match job {
            // A driver opens its devices one after another, however it is asked.
            Some(job) => helper.call(&job, timeout * job.devices.len() as u32) == Ok(true),
            None => {
                helper.discard();
                false
            }
        };
        let has_idle_cores = self.machine.topology.granted_pus().count() >= CPUS_TO_COPY_EARLY;
        let prepare_host = || match host_job? {
            job if job.from == job.to && has_idle_cores && *effort < Effort::Thorough => {
                self.host_helper.call_timing(&job, timeout).ok()
            }
            job => self.host_helper.call(&PrepareHostBuffer(job), timeout).ok().and(None),
        };
        let (refusals, early_copy) =
            side_by_side_with(self.helpers.by_driver.iter_mut().zip(jobs), open, prepare_host);
        self.results.host_copies.extend(early_copy);
        refusals.contains(&true)
    }

    fn close_all_but(&mut self, kept: Option<usize>) {
        for (driver, helper) in self.helpers.by_driver.iter_mut().enumerate() {
            if Some(driver) != kept && helper.is_running() {
                _ = helper.call(&CloseDevices, self.settings.timeout());
            }
        }
    }

    fn placement(&self, numa_node: usize) -> Placement {
        Placement::on(&self.machine.topology, numa_node)
    }

    fn measure_devices_of(&mut self, driver: usize) {
        let devices = self.devices_of(driver, &self.work.devices);
        let mut figures = BTreeMap::new();
        for &device in &devices {
            match self.measure_from_nearest_node(device) {
                Ok(measured) => _ = figures.insert(device.node, measured),
                Err(fault) => self.fail(device, &fault),
            }
        }
        for numa_node in 0..self.machine.topology.numa_nodes.len() {
            for &device in &devices {
                if numa_node != nearest_numa_node(device.view, self.machine)
                    && let Some(own) = figures.get_mut(&device.node)
                    && let Err(fault) = self.measure_from_far_node(numa_node, device, own)
                {
                    figures.remove(&device.node);
                    self.fail(device, &fault);
                }
            }
        }
        for own in figures.values_mut() {
            own.transfers.sort_by_key(|transfer| transfer.numa_node);
            own.notes.extend(self.results.busy.clone());
        }
        self.results.devices.append(&mut figures);
    }

    fn fail(&mut self, device: DeviceNode, fault: &Fault) {
        // The driver may be in any state now, so its next device gets a fresh helper.
        self.helpers.of(device.view).discard();
        let what = format!("{} ({})", device.node, device.view.info.name);
        let problem = fault.to_string();
        self.results.failures.push(Failure { what, problem, node: Some(device.node) });
    }

    fn job(&mut self, numa_node: usize, device: DeviceNode) -> Measure {
        self.begin_step(format!("{} and {}", Node::Numa(numa_node), device.node));
        Measure::from_node(numa_node, device.view, self.work.effort, self.machine, self.settings)
    }

    fn run(&mut self, job: &Measure, device: DeviceNode) -> Result<Measured, Fault> {
        self.helpers.of(device.view).call_timing(job, self.settings.timeout())
    }

    fn measure_from_nearest_node(&mut self, device: DeviceNode<'a>) -> Result<Figures, Fault> {
        let mut job = self.job(nearest_numa_node(device.view, self.machine), device);
        if device.view.info.kind.is_card() && !self.models_measured.insert(&device.card.name) {
            job = job.into_repeat();
        }
        let Measured { transfers, extras, path, notes } = self.run(&job, device)?;
        let in_gpus = self.machine.topology.numa_nodes.iter().filter(|node| node.is_gpu_memory);
        let mut figures = Figures {
            gpu_memory_nodes: in_gpus.map(|node| node.os_index).collect(),
            pcie: pci::narrowest(&path).map(|hop| hop.current),
            transfers,
            extras,
            notes,
            ..Figures::empty(self.work.effort, seconds_since_1970())
        };
        // StarPU's files have no other figures for such a device.
        if figures.best(Direction::Up, device.view.api.starpu_memory()).is_none() {
            return Err(Fault::Failed(figures.notes.join("; ")));
        }
        if self.work.effort > Effort::Quick {
            self.time_launch(device, &mut figures)?;
        }
        Ok(figures)
    }

    /// Unless the effort is thorough, it makes a spot check and infers the rest from the curves of
    /// the nearest node, with which `figures` begin.
    fn measure_from_far_node(
        &mut self,
        numa_node: usize,
        device: DeviceNode,
        figures: &mut Figures,
    ) -> Result<(), Fault> {
        let nearest = figures.transfers[0].numa_node;
        let reference =
            |direction, memory| Some(&figures.transfer(nearest, direction, memory)?.curve);
        let size_for = |memory| {
            let [up, down] = [Direction::Up, Direction::Down].map(|way| reference(way, memory));
            Some((memory, spot_check_bytes(up?, memory).min(spot_check_bytes(down?, memory))))
        };
        let is_spot_check = self.work.effort < Effort::Thorough;
        let mut job = self.job(numa_node, device);
        if is_spot_check {
            job = job.only_at(
                [Memory::Pageable, Memory::Pinned].into_iter().filter_map(size_for).collect(),
            );
        }
        let mut measured = self.run(&job, device)?;
        for transfer in measured.transfers.iter_mut().filter(|_| is_spot_check) {
            if let Some(reference) = reference(transfer.direction, transfer.memory) {
                transfer.curve = infer_or_fail(&transfer.curve, reference)?;
            }
        }
        figures.transfers.append(&mut measured.transfers);
        measured.notes.retain(|note| !figures.notes.contains(note));
        figures.notes.append(&mut measured.notes);
        Ok(())
    }

    /// A device need not have a compiler, so a launch that is refused is only noted.
    fn time_launch(&mut self, device: DeviceNode, figures: &mut Figures) -> Result<(), Fault> {
        let job = TimeLaunch { device: device.view.address(), effort: self.work.effort };
        let patience = self.settings.timeout() * LAUNCH_TIMEOUTS;
        match self.helpers.of(device.view).call_timing(&job, patience) {
            Ok(launch_us) => figures.launch_us = Some(launch_us),
            Err(Fault::Failed(cause)) => {
                figures.notes.push(format!("kernel launch was not timed: {cause}"));
            }
            Err(fault) => return Err(fault),
        }
        if seems_busy(figures) {
            figures.beside_other_work = device.view.info.kind.is_card();
            let note = "the device seemed busy: an empty kernel had to wait; measure again when it \
                        is idle";
            figures.notes.push(note.into());
        }
        Ok(())
    }

    /// A device that has failed by itself would only fail again in each of its pairs.
    fn measure_pairs_of(&mut self, driver: usize) {
        let failed: Vec<_> = self.results.failures.iter().filter_map(|one| one.node).collect();
        for &(from, to) in &self.work.pairs {
            let sound = |node| self.machine.device_node(node).filter(|_| !failed.contains(&node));
            let Some((source, target)) = sound(from).zip(sound(to)) else { continue };
            if source.view.driver == driver {
                self.begin_step(format!("{from} to {to}"));
                self.measure_pair(source, target);
            }
        }
        // A burst of other work can slow one measurement, while nothing can speed one up.
        for (source, target) in self.slow_pairs_of(driver) {
            self.measure_pair(source, target);
        }
    }

    /// If the pair has figures already, it keeps the faster ones.
    fn measure_pair(&mut self, source: DeviceNode, target: DeviceNode) {
        let (from, to) = (source.node, target.node);
        let job = MeasurePair::new(source.view, target.view, self.work.effort, self.machine);
        let helper = self.helpers.of(source.view);
        match helper.call_timing(&job, self.settings.timeout()) {
            Ok(figures) => {
                let mb_s = |figures: &PairFigures| figures.curve.bandwidth_mb_s().median;
                if self.results.pairs.get(&(from, to)).is_none_or(|old| mb_s(old) < mb_s(&figures))
                {
                    self.results.pairs.insert((from, to), figures);
                }
            }
            Err(fault) => {
                helper.discard();
                let (what, problem) = (format!("{from} to {to}"), fault.to_string());
                self.results.failures.push(Failure { what, problem, node: Some(from) });
            }
        }
    }

    fn slow_pairs_of(&self, driver: usize) -> Vec<(DeviceNode<'a>, DeviceNode<'a>)> {
        let device = |node| self.machine.device_node(node).filter(|own| own.view.driver == driver);
        let rates = self.results.pairs.iter().filter_map(|(&(from, to), figures)| {
            let mb_s = figures.curve.bandwidth_mb_s().median;
            Some(PairRate { from: device(from)?.view, to: device(to)?.view, mb_s, path: None })
        });
        let slow = odd_pairs(&rates.collect::<Vec<_>>(), self.machine).into_iter();
        slow.filter_map(|odd| device(odd.pair.from.node?).zip(device(odd.pair.to.node?))).collect()
    }

    fn host_copy_job(&self, pair: NumaPair, is_spot_check: bool) -> CopyOnHost {
        CopyOnHost {
            from: self.placement(pair.from),
            to: self.placement(pair.to),
            effort: self.work.effort,
            is_spot_check,
            bytes_per_node: bytes_per_node(self.machine.topology.numa_nodes.len()),
        }
    }

    /// The first copy between two nodes gives the shape of the curve for all the others.
    fn measure_host_copies(&mut self) {
        let mut reference = None;
        for &pair in &self.work.host_copies[self.results.host_copies.len()..] {
            let what = format!("{} to {}", Node::Numa(pair.from), Node::Numa(pair.to));
            self.begin_step(what.clone());
            let shares_its_shape = pair.from != pair.to && self.work.effort < Effort::Thorough;
            let known = reference.as_ref().filter(|_| shares_its_shape);
            let job = self.host_copy_job(pair, known.is_some());
            let copy =
                self.host_helper.call_timing(&job, self.settings.timeout()).and_then(|mut copy| {
                    if let Some(known) = known {
                        copy.curve = infer_or_fail(&copy.curve, known)?;
                    }
                    Ok(copy)
                });
            match copy {
                Ok(copy) => {
                    if shares_its_shape {
                        reference.get_or_insert_with(|| copy.curve.clone());
                    }
                    self.results.host_copies.push(copy);
                }
                Err(fault) => {
                    let problem = fault.to_string();
                    self.results.failures.push(Failure { what, problem, node: None });
                }
            }
        }
    }

    fn measure_together(&mut self) {
        self.begin_step("all devices at once".into());
        let timeout = self.settings.timeout();
        together::measure(self.machine, self.helpers, &mut self.results.devices, timeout);
    }
}

fn infer_or_fail(spot_check: &Curve, reference: &Curve) -> Result<Curve, Fault> {
    infer(spot_check, reference).map_err(|error| Fault::Failed(error.to_string()))
}

fn seems_busy(figures: &Figures) -> bool {
    let (Some(launch_us), Some(transfer)) = (figures.launch_us, figures.transfers.first()) else {
        return false;
    };
    launch_had_to_wait(launch_us.median, transfer.curve.latency_us().median)
}

/// Whether another program seems to be using a device. Copies run beside that program's kernels,
/// but a launch has to wait for its turn.
pub fn launch_had_to_wait(launch_us: f64, copy_latency_us: f64) -> bool {
    launch_us > BUSY_LAUNCH_US && launch_us > BUSY_LAUNCH_LATENCIES * copy_latency_us
}
