//! The JSON of `machine-display`, which includes all that `calibrate-bus` prints.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::api::{Api, Driver, Unregistered};
use starpu_machine::inventory::{self};
use starpu_machine::sampling::Calibration;
use starpu_machine::topology::pci::Gpu;
use starpu_machine::topology::{self, Cache, CoreKind, NumaNode, Origin, Pu};

use super::calibration::CalibrateBus;
use super::map::{Connection, PciCard, connections};
use crate::placement::Placement;

#[derive(Serialize, JsonSchema)]
pub struct MachineDisplay<'a> {
    topology: Topology<'a>,
    loader: Option<&'a str>,
    drivers: &'a [Driver],
    unregistered_drivers: &'a [Unregistered],
    pci_gpus: &'a [Gpu],
    pci: Vec<PciCard<'a>>,
    connections: Vec<Connection<'a>>,
    workers: Vec<Worker<'a>>,
    #[serde(flatten)]
    bus: CalibrateBus<'a>,
}

#[derive(Serialize, JsonSchema)]
struct Topology<'a> {
    origin: Origin,
    cpu_model: &'a str,
    packages: usize,
    numa_nodes: usize,
    cores: usize,
    pus: usize,
    memory_bytes: u64,
    caches: &'a [Cache],
    core_kinds: &'a [CoreKind],
    numa_node_list: &'a [NumaNode],
    pu_list: &'a [Pu],
}

#[derive(Serialize, JsonSchema)]
struct Worker<'a> {
    id: usize,
    /// `cpu`, `opencl` or `cuda`.
    kind: String,
    name: &'a str,
    /// The index of the device that it drives.
    device: Option<usize>,
    /// hwloc's logical index of the core that it is bound to. `pu` is such an index too.
    core: usize,
    pu: usize,
}

impl<'a> MachineDisplay<'a> {
    pub fn new(placement: &Placement<'a>, calibration: &'a Calibration) -> Self {
        let machine = placement.machine;
        Self {
            topology: Topology::new(&machine.topology),
            loader: machine.loader(Api::OpenCl),
            drivers: &machine.drivers,
            unregistered_drivers: &machine.unregistered,
            pci_gpus: &machine.pci_gpus,
            pci: placement.entries.iter().map(PciCard::new).collect(),
            connections: connections(placement),
            workers: machine.workers.iter().map(Worker::new).collect(),
            bus: CalibrateBus::new(machine, calibration),
        }
    }
}

impl<'a> Topology<'a> {
    fn new(topology: &'a topology::Topology) -> Self {
        Self {
            origin: topology.origin,
            cpu_model: &topology.cpu_name,
            packages: topology.packages,
            numa_nodes: topology.numa_nodes.len(),
            cores: topology.cores,
            pus: topology.pus.len(),
            memory_bytes: topology.memory_bytes(),
            caches: &topology.caches,
            core_kinds: &topology.core_kinds,
            numa_node_list: &topology.numa_nodes,
            pu_list: &topology.pus,
        }
    }
}

impl<'a> Worker<'a> {
    fn new(worker: &'a inventory::Worker) -> Self {
        Self {
            id: worker.id.index(),
            kind: worker.kind.to_string(),
            name: &worker.name,
            device: worker.device,
            core: worker.core,
            pu: worker.pu,
        }
    }
}
