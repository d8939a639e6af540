//! How many workers there are and where each is bound, by StarPU 1.4's rules.

use super::{Card, Node};
use crate::settings::{SettingError, Settings};
use crate::topology::Topology;

/// A worker's place among the workers. Those of devices come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkerId(pub usize);

impl WorkerId {
    /// Its place in [`crate::Runtime::workers`].
    pub fn index(self) -> usize {
        self.0
    }
}

/// What a worker computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WorkerKind {
    /// A core of the host.
    Cpu,
    /// An OpenCL device, driven from a core of the host.
    OpenCl,
}

/// `cpu` or `opencl`.
impl std::fmt::Display for WorkerKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
        })
    }
}

/// A thread that runs tasks.
#[derive(Clone, Debug)]
#[non_exhaustive]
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
    pub(super) node: Option<Node>,
}

pub(super) fn place(
    topology: &Topology,
    devices: &[Card],
    used: &[usize],
    settings: &Settings,
) -> Result<Vec<Worker>, SettingError> {
    let granted: Vec<usize> = topology.granted_pus().collect();
    let cores: Vec<&[usize]> =
        granted.chunk_by(|&a, &b| topology.pus[a].core == topology.pus[b].core).collect();
    let Some(&first_pu) = granted.first() else {
        return Err(SettingError::new(
            "STARPU_WORKERS_GETBIND",
            "the CPU mask holds none of hwloc's CPUs; set it to 0",
        ));
    };
    let threads = settings.threads_per_core.unwrap_or(1);
    let most = topology.pus.chunk_by(|a, b| a.core == b.core).map(<[_]>::len).max().unwrap_or(1);
    if !(1..=most).contains(&threads) {
        let problem = format!("{threads} is not between 1 and {most}, the threads of a core here");
        return Err(SettingError::new("STARPU_NTHREADS_PER_CORE", problem));
    }

    // Each device takes a whole core, near it if one is free.
    let mut free = cores.clone();
    let mut pus = Vec::new();
    for (turn, &device) in used.iter().enumerate() {
        let near = free
            .iter()
            .position(|core| Some(topology.pus[core[0]].numa_node) == devices[device].numa_node);
        pus.push(if free.is_empty() {
            cores[turn % cores.len()][0]
        } else {
            free.remove(near.unwrap_or(0))[0]
        });
    }
    let slots = |cores: &[&[usize]]| -> Vec<usize> {
        cores.iter().flat_map(|core| core.iter().take(threads)).copied().collect()
    };
    let (free, all) = (slots(&free), slots(&cores));
    let reserved = settings.reserved_cpus + usize::from(settings.main_thread_bind);
    let cpus = settings.cpu_workers.unwrap_or(free.len()).saturating_sub(reserved);
    pus.extend(free.iter().chain(all.iter().cycle()).take(cpus));

    let first_of_core = |core: usize| {
        topology.pus.iter().position(|pu| pu.core == core % topology.cores).unwrap_or(first_pu)
    };
    let (variable, listed): (_, Vec<usize>) = match (&settings.worker_pus, &settings.worker_cores) {
        (Some(list), _) => (
            "STARPU_WORKERS_CPUID",
            list.expand(topology.pus.len())
                .cycle()
                .take(pus.len())
                .map(|pu| pu % topology.pus.len())
                .collect(),
        ),
        (_, Some(list)) => (
            "STARPU_WORKERS_COREID",
            list.expand(topology.cores).cycle().take(pus.len()).map(first_of_core).collect(),
        ),
        _ => ("", pus),
    };
    if let Some(pu) = listed.iter().find(|&&pu| !topology.pus[pu].granted) {
        let problem = format!(
            "PU {pu} was not granted to this process; list others, or set STARPU_WORKERS_GETBIND=0"
        );
        return Err(SettingError::new(variable, problem));
    }
    let workers = listed.into_iter().enumerate().map(|(id, pu)| {
        let device = used.get(id).copied();
        let (kind, name) = match device {
            Some(device) => (WorkerKind::OpenCl, format!("OpenCL {device}")),
            None => (WorkerKind::Cpu, format!("CPU {}", id - used.len())),
        };
        Worker {
            id: WorkerId(id),
            kind,
            name,
            device,
            node: device.and_then(|index| devices[index].main_view().node),
            core: topology.pus[pu].core,
            pu,
        }
    });
    Ok(workers.collect())
}
