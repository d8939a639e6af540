//! How many workers there are and where each is bound, by StarPU 1.4's rules.
//!
//! A PU (processing unit) is hwloc's name for a hardware thread.

use super::card::Card;
use super::node::Node;
use super::selection::Driven;
use crate::api::{Backend, WorkerKind};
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
    /// `CPU 3` or `OpenCL 0`.
    pub name: String,
    /// The index of the device it drives, as `starpu machine-display` shows it.
    pub device: Option<usize>,
    /// hwloc's logical index of the core it is bound to.
    pub core: usize,
    /// hwloc's logical index of the hardware thread it is bound to.
    pub pu: usize,
    /// The memory node of the device it drives.
    pub(super) node: Option<Node>,
}

/// The granted PUs of one core, of which there is at least one.
type Core<'a> = &'a [usize];

/// Makes a worker for each of the `driven` devices, and then the CPU workers.
pub(super) fn place(
    topology: &Topology,
    cards: &[Card],
    driven: &[Driven],
    settings: &Settings,
) -> Result<Vec<Worker>, SettingError> {
    let granted: Vec<usize> = topology.granted_pus().collect();
    if granted.is_empty() {
        return Err(SettingError::new(
            "STARPU_WORKERS_GETBIND",
            "the CPU mask holds none of hwloc's CPUs; set it to 0",
        ));
    }
    let threads_per_core = threads_per_core(topology, settings)?;
    let cores: Vec<Core> =
        granted.chunk_by(|&a, &b| topology.pus[a].core == topology.pus[b].core).collect();

    let mut free_cores = cores.clone();
    let mut pus = Vec::new();
    for (index, device) in driven.iter().enumerate() {
        let numa_node = cards[device.card.index()].numa_node;
        // Each device takes a whole core. Once none is free, the devices share them in turn.
        let core = take_core_near(&mut free_cores, numa_node, topology)
            .unwrap_or(cores[index % cores.len()]);
        pus.push(core[0]);
    }
    pus.extend(cpu_worker_pus(&free_cores, &cores, threads_per_core, settings));
    if let Some(listed) = listed_pus(pus.len(), granted[0], topology, settings)? {
        pus = listed;
    }
    let workers = pus.into_iter().enumerate();
    Ok(workers.map(|(index, pu)| worker(WorkerId(index), pu, driven, topology)).collect())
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

/// Takes a free core on `numa_node`, or else the first free one.
fn take_core_near<'a>(
    free_cores: &mut Vec<Core<'a>>,
    numa_node: Option<usize>,
    topology: &Topology,
) -> Option<Core<'a>> {
    if free_cores.is_empty() {
        return None;
    }
    let near =
        free_cores.iter().position(|core| Some(topology.pus[core[0]].numa_node) == numa_node);
    Some(free_cores.remove(near.unwrap_or(0)))
}

/// CPU workers fill the free cores. If more are asked for, they go round all the cores again.
fn cpu_worker_pus(
    free_cores: &[Core],
    all_cores: &[Core],
    threads_per_core: usize,
    settings: &Settings,
) -> Vec<usize> {
    let usable_pus = |cores: &[Core]| -> Vec<usize> {
        cores.iter().flat_map(|core| core.iter().take(threads_per_core)).copied().collect()
    };
    let free = usable_pus(free_cores);
    let reserved = settings.reserved_cpus + usize::from(settings.main_thread_bind);
    let count = settings.cpu_workers.unwrap_or(free.len()).saturating_sub(reserved);
    free.into_iter().chain(usable_pus(all_cores).into_iter().cycle()).take(count).collect()
}

/// The PUs of `worker_count` workers, if a variable lists them. As in StarPU, a short list is
/// repeated, and a number that is too large wraps around.
fn listed_pus(
    worker_count: usize,
    fallback_pu: usize,
    topology: &Topology,
    settings: &Settings,
) -> Result<Option<Vec<usize>>, SettingError> {
    let first_pu_of = |core: usize| {
        topology.pus.iter().position(|pu| pu.core == core % topology.cores).unwrap_or(fallback_pu)
    };
    let (variable, pus): (_, Vec<usize>) = if let Some(list) = &settings.worker_pus {
        let listed = list.expand(topology.pus.len()).cycle().take(worker_count);
        ("STARPU_WORKERS_CPUID", listed.map(|pu| pu % topology.pus.len()).collect())
    } else if let Some(list) = &settings.worker_cores {
        let listed = list.expand(topology.cores).cycle().take(worker_count);
        ("STARPU_WORKERS_COREID", listed.map(first_pu_of).collect())
    } else {
        return Ok(None);
    };
    if let Some(pu) = pus.iter().find(|&&pu| !topology.pus[pu].granted) {
        let problem = format!(
            "PU {pu} was not granted to this process; list others, or set STARPU_WORKERS_GETBIND=0"
        );
        return Err(SettingError::new(variable, problem));
    }
    Ok(Some(pus))
}

fn worker(id: WorkerId, pu: usize, driven: &[Driven], topology: &Topology) -> Worker {
    let device = driven.get(id.index());
    let (kind, name) = match device {
        Some(device) => (Backend::of(device.api).worker_kind, device.node.to_string()),
        None => (WorkerKind::Cpu, format!("CPU {}", id.index() - driven.len())),
    };
    Worker {
        id,
        kind,
        name,
        device: device.map(|device| device.card.index()),
        core: topology.pus[pu].core,
        pu,
        node: device.map(|device| device.node),
    }
}
