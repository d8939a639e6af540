//! Starting and stopping the workers.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Instant;

use bytemuck::Pod;
use parking_lot::{Condvar, Mutex};

use crate::coherence::HOST;
use crate::dmda::{Dmda, Route};
use crate::profile::{Ledger, trace_events};
use crate::scheduler::Scheduler;
use crate::worker::{WorkerThread, refuse_to_wait_in_a_task};
use crate::{Codelet, Data, Error, OpenDevice, TaskBuilder, WorkerProfile};
use starpu_machine::bus::{Link, Memory};
use starpu_machine::inventory::{Machine, Node, Worker, WorkerId};
use starpu_machine::settings::{SettingError, Settings};
use starpu_machine::threads::side_by_side;
use starpu_machine::topology::Origin;
use starpu_machine::{files, os, sampling};

/// A set of memory nodes is a 64-bit word.
const DEVICE_LIMIT: usize = 63;

/// Keeps what threads write all the time off the cache lines of what others read.
#[repr(align(128))]
pub(crate) struct Apart<T>(pub T);

pub(crate) struct Shared {
    pub workers: Vec<Worker>,
    /// Those of the first workers.
    pub devices: Vec<Arc<OpenDevice>>,
    pub why_no_device: String,
    pub scheduler: Scheduler,
    /// Whether the scheduler wants to hear how long tasks took.
    pub learns: bool,
    pub traced: bool,
    pub ledgers: Vec<Mutex<Ledger>>,
    pub started: Instant,
    /// Held while a task is linked into the graph.
    pub order: Mutex<()>,
    pub submitted: Apart<AtomicU64>,
    finished: Apart<AtomicU64>,
    /// Threads in `wait_all`.
    waiting: AtomicU64,
    pub first_failure: Mutex<Option<Error>>,
    all_done: Condvar,
}

impl Shared {
    fn is_idle(&self) -> bool {
        self.finished.0.load(SeqCst) == self.submitted.0.load(SeqCst)
    }

    pub fn count_finished(&self) {
        self.finished.0.fetch_add(1, SeqCst);
        if self.waiting.load(SeqCst) > 0 && self.is_idle() {
            let _waiters = self.first_failure.lock();
            self.all_done.notify_all();
        }
    }

    fn wait_all(&self) -> Option<Error> {
        let mut failure = self.first_failure.lock();
        self.waiting.fetch_add(1, SeqCst);
        self.all_done.wait_while(&mut failure, |_| !self.is_idle());
        self.waiting.fetch_sub(1, SeqCst);
        failure.take()
    }
}

/// Workers on CPU cores and OpenCL devices, and the tasks they have to run.
///
/// Dropping it waits for every task and stops the workers. Handles stay readable after that.
pub struct Runtime {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

/// Where a worker's thread runs, and the thread that copies for it.
type Binding = [Vec<usize>; 2];

impl Runtime {
    /// Starts the workers that `starpu machine-display` shows for these settings. The OpenCL
    /// drivers are loaded into this process, unless `STARPU_NOPENCL` is 0.
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        let (machine, _) = Machine::in_process(settings)?;
        let used: Vec<_> =
            machine.workers.iter().filter_map(|worker| machine.driven_by(worker)).collect();
        if used.len() > DEVICE_LIMIT {
            return Err(SettingError::new(
                "STARPU_NOPENCL",
                format!("set it to {DEVICE_LIMIT} or less: no more devices can be used"),
            )
            .into());
        }
        let opened = side_by_side(used.iter().enumerate(), |(place, device)| {
            OpenDevice::open(device.view.slot, place, device.view.budget_bytes, settings)
                .map(Arc::new)
        });
        let devices: Vec<_> = opened.into_iter().collect::<Result<_, _>>()?;

        let dmda = match settings.scheduler.as_deref() {
            None | Some("eager") => None,
            Some("dmda") => {
                let links = sampling::stored_links(&machine, settings);
                let find = |from, to| Link::find(&links, from, to, Memory::Pageable).cloned();
                let routes = used.iter().zip(&devices).map(|(device, open)| {
                    let (host, node) =
                        (Node::Numa(device.card.numa_node.unwrap_or(0)), device.node);
                    Route {
                        bit: if open.zero_copy { HOST } else { open.bit },
                        up: find(host, node),
                        down: find(node, host),
                    }
                });
                Some(Dmda::new(machine.workers.len(), routes.collect()))
            }
            Some(other) => {
                return Err(SettingError::new(
                    "STARPU_SCHED",
                    format!("there is no scheduler {other:?}; use eager or dmda"),
                )
                .into());
            }
        };
        let topology = &machine.topology;
        let binding = |worker: &Worker| match &topology.pus[worker.pu] {
            _ if settings.unbound_workers || topology.origin != Origin::ThisMachine => {
                Binding::default()
            }
            // The worker's own core is busy: drivers spin while they wait for a kernel.
            pu => [vec![pu.os_index], topology.granted_cpus_near(pu.numa_node)],
        };
        let bindings = machine.workers.iter().map(binding).collect();
        let unused = machine.views().find_map(|device| {
            Some(format!("{}: {}", device.info.name, device.exclusion.as_ref()?))
        });
        let why_no_device = unused.unwrap_or(
            if settings.opencl_workers == Some(0) {
                "STARPU_NOPENCL is 0"
            } else {
                "`starpu doctor` says why"
            }
            .into(),
        );
        Self::assemble(machine.workers, bindings, devices, dmda, why_no_device, settings)
    }

    fn assemble(
        workers: Vec<Worker>,
        bindings: Vec<Binding>,
        devices: Vec<Arc<OpenDevice>>,
        dmda: Option<Dmda>,
        why_no_device: String,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let shared = Arc::new(Shared {
            learns: dmda.is_some(),
            scheduler: Scheduler::new(workers.len(), devices.len(), dmda),
            ledgers: workers.iter().map(|_| Mutex::default()).collect(),
            workers,
            devices,
            why_no_device,
            traced: settings.trace,
            started: Instant::now(),
            order: Mutex::new(()),
            submitted: Apart(0.into()),
            finished: Apart(0.into()),
            waiting: 0.into(),
            first_failure: Mutex::new(None),
            all_done: Condvar::new(),
        });
        let depth = if settings.blocking_copies || settings.blocking_opencl_copies {
            1
        } else {
            settings.pipeline.unwrap_or(2)
        };
        let mut runtime = Self { shared: shared.clone(), threads: Vec::new() };
        for (id, [own, near]) in bindings.into_iter().enumerate() {
            if id < shared.devices.len() && depth > 1 {
                let (sender, receiver) = std::sync::mpsc::channel();
                runtime.spawn(id, own, move |thread| thread.execute(receiver))?;
                runtime.spawn(id, near, move |thread| thread.prefetch(depth, sender))?;
            } else {
                runtime.spawn(id, own, WorkerThread::work)?;
            }
        }
        Ok(runtime)
    }

    fn spawn(
        &mut self,
        id: usize,
        cpus: Vec<usize>,
        work: impl FnOnce(WorkerThread) + Send + 'static,
    ) -> Result<(), Error> {
        let thread = WorkerThread { shared: self.shared.clone(), id };
        // Drivers compile on the calling thread, and expect a main thread's stack.
        let builder = std::thread::Builder::new()
            .name(self.shared.workers[id].name.clone())
            .stack_size(8 << 20);
        let spawned = builder.spawn(move || {
            _ = !cpus.is_empty() && os::bind_thread(&cpus);
            work(thread);
        });
        self.threads.push(
            spawned.map_err(|error| Error::Resource(format!("cannot start a worker: {error}")))?,
        );
        Ok(())
    }

    /// The workers, those of devices first.
    pub fn workers(&self) -> &[Worker] {
        &self.shared.workers
    }

    /// Registers one value.
    pub fn variable<T: Pod>(&self, value: T) -> Data<T> {
        self.vector(&[value])
    }

    /// Registers a copy of `values`.
    pub fn vector<T: Pod>(&self, values: &[T]) -> Data<T> {
        Data::new(&self.shared, values, 1, values.len(), values.len())
    }

    /// Registers a copy of a matrix whose rows start `leading_dimension` elements apart in `values`.
    pub fn matrix<T: Pod>(
        &self,
        values: &[T],
        rows: usize,
        columns: usize,
        leading_dimension: usize,
    ) -> Result<Data<T>, Error> {
        let needed = rows
            .checked_sub(1)
            .map_or(0, |above| above.saturating_mul(leading_dimension).saturating_add(columns));
        if columns > leading_dimension || values.len() < needed {
            let shape = format!("{rows} rows of {columns} that start {leading_dimension} apart");
            return Err(Error::Misuse(format!("{} values do not hold {shape}", values.len())));
        }
        Ok(Data::new(&self.shared, &values[..needed], rows, columns, leading_dimension))
    }

    /// Begins to describe a task.
    pub fn task(&self, codelet: &Codelet) -> TaskBuilder<'_> {
        TaskBuilder::new(&self.shared, codelet)
    }

    /// Waits until no task is left, and returns the first failure since the last such wait.
    pub fn wait_all(&self) -> Result<(), Error> {
        refuse_to_wait_in_a_task()?;
        self.shared.wait_all().map_or(Ok(()), Err)
    }

    /// Has the workers take no more tasks. Those already taken run to their end.
    pub fn pause(&self) {
        self.shared.scheduler.set_paused(true);
    }

    /// Undoes [`Self::pause`].
    pub fn resume(&self) {
        self.shared.scheduler.set_paused(false);
    }

    /// As dropping the runtime, but returns what [`Self::wait_all`] would.
    pub fn shutdown(self) -> Result<(), Error> {
        self.resume();
        self.wait_all()
    }

    /// What each worker has done so far.
    pub fn profile(&self) -> Vec<WorkerProfile> {
        let profile = |(id, ledger): (usize, &Mutex<Ledger>)| {
            let Ledger { tasks, busy, bytes_moved, .. } = *ledger.lock();
            WorkerProfile {
                worker: WorkerId(id),
                tasks,
                busy,
                occupancy: busy.div_duration_f64(self.shared.started.elapsed()),
                bytes_moved,
            }
        };
        self.shared.ledgers.iter().enumerate().map(profile).collect()
    }

    /// Writes the tasks and transfers since the last such call to a file that Perfetto opens.
    /// They are kept only with `STARPU_TRACE=1`.
    pub fn write_trace(&self, path: impl AsRef<Path>) -> std::io::Result<()> {
        if !self.shared.traced {
            return Err(std::io::Error::other(
                "no trace was kept; start the runtime with STARPU_TRACE=1",
            ));
        }
        files::replace(
            path.as_ref(),
            serde_json::json!({ "traceEvents": self.take_trace() }).to_string().as_bytes(),
        )
    }

    fn take_trace(&self) -> Vec<serde_json::Value> {
        let workers = self.shared.workers.iter().zip(&self.shared.ledgers);
        workers
            .flat_map(|(worker, ledger)| {
                trace_events(worker, &std::mem::take(&mut ledger.lock().spans))
            })
            .collect()
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.resume();
        let (shared, threads) = (self.shared.clone(), std::mem::take(&mut self.threads));
        let stop = move || {
            shared.wait_all();
            shared.scheduler.stop();
            threads.into_iter().for_each(|thread| _ = thread.join());
        };
        // A codelet may have held the last reference, and its worker cannot wait for itself.
        if refuse_to_wait_in_a_task().is_ok() { stop() } else { drop(std::thread::spawn(stop)) }
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Runtime").field("workers", &self.workers()).finish_non_exhaustive()
    }
}
