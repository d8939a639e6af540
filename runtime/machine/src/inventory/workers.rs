//! How many workers there are and where each is bound, by StarPU 1.4's rules.
//!
//! A PU (processing unit) is hwloc's name for a hardware thread.

use std::collections::BTreeSet;

use super::node::Node;
use super::selection::Driven;
use crate::api::{Backend, CoreSharing, WorkerKind};
use crate::settings::{SettingError, Settings};
use crate::topology::Topology;

/// A worker's place among the workers. Those of devices come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub usize);

impl WorkerId {
    /// Its index in the list of workers.
    pub fn index(self) -> usize {
        self.0
    }
}

/// A thread that runs tasks.
#[derive(Clone, Debug)]
pub struct Worker {
    /// Its place among the workers.
    pub id: WorkerId,
    /// What it computes on.
    pub kind: WorkerKind,
    /// `CPU 3` or `OpenCL 0`, and `CUDA 0.1` where a device has several.
    pub name: String,
    /// The index of the device it drives, as `starpu machine-display` shows it.
    pub device: Option<usize>,
    /// hwloc's logical index of the core it is bound to.
    pub core: usize,
    /// hwloc's logical index of the hardware thread it is bound to.
    pub pu: usize,
    /// Its number among its device's workers, for an API that allows several.
    pub rank: Option<usize>,
    /// The memory node of the device it drives.
    pub(super) node: Option<Node>,
    /// Whether it is run by the thread of the worker before it.
    pub(super) shares_a_thread: bool,
}

/// Makes the workers of the `driven` devices, and then the CPU workers. `preferred_nodes` gives a
/// device's NUMA nodes, best first.
pub(super) fn place(
    topology: &Topology,
    driven: &[Driven],
    preferred_nodes: impl Fn(&Driven) -> Vec<usize>,
    settings: &Settings,
) -> Result<Vec<Worker>, SettingError> {
    let threads_per_core = threads_per_core(topology, settings)?;
    let usable = usable_pus(topology, threads_per_core)?;
    let mut slots = Slots::new(&usable, topology, settings);
    if settings.main_thread_bind {
        let core_of = |pu: usize| topology.pus[pu % topology.pus.len()].core;
        slots.take(settings.main_thread_core.or(settings.main_thread_pu.map(core_of)))?;
    }

    let mut workers = Vec::new();
    for device in driven {
        add_device_workers(&mut workers, device, &preferred_nodes(device), &mut slots, settings)?;
    }
    // Each thread that drives devices costs the CPU workers a whole core.
    let threads = workers.iter().filter(|worker| !worker.shares_a_thread).count();
    let left = usable.len().saturating_sub(threads * threads_per_core);
    let reserved = settings.reserved_cpus + usize::from(settings.main_thread_bind);
    for index in 0..settings.cpu_workers.unwrap_or(left).saturating_sub(reserved) {
        let worker = cpu_worker(WorkerId(workers.len()), slots.take(None)?, topology);
        workers.push(Worker { name: format!("CPU {index}"), ..worker });
    }
    Ok(workers)
}

fn add_device_workers(
    workers: &mut Vec<Worker>,
    device: &Driven,
    preferred_nodes: &[usize],
    slots: &mut Slots,
    settings: &Settings,
) -> Result<(), SettingError> {
    let topology = slots.topology;
    let backend = Backend::of(device.api);
    let limits = backend.discovery.worker_limits(settings);
    let count = limits.workers_per_device.unwrap_or(1);
    if count == 0 {
        return Err(SettingError::new("STARPU_NWORKER_PER_CUDA", "it must be 1 or more"));
    }
    // A user who lists the devices is taken to place them too.
    let nodes = preferred_nodes.iter().filter(|_| limits.list.is_none());
    let pus = nodes.filter_map(|&node| topology.numa_nodes.get(node)).flat_map(|node| &node.pus);
    let near_cores = pus.map(|&pu| topology.pus[pu].core);

    for rank in 0..count {
        let previous = workers.last().filter(|worker| worker.kind == backend.worker_kind);
        let shared_pu = previous.map(|worker| worker.pu).filter(|_| match limits.core_sharing {
            CoreSharing::None => false,
            CoreSharing::WithinDevice => rank > 0,
            CoreSharing::AllDevices => true,
        });
        let pu = match shared_pu {
            Some(pu) => pu,
            // StarPU takes no slot for this thread, so it runs beside the first CPU worker.
            None if limits.core_sharing == CoreSharing::AllDevices => {
                topology.granted_pus().next().unwrap_or(0)
            }
            None => slots.take(near_cores.clone())?,
        };
        let node = device.node;
        workers.push(Worker {
            kind: backend.worker_kind,
            name: if count == 1 { node.to_string() } else { format!("{node}.{rank}") },
            device: Some(device.card.index()),
            rank: limits.workers_per_device.map(|_| rank),
            node: Some(node),
            shares_a_thread: shared_pu.is_some(),
            ..cpu_worker(WorkerId(workers.len()), pu, topology)
        });
    }
    Ok(())
}

fn cpu_worker(id: WorkerId, pu: usize, topology: &Topology) -> Worker {
    Worker {
        id,
        kind: WorkerKind::Cpu,
        name: String::new(),
        device: None,
        core: topology.pus[pu].core,
        pu,
        rank: None,
        node: None,
        shares_a_thread: false,
    }
}

fn threads_per_core(topology: &Topology, settings: &Settings) -> Result<usize, SettingError> {
    let threads = settings.threads_per_core.unwrap_or(1);
    let most = topology.pus.chunk_by(|a, b| a.core == b.core).map(<[_]>::len).max().unwrap_or(1);
    if !(1..=most).contains(&threads) {
        let problem = format!("{threads} is not between 1 and {most}, the threads of a core here");
        return Err(SettingError::new("STARPU_NTHREADS_PER_CORE", problem));
    }
    Ok(threads)
}

/// The first few granted PUs of each core. There is always at least one.
fn usable_pus(topology: &Topology, threads_per_core: usize) -> Result<Vec<usize>, SettingError> {
    let granted: Vec<usize> = topology.granted_pus().collect();
    if granted.is_empty() {
        let problem = "the CPU mask holds none of hwloc's CPUs; set it to 0";
        return Err(SettingError::new("STARPU_WORKERS_GETBIND", problem));
    }
    let cores = granted.chunk_by(|&a, &b| topology.pus[a].core == topology.pus[b].core);
    Ok(cores.flat_map(|core| core.iter().take(threads_per_core)).copied().collect())
}

/// The places for threads: a list of PUs that repeats for ever, of which each entry is taken once.
struct Slots<'a> {
    pus: Vec<usize>,
    /// The variable that gave the list, if one did.
    variable: &'static str,
    taken: BTreeSet<usize>,
    topology: &'a Topology,
}

impl<'a> Slots<'a> {
    /// As in StarPU, a listed number that is too large wraps around.
    fn new(usable: &[usize], topology: &'a Topology, settings: &Settings) -> Self {
        let first_pu_of = |core: usize| {
            topology.pus.iter().position(|pu| pu.core == core % topology.cores).unwrap_or(usable[0])
        };
        let (variable, pus) = if let Some(list) = &settings.worker_pus {
            let listed = list.expand(topology.pus.len());
            ("STARPU_WORKERS_CPUID", listed.map(|pu| pu % topology.pus.len()).collect())
        } else if let Some(list) = &settings.worker_cores {
            ("STARPU_WORKERS_COREID", list.expand(topology.cores).map(first_pu_of).collect())
        } else {
            ("", usable.to_vec())
        };
        Self { pus, variable, taken: BTreeSet::new(), topology }
    }

    /// Takes the first slot of the first of `cores` that has it free, or else the first free one.
    fn take(&mut self, cores: impl IntoIterator<Item = usize>) -> Result<usize, SettingError> {
        let first_slot_of = |core| {
            let first_pu =
                self.topology.granted_pus().find(|&pu| self.topology.pus[pu].core == core)?;
            self.pus.iter().position(|&pu| pu == first_pu)
        };
        let mut candidates = cores.into_iter().filter_map(first_slot_of).chain(0..);
        let slot = candidates.find(|slot| !self.taken.contains(slot)).expect("slots never run out");
        self.taken.insert(slot);
        let pu = self.pus[slot % self.pus.len()];
        if !self.topology.pus[pu].granted {
            let problem = format!(
                "PU {pu} was not granted to this process; list others, or set STARPU_WORKERS_GETBIND=0"
            );
            return Err(SettingError::new(self.variable, problem));
        }
        Ok(pu)
    }
}
