//! Directs one calibration from the command's process. The devices are opened side by side, and
//! then timed one at a time, so that no two timed copies disturb each other.

use std::collections::BTreeMap;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Serialize;

use super::device_jobs::{Measure, OpenDevices, TimeLaunch};
use super::figures::{Figures, HostCopy};
use super::host_copy::{CopyOnHost, PrepareHostBuffers};
use super::placement::Placement;
use super::plan::Effort;
use super::{host_load, together};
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

/// What to measure.
pub struct Work {
    pub effort: Effort,
    /// The memory nodes of the devices.
    pub devices: Vec<Node>,
    pub host_copies: Vec<NumaPair>,
}

/// The ends of a copy on the host, by the logical indexes of their NUMA nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumaPair {
    pub from: usize,
    pub to: usize,
}

/// Something that could not be measured.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Failure {
    pub what: String,
    pub problem: String,
    /// The device at fault, if it is one.
    #[serde(skip)]
    pub node: Option<Node>,
}

/// What came of some [`Work`]. Each part of it has either figures or a failure.
#[derive(Default)]
pub struct Results {
    pub devices: BTreeMap<Node, Figures>,
    pub host_copies: Vec<HostCopy>,
    pub failures: Vec<Failure>,
    /// A note, if the host was busy when the measuring began.
    pub busy: Option<String>,
}

/// The date, in the form in which it is stored.
pub fn seconds_since_1970() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

/// Does the `work`. A device or a link that fails does not keep the others from being measured.
pub fn measure(
    machine: &Machine,
    helpers: &mut Helpers,
    work: &Work,
    settings: &Settings,
    progress: &mut dyn FnMut(Progress),
) -> Results {
    let devices: Vec<_> =
        work.devices.iter().filter_map(|&node| machine.device_node(node)).collect();
    let device_steps = devices.len() * machine.topology.numa_nodes.len();
    let mut session = Session {
        machine,
        settings,
        effort: work.effort,
        helpers,
        host_helper: Helper::child(Vec::new()),
        progress,
        steps_begun: 0,
        total_steps: 1 + device_steps + work.host_copies.len(),
        results: Results::default(),
    };
    session.open(&devices, &work.host_copies);
    session.results.busy = host_load::note_if_busy(&machine.topology);
    for &device in &devices {
        session.measure_device(device);
    }
    for &pair in &work.host_copies {
        session.measure_host_copy(pair);
    }
    if work.effort == Effort::Thorough && session.results.devices.len() > 1 {
        session.measure_together();
    }
    session.results
}

struct Session<'a> {
    machine: &'a Machine,
    settings: &'a Settings,
    effort: Effort,
    helpers: &'a mut Helpers,
    /// Copies on the host run in a helper with no driver, since a driver's threads could slow them.
    host_helper: Helper,
    progress: &'a mut dyn FnMut(Progress),
    steps_begun: usize,
    total_steps: usize,
    results: Results,
}

impl Session<'_> {
    fn begin_step(&mut self, what: String) {
        let total = self.total_steps;
        (self.progress)(Progress::Step { done: self.steps_begun.min(total), total, what });
        self.steps_begun += 1;
    }

    /// Has every helper get ready at the same time, and ends those that have nothing to measure.
    /// A failure is ignored here, because it will happen again where it can be reported.
    fn open(&mut self, devices: &[DeviceNode], host_copies: &[NumaPair]) {
        self.begin_step("opening the devices".into());
        let timeout = self.settings.timeout();
        let placement = Placement::on(&self.machine.topology, 0);
        let host_bytes =
            host_copies.iter().map(|&pair| self.host_copy_job(pair).plan().largest_bytes).max();

        let mut openings = Vec::new();
        for (driver, helper) in self.helpers.by_driver.iter_mut().enumerate() {
            let views = devices.iter().map(|device| device.view);
            let devices: Vec<_> =
                views.filter(|view| view.driver == driver).map(|view| view.address()).collect();
            if devices.is_empty() {
                helper.discard();
            } else {
                let job =
                    OpenDevices { devices, effort: self.effort, placement: placement.clone() };
                openings.push((helper, job));
            }
        }
        let prepare_host = || {
            if let Some(bytes) = host_bytes {
                _ = self.host_helper.call(&PrepareHostBuffers { placement, bytes }, timeout);
            }
        };
        side_by_side_with(openings, |(helper, job)| helper.call(&job, timeout), prepare_host);
    }

    fn measure_device(&mut self, device: DeviceNode) {
        match self.device_figures(device) {
            Ok(mut figures) => {
                figures.notes.extend(self.results.busy.clone());
                self.results.devices.insert(device.node, figures);
            }
            Err(fault) => {
                // The driver may be in any state now, so its next device gets a fresh helper.
                self.helpers.of(device.view).discard();
                let what = format!("{} ({})", device.node, device.view.info.name);
                let problem = fault.to_string();
                self.results.failures.push(Failure { what, problem, node: Some(device.node) });
            }
        }
    }

    fn device_figures(&mut self, device: DeviceNode) -> Result<Figures, Fault> {
        let mut figures = Figures::empty(self.effort, seconds_since_1970());
        let in_gpus = self.machine.topology.numa_nodes.iter().filter(|node| node.is_gpu_memory);
        figures.gpu_memory_nodes = in_gpus.map(|node| node.os_index).collect();
        for numa_node in 0..self.machine.topology.numa_nodes.len() {
            self.begin_step(format!("{} and {}", Node::Numa(numa_node), device.node));
            let job = Measure::from_node(
                numa_node,
                device.view,
                self.effort,
                self.machine,
                self.settings,
            );
            let measured =
                self.helpers.of(device.view).call_timing(&job, self.settings.timeout())?;
            figures.transfers.extend(measured.transfers);
            figures.notes.extend(measured.notes);
            figures.extras = figures.extras.or(measured.extras);
            figures.pcie = figures.pcie.or(pci::narrowest(&measured.path).map(|hop| hop.current));
        }
        if self.effort > Effort::Quick {
            self.time_launch(device, &mut figures)?;
        }
        figures.notes.dedup();
        Ok(figures)
    }

    /// A device need not have a compiler, so a launch that is refused is only noted.
    fn time_launch(&mut self, device: DeviceNode, figures: &mut Figures) -> Result<(), Fault> {
        let job = TimeLaunch { device: device.view.address(), effort: self.effort };
        let patience = self.settings.timeout() * LAUNCH_TIMEOUTS;
        match self.helpers.of(device.view).call_timing(&job, patience) {
            Ok(launch_us) => figures.launch_us = Some(launch_us),
            Err(Fault::Failed(cause)) => {
                figures.notes.push(format!("kernel launch was not timed: {cause}"));
            }
            Err(fault) => return Err(fault),
        }
        if seems_busy(figures) {
            let note = "the device seemed busy: an empty kernel had to wait; measure again when it \
                        is idle";
            figures.notes.push(note.into());
        }
        Ok(())
    }

    fn host_copy_job(&self, pair: NumaPair) -> CopyOnHost {
        CopyOnHost {
            from: Placement::on(&self.machine.topology, pair.from),
            to: Placement::on(&self.machine.topology, pair.to),
            effort: self.effort,
        }
    }

    fn measure_host_copy(&mut self, pair: NumaPair) {
        let what = format!("{} to {}", Node::Numa(pair.from), Node::Numa(pair.to));
        self.begin_step(what.clone());
        let job = self.host_copy_job(pair);
        match self.host_helper.call_timing(&job, self.settings.timeout()) {
            Ok(copy) => self.results.host_copies.push(copy),
            Err(fault) => {
                self.results.failures.push(Failure { what, problem: fault.to_string(), node: None })
            }
        }
    }

    fn measure_together(&mut self) {
        self.begin_step("all devices at once".into());
        let timeout = self.settings.timeout();
        together::measure(self.machine, self.helpers, &mut self.results.devices, timeout);
    }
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
