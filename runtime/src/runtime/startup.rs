//! Starts a runtime: sets up what its workers share, and starts their threads.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use parking_lot::Mutex;
use starpu_machine::inventory::Machine;
use starpu_machine::sampling;
use starpu_machine::settings::Settings;
use starpu_machine::topology::{Origin, Topology};

use super::devices::{self, Devices};
use super::home::Home;
use super::pending::PendingTasks;
use super::shared::Shared;
use super::stored_costs::StoredCosts;
use super::throttle::Throttle;
use super::{cpu_worker, device_worker};
use crate::cache_padded::CachePadded;
use crate::dataflow::DeviceWorker;
use crate::error::Error;
use crate::scheduler::{Dispatcher, Dmda, Models, Policy};
use crate::settings::{self, Scheduler};
use crate::worker::{Worker, WorkerKind};

/// Drivers compile on the calling thread, and expect a stack as large as a main thread's.
const STACK_BYTES: usize = 8 << 20;

/// Opens the machine's devices and sets up everything that the workers will share.
pub(super) fn prepare(machine: &Machine, chosen: &settings::Settings) -> Result<Shared, Error> {
    let settings = &chosen.0;
    let devices = Devices::open(machine, settings)?;
    let (policy, stored_costs) = match chosen.chosen_scheduler()? {
        Scheduler::Eager => (Policy::Eager, None),
        Scheduler::Lws => (Policy::Lws, None),
        Scheduler::Dmda => {
            let (routes, classes) =
                devices.routes(machine, &sampling::stored_links(machine, settings));
            let (file, costs) = StoredCosts::load(settings);
            let models = Models::new(classes, costs);
            let dmda = Dmda::new(machine.workers.len(), devices.workers.clone(), routes, models);
            (Policy::Dmda(Box::new(dmda)), Some(file))
        }
    };
    let kinds_of = |index| match devices.workers.get(index) {
        Some(DeviceWorker { nodes, .. }) => {
            nodes.iter().map(|node| node.description.kind).collect()
        }
        None => vec![WorkerKind::Cpu],
    };
    let planned = machine.workers.iter().enumerate();
    let workers =
        Vec::from_iter(planned.map(|(index, worker)| Worker::new(index, worker, kinds_of(index))));
    Ok(Shared {
        learns_costs: stored_costs.is_some(),
        stored_costs,
        dispatcher: Dispatcher::new(workers.len(), devices.workers.len(), policy),
        activity: workers.iter().map(|_| Mutex::default()).collect(),
        workers,
        device_workers: devices.workers,
        why_no_device: devices::why_none(machine, settings),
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
    let all_cpus = Vec::from_iter(topology.granted_pus().map(|pu| topology.pus[pu].os_index));
    let is_placed = !settings.unbound_workers && topology.origin == Origin::ThisMachine;
    let home = |cpus| if is_placed { Home::new(cpus, all_cpus.clone()) } else { Home::default() };
    for (index, worker) in shared.workers.iter().enumerate() {
        let pu = &topology.pus[worker.pu];
        if worker.device.is_some() {
            // The worker's core is busy, because drivers spin while they wait for a kernel.
            let (feed, finish) = device_worker::threads(shared, index);
            threads.push(spawn(worker, home(vec![pu.os_index]), finish)?);
            threads.push(spawn(worker, home(topology.granted_cpus_near(pu.numa_node)), feed)?);
        } else {
            let shared = shared.clone();
            let serve = move |home| cpu_worker::serve(&shared, index, home);
            threads.push(spawn(worker, home(vec![pu.os_index]), serve)?);
        }
    }
    Ok(())
}

fn spawn(
    worker: &Worker,
    mut home: Home,
    work: impl FnOnce(Home) + Send + 'static,
) -> Result<JoinHandle<()>, Error> {
    let builder = std::thread::Builder::new().name(worker.name.clone()).stack_size(STACK_BYTES);
    let spawned = builder.spawn(move || {
        home.go_back();
        work(home);
    });
    spawned.map_err(|error| Error::Resource(format!("cannot start a worker: {error}")))
}
