//! The map in the JSON of `machine-display`.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::topology::map::{Kind, Path, PciPath};
use starpu_machine::topology::pci::{PciAddress, Pcie};

use crate::placement::{Entry, Placement};
use crate::render::paths::word;

/// A GPU, an accelerator, a network card or an NVSwitch.
#[derive(Serialize, JsonSchema)]
pub(super) struct PciCard<'a> {
    address: &'a PciAddress,
    kind: Kind,
    name: String,
    /// The vendor's and the device's IDs, as `lspci -n` shows them.
    id: String,
    /// Such as `nvidia0`, or `mlx5_0` and `ib0`.
    system_names: &'a [String],
    /// The operating system's numbers of the NUMA nodes that are local to it.
    numa_nodes: &'a [usize],
    /// The operating system's numbers of the CPUs that are local to it.
    cpus: &'a [usize],
    /// The operating system's number of the NUMA node that is its own memory.
    own_memory_node: Option<usize>,
    /// The operating system's number of a node that measures better than the firmware suggests.
    faster_numa_node: Option<usize>,
    pcie: Option<Pcie>,
    /// What the narrowest hop to the host carries one way, on paper.
    link_mb_s: Option<f64>,
    host_bridge: &'a str,
    /// The PCIe switches above it, from the top.
    switches: Vec<&'a PciAddress>,
    virtual_functions: usize,
    /// The indexes in `devices` of what drivers show for it.
    devices: Vec<usize>,
    nearest_nic: Option<&'a PciAddress>,
}

/// How a GPU is connected to a later GPU or to a network card.
#[derive(Serialize, JsonSchema)]
pub(super) struct Connection<'a> {
    from: &'a PciAddress,
    to: &'a PciAddress,
    /// `NV` with the number of NVLinks, `XGMI`, or else the same as `pcie_path`.
    path: String,
    /// `PIX`, `PXB`, `PHB`, `NODE` or `SYS`.
    pcie_path: String,
    measured_mb_s: Option<f64>,
}

impl<'a> PciCard<'a> {
    pub fn new(entry: &Entry<'a>) -> Self {
        let pci = entry.pci;
        Self {
            address: &pci.address,
            kind: pci.kind,
            name: entry.name(),
            id: pci.id.to_string(),
            system_names: &pci.system_names,
            numa_nodes: &pci.numa_nodes,
            cpus: &pci.cpus,
            own_memory_node: pci.own_memory_node,
            faster_numa_node: entry.faster_node.map(|faster| faster.best.numa_node),
            pcie: pci.pcie,
            link_mb_s: pci.link_mb_s.map(f64::round),
            host_bridge: &pci.host_bridge,
            switches: pci.switches().collect(),
            virtual_functions: pci.virtual_functions,
            devices: entry.devices.iter().map(|card| card.id.index()).collect(),
            nearest_nic: entry.nearest_nic.map(|nic| &nic.address),
        }
    }
}

pub(super) fn connections<'a>(placement: &Placement<'a>) -> Vec<Connection<'a>> {
    let mut connections = Vec::new();
    for (index, from) in placement.gpus().enumerate() {
        for to in placement.gpus().skip(index + 1).chain(placement.of_kind(Kind::Nic)) {
            connections.push(Connection {
                from: &from.pci.address,
                to: &to.pci.address,
                path: word(placement.map.path(from.pci, to.pci)),
                pcie_path: word(Path::Pci(PciPath::between(from.pci, to.pci))),
                measured_mb_s: placement.pair_mb_s(from, to),
            });
        }
    }
    connections
}
