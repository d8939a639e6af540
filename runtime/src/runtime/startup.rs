//! Starts a runtime: finds the machine, opens its devices, and starts a thread for each worker.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::Mutex;
use starpu_machine::bus::{Link, Memory};
use starpu_machine::inventory::{DeviceNode, Machine, Node};
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side;
use starpu_machine::topology::{Origin, Topology};
use starpu_machine::{os, sampling};

use super::pending::PendingTasks;
use super::shared::Shared;
use super::throttle::Throttle;
use super::worker_thread::WorkerThread;
use crate::cache_padded::CachePadded;
use crate::dataflow::{MAX_DEVICES, OpenDevice};
use crate::error::Error;
use crate::scheduler::{Dispatcher, Dmda, Route};
use crate::settings::{self, Scheduler, SettingError};
use crate::worker::Worker;

/// Drivers compile on the calling thread, and expect a stack as large as a main thread's.
const STACK_BYTES: usize = 8 << 20;
/// One task runs on a device while the data of the next is brought.
const DEFAULT_PIPELINE_DEPTH: usize = 2;

/// Opens the machine's devices and sets up everything that the workers will share.
pub(super) fn prepare(machine: &Machine, chosen: &settings::Settings) -> Result<Shared, Error> {
    let settings = &chosen.0;
    let used: Vec<_> =
        machine.workers.iter().filter_map(|worker| machine.driven_by(worker)).collect();
    let devices = open_devices(&used, settings)?;
    let dmda = (chosen.chosen_scheduler()? == Scheduler::Dmda).then(|| {
        let routes = routes(&used, &devices, &sampling::stored_links(machine, settings));
        Dmda::new(machine.workers.len(), routes)
    });
    let planned = machine.workers.iter().enumerate();
    let workers: Vec<_> = planned.map(|(id, worker)| Worker::from_machine(id, worker)).collect();
    Ok(Shared {
        wants_reports: dmda.is_some(),
        dispatcher: Dispatcher::new(workers.len(), devices.len(), dmda),
        activity: workers.iter().map(|_| Mutex::default()).collect(),
        workers,
        devices,
        why_no_device: why_no_device(machine, settings),
        keeps_trace: settings.trace,
        started_at: Instant::now(),
        link_lock: CachePadded::default(),
        pending: PendingTasks::default(),
        throttle: Throttle::new(chosen.task_limit()?),
    })
}

/// Starts the workers' threads. Each is added to `threads` at once, so that the caller can stop
/// those that did start if a later one does not.
pub(super) fn spawn_workers(
    shared: &Arc<Shared>,
    topology: &Topology,
    settings: &Settings,
    threads: &mut Vec<JoinHandle<()>>,
) -> Result<(), Error> {
    let depth = pipeline_depth(settings);
    for worker in &shared.workers {
        let Binding { worker_cpus, copy_cpus } = Binding::new(worker, topology, settings);
        if worker.device.is_some() && depth > 1 {
            let (sender, receiver) = mpsc::channel();
            let run = move |thread: WorkerThread| thread.run_fetched(receiver);
            let fetch = move |thread: WorkerThread| thread.fetch_ahead(depth, sender);
            threads.push(spawn(shared, worker, worker_cpus, run)?);
            threads.push(spawn(shared, worker, copy_cpus, fetch)?);
        } else {
            threads.push(spawn(shared, worker, worker_cpus, WorkerThread::fetch_and_run)?);
        }
    }
    Ok(())
}

fn open_devices(used: &[DeviceNode], settings: &Settings) -> Result<Vec<Arc<OpenDevice>>, Error> {
    if used.len() > MAX_DEVICES {
        let problem = format!("set it to {MAX_DEVICES} or less: no more devices can be used");
        return Err(SettingError::new("STARPU_NOPENCL", problem).into());
    }
    let opened = side_by_side(used.iter().enumerate(), |(index, device)| {
        OpenDevice::open(device.view.slot, index, device.view.budget_bytes, settings).map(Arc::new)
    });
    opened.into_iter().collect()
}

/// Finds each device's calibrated links. The runtime's copies are from pageable memory.
fn routes(used: &[DeviceNode], devices: &[Arc<OpenDevice>], links: &[Link]) -> Vec<Route> {
    let link = |from, to| Link::find(links, from, to, Memory::Pageable).cloned();
    let route = |(device, open): (&DeviceNode, &Arc<OpenDevice>)| {
        let host = Node::Numa(device.card.numa_node.unwrap_or(0));
        Route {
            is_zero_copy: open.zero_copy,
            up: link(host, device.node),
            down: link(device.node, host),
        }
    };
    used.iter().zip(devices).map(route).collect()
}

fn why_no_device(machine: &Machine, settings: &Settings) -> String {
    if let Some(gpu) = machine.gpu_left_to_cuda(settings) {
        return format!("the {gpu} has only a CUDA driver here, and tasks run through OpenCL");
    }
    for view in machine.views() {
        if let Some(exclusion) = &view.exclusion {
            return format!("{}: {exclusion}", view.info.name);
        }
    }
    if settings.opencl_workers == Some(0) {
        "STARPU_NOPENCL is 0".into()
    } else {
        "`starpu doctor` says why".into()
    }
}

/// Returns how many tasks may have their data on a device at once.
fn pipeline_depth(settings: &Settings) -> usize {
    if settings.blocking_copies || settings.blocking_opencl_copies {
        1
    } else {
        settings.pipeline.unwrap_or(DEFAULT_PIPELINE_DEPTH)
    }
}

/// The OS indexes of the CPUs that a worker's threads may run on. An empty list binds nothing.
#[derive(Default)]
struct Binding {
    worker_cpus: Vec<usize>,
    /// A device's copying thread may run anywhere nearby. The worker's core is busy, because
    /// drivers spin while they wait for a kernel.
    copy_cpus: Vec<usize>,
}

impl Binding {
    fn new(worker: &Worker, topology: &Topology, settings: &Settings) -> Self {
        if settings.unbound_workers || topology.origin != Origin::ThisMachine {
            return Self::default();
        }
        let pu = &topology.pus[worker.pu];
        Self { worker_cpus: vec![pu.os_index], copy_cpus: topology.granted_cpus_near(pu.numa_node) }
    }
}

fn spawn(
    shared: &Arc<Shared>,
    worker: &Worker,
    cpus: Vec<usize>,
    work: impl FnOnce(WorkerThread) + Send + 'static,
) -> Result<JoinHandle<()>, Error> {
    let thread = WorkerThread { shared: shared.clone(), index: worker.id.index() };
    let builder = std::thread::Builder::new().name(worker.name.clone()).stack_size(STACK_BYTES);
    let spawned = builder.spawn(move || {
        // A worker that cannot be bound still works, so the result is of no interest.
        if !cpus.is_empty() {
            os::bind_thread(&cpus);
        }
        work(thread);
    });
    spawned.map_err(|error| Error::Resource(format!("cannot start a worker: {error}")))
}
