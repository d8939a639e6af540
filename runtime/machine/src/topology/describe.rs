//! Copies what this project needs out of hwloc's tree of objects.

use std::collections::BTreeMap;

use hwlocality::Topology as Hwloc;
use hwlocality::cpu::binding::CpuBindingFlags;
use hwlocality::cpu::cpuset::CpuSet;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::distance::DistancesKind;
use hwlocality::object::types::ObjectType;

use super::core_kinds::core_kinds;
use super::host::{Cache, Hardware, NumaNode, Origin, Pu, Topology};
use super::hwloc_objects::{info, os_index, pci_address, pci_id};
use super::pci::Gpu;
use super::sysroot::Sysroot;
use super::{arm, map};
use crate::settings::Settings;

const CACHE_LEVELS: [(ObjectType, &str); 4] = [
    (ObjectType::L1Cache, "L1"),
    (ObjectType::L2Cache, "L2"),
    (ObjectType::L3Cache, "L3"),
    (ObjectType::L4Cache, "L4"),
];

pub(super) fn topology(hwloc: &Hwloc, origin: Origin, settings: &Settings) -> Topology {
    let cpu_mask = if origin == Origin::ThisMachine && !settings.ignore_cpu_mask {
        hwloc.cpu_binding(CpuBindingFlags::THREAD).ok()
    } else {
        None
    };
    let pu_objects: Vec<_> = hwloc.objects_with_type(ObjectType::PU).collect();
    let gpu_nodes = match origin {
        Origin::OtherMachine => Vec::new(),
        Origin::ThisMachine | Origin::Simulated => nvidias_numa_nodes(&Sysroot::new(settings)),
    };
    let numa_nodes: Vec<_> = hwloc
        .objects_with_type(ObjectType::NUMANode)
        .map(|object| NumaNode {
            distances: distances(hwloc, object),
            ..numa_node(object, &pu_objects, &gpu_nodes)
        })
        .collect();
    let pus: Vec<_> =
        pu_objects.iter().map(|object| pu(object, &numa_nodes, cpu_mask.as_ref())).collect();
    let hardware = hardware(hwloc);
    Topology {
        origin,
        cpu_name: cpu_name(hwloc, &hardware),
        packages: hwloc.objects_with_type(ObjectType::Package).len(),
        cores: hardware.cores,
        caches: caches(hwloc),
        core_kinds: core_kinds(hwloc, &pus),
        described_gpus: hwloc.pci_devices().filter_map(gpu).collect(),
        described_map: map::describe(hwloc),
        whole_host_pus: pus.clone(),
        pus,
        numa_nodes,
        hardware,
    }
}

fn hardware(hwloc: &Hwloc) -> Hardware {
    let count = |kind| hwloc.objects_with_type(kind).len();
    let model = hwloc.normal_objects().find_map(|object| object.info("CPUModel"));
    Hardware {
        cpu_model: model.map_or(String::new(), |model| model.to_string_lossy().trim().into()),
        cores: match count(ObjectType::Core) {
            0 => count(ObjectType::PU),
            cores => cores,
        },
        numa_nodes: count(ObjectType::NUMANode),
        memory_bytes: hwloc.root_object().total_memory(),
    }
}

/// Stored records are matched by `cpu_model`, so a name that is made up here must not go into that.
fn cpu_name(hwloc: &Hwloc, hardware: &Hardware) -> String {
    let numbers = |object| info(object, "CPUImplementer").zip(info(object, "CPUPart"));
    match hwloc.normal_objects().find_map(numbers) {
        Some((maker, part)) if hardware.cpu_model.is_empty() => arm::processor_name(&maker, &part),
        _ => hardware.cpu_model.clone(),
    }
}

fn distances(hwloc: &Hwloc, from: &TopologyObject) -> Vec<u64> {
    let matrices =
        hwloc.distances_with_type(Some(DistancesKind::MEANS_LATENCY), ObjectType::NUMANode);
    let row = matrices.unwrap_or_default().iter().find_map(|matrix| {
        let nodes = hwloc.objects_with_type(ObjectType::NUMANode);
        nodes.map(|to| Some(matrix.object_pair_distance((from, to))?.0)).collect()
    });
    row.unwrap_or_default()
}

/// The OS indexes of the NUMA nodes that NVIDIA's driver has made of its GPUs' memory. An older
/// hwloc does not mark them on every machine.
fn nvidias_numa_nodes(root: &Sysroot) -> Vec<usize> {
    let node_of = |gpu: &std::path::PathBuf| {
        let status = std::fs::read_to_string(gpu.join("numa_status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("Node:")?.trim().parse().ok())
    };
    root.list("/proc/driver/nvidia/gpus").iter().filter_map(node_of).collect()
}

fn numa_node(object: &TopologyObject, pus: &[&TopologyObject], gpu_nodes: &[usize]) -> NumaNode {
    let is_local = |&pu: &usize| object.cpuset().is_some_and(|set| set.is_set(os_index(pus[pu])));
    NumaNode {
        os_index: os_index(object),
        memory_bytes: object.total_memory(),
        kind: object
            .subtype()
            .map(|kind| kind.to_string_lossy().into())
            .or(info(object, "DAXType")),
        distances: Vec::new(),
        has_cpus: object.complete_cpuset().is_some_and(|set| !set.is_empty()),
        pus: (0..pus.len()).filter(is_local).collect(),
        is_gpu_memory: object.subtype() == Some(c"GPUMemory")
            || gpu_nodes.contains(&os_index(object)),
    }
}

/// Without a `cpu_mask`, every PU is granted.
fn pu(object: &TopologyObject, numa_nodes: &[NumaNode], cpu_mask: Option<&CpuSet>) -> Pu {
    let enclosing = |kind| object.first_ancestor_with_type(kind).map(TopologyObject::logical_index);
    // A PU can be local to several nodes, of which the one with the fewest PUs is the nearest.
    let nearest_node = (0..numa_nodes.len())
        .filter(|&node| numa_nodes[node].pus.contains(&object.logical_index()))
        .min_by_key(|&node| (numa_nodes[node].is_gpu_memory, numa_nodes[node].pus.len()));
    Pu {
        os_index: os_index(object),
        core: enclosing(ObjectType::Core).unwrap_or(object.logical_index()),
        package: enclosing(ObjectType::Package),
        numa_node: nearest_node.unwrap_or(0),
        granted: cpu_mask.is_none_or(|mask| mask.is_set(os_index(object))),
    }
}

fn caches(hwloc: &Hwloc) -> Vec<Cache> {
    let mut caches = Vec::new();
    for (kind, level) in CACHE_LEVELS {
        let mut counts_by_size = BTreeMap::new();
        for object in hwloc.objects_with_type(kind) {
            if let Some(ObjectAttributes::Cache(cache)) = object.attributes() {
                *counts_by_size.entry(cache.size().map_or(0, u64::from)).or_default() += 1;
            }
        }
        for (bytes, count) in counts_by_size {
            caches.push(Cache { level, bytes, count });
        }
    }
    caches
}

fn gpu(object: &TopologyObject) -> Option<Gpu> {
    let Some(ObjectAttributes::PCIDevice(pci)) = object.attributes() else { return None };
    Gpu::recognise(pci_address(pci), pci.class_id(), pci_id(pci))
}
