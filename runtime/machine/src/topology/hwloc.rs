//! Reads a [`Topology`] from hwloc.
//!
//! I/O discovery stays off for this machine: hwloc's OpenCL plugin would load every driver into
//! this process, and it costs more than the rest together.

use std::collections::BTreeMap;
use std::path::Path;

use hwlocality::Topology as Hwloc;
use hwlocality::cpu::binding::CpuBindingFlags;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::ObjectAttributes;
use hwlocality::object::types::ObjectType;
use hwlocality::topology::builder::{BuildFlags, TypeFilter};

use super::pci::{Gpu, PciAddress};
use super::{Cache, CoreKind, Hardware, NumaNode, Origin, Pu, Topology};
use crate::settings::{SettingError, Settings};

impl Topology {
    pub fn load(settings: &Settings) -> Result<Self, SettingError> {
        if let Some(path) = &settings.hwloc_input {
            return Ok(describe(
                &from_xml("STARPU_HWLOC_INPUT", path)?,
                Origin::OtherMachine,
                settings,
            ));
        }
        // Left to itself, hwloc answers a missing file or a bad description with the real machine.
        let hwloc =
            match ["HWLOC_SYNTHETIC", "HWLOC_XMLFILE"].map(|name| settings.environment.get(name)) {
                [Some(description), _] => synthetic(&description.to_string_lossy())?,
                [_, Some(path)] => from_xml("HWLOC_XMLFILE", path.as_ref())?,
                _ => Hwloc::new().map_err(|error| {
                    SettingError::new("hwloc", format!("{error}; check the HWLOC_* variables"))
                })?,
            };
        let origin = if hwloc.is_this_system() { Origin::ThisMachine } else { Origin::Simulated };
        let mut topology = describe(&hwloc, origin, settings);
        if origin == Origin::ThisMachine
            && (hwloc.cpuset() != hwloc.complete_cpuset()
                || hwloc.nodeset() != hwloc.complete_nodeset())
            && let Ok(builder) = Hwloc::builder().with_flags(BuildFlags::INCLUDE_DISALLOWED)
            && let Ok(whole) = builder.build()
        {
            topology.hardware = hardware(&whole);
        }
        Ok(topology)
    }
}

/// Whether a topology will be read from XML, for which hwloc's plugin has the better parser.
pub fn reads_xml(settings: &Settings) -> bool {
    settings.hwloc_input.is_some() || settings.environment.get("HWLOC_XMLFILE").is_some()
}

fn synthetic(description: &str) -> Result<Hwloc, SettingError> {
    let built = Hwloc::builder().from_synthetic(description).ok().and_then(|own| own.build().ok());
    built.ok_or_else(|| {
        let problem =
            format!("hwloc cannot read {description:?}; write it like \"pack:2 core:4 pu:2\"");
        SettingError::new("HWLOC_SYNTHETIC", problem)
    })
}

fn from_xml(variable: &str, path: &Path) -> Result<Hwloc, SettingError> {
    let refuse = |why: String| SettingError::new(variable, format!("{}: {why}", path.display()));
    std::fs::File::open(path).map_err(|error| refuse(error.to_string()))?;
    let load = || {
        let builder = Hwloc::builder().with_io_type_filter(TypeFilter::KeepImportant).ok()?;
        builder.from_xml_file(path).ok()?.build().ok()
    };
    load().ok_or_else(|| refuse("hwloc cannot read it; make one with `lstopo machine.xml`".into()))
}

fn describe(hwloc: &Hwloc, origin: Origin, settings: &Settings) -> Topology {
    let keep_to_mask = origin == Origin::ThisMachine && !settings.ignore_cpu_mask;
    let mask = keep_to_mask.then(|| hwloc.cpu_binding(CpuBindingFlags::THREAD).ok()).flatten();
    let objects: Vec<_> = hwloc.objects_with_type(ObjectType::PU).collect();
    let numa_nodes: Vec<_> = hwloc
        .objects_with_type(ObjectType::NUMANode)
        .map(|node| NumaNode {
            os_index: node.os_index().unwrap_or(node.logical_index()),
            memory_bytes: node.total_memory(),
            has_cpus: node.complete_cpuset().is_some_and(|set| !set.is_empty()),
            pus: (0..objects.len())
                .filter(|&pu| node.cpuset().is_some_and(|set| set.is_set(os_index(objects[pu]))))
                .collect(),
        })
        .collect();
    let pus: Vec<_> = objects
        .iter()
        .map(|pu| {
            let above = |kind| pu.first_ancestor_with_type(kind).map(TopologyObject::logical_index);
            let local = numa_nodes.iter().enumerate();
            let local = local.filter(|(_, node)| node.pus.contains(&pu.logical_index()));
            Pu {
                os_index: os_index(pu),
                core: above(ObjectType::Core).unwrap_or(pu.logical_index()),
                package: above(ObjectType::Package),
                numa_node: local
                    .min_by_key(|(_, node)| node.pus.len())
                    .map_or(0, |(index, _)| index),
                granted: mask.as_ref().is_none_or(|mask| mask.is_set(os_index(pu))),
            }
        })
        .collect();
    let hardware = hardware(hwloc);
    Topology {
        origin,
        packages: hwloc.objects_with_type(ObjectType::Package).len(),
        cores: hardware.cores,
        caches: caches(hwloc),
        core_kinds: core_kinds(hwloc, &pus),
        described_gpus: hwloc.pci_devices().filter_map(gpu).collect(),
        pus,
        numa_nodes,
        hardware,
    }
}

fn os_index(pu: &TopologyObject) -> usize {
    pu.os_index().unwrap_or(pu.logical_index())
}

fn hardware(hwloc: &Hwloc) -> Hardware {
    let count = |kind| hwloc.objects_with_type(kind).len();
    let model = hwloc.normal_objects().find_map(|object| object.info("CPUModel"));
    Hardware {
        cpu_model: model.map_or(String::new(), |model| model.to_string_lossy().trim().into()),
        cores: if count(ObjectType::Core) > 0 {
            count(ObjectType::Core)
        } else {
            count(ObjectType::PU)
        },
        numa_nodes: count(ObjectType::NUMANode),
        memory_bytes: hwloc.root_object().total_memory(),
    }
}

fn caches(hwloc: &Hwloc) -> Vec<Cache> {
    use ObjectType::{L1Cache, L2Cache, L3Cache, L4Cache};
    let mut counts = BTreeMap::new();
    for (kind, level) in [(L1Cache, "L1"), (L2Cache, "L2"), (L3Cache, "L3"), (L4Cache, "L4")] {
        for object in hwloc.objects_with_type(kind) {
            if let Some(ObjectAttributes::Cache(cache)) = object.attributes() {
                *counts.entry((level, cache.size().map_or(0, u64::from))).or_default() += 1;
            }
        }
    }
    counts.into_iter().map(|((level, bytes), count)| Cache { level, bytes, count }).collect()
}

fn core_kinds(hwloc: &Hwloc, pus: &[Pu]) -> Vec<CoreKind> {
    let count = hwloc.cpu_kinds().into_iter().flatten().count();
    let kinds = hwloc.cpu_kinds().into_iter().flatten().enumerate().map(|(index, kind)| {
        let info = |name: &str| {
            let info = kind.infos.iter().find(|info| info.name().to_bytes() == name.as_bytes());
            info.map(|info| info.value().to_string_lossy().into_owned())
        };
        let members = pus.iter().filter(|pu| kind.cpuset.is_set(pu.os_index));
        let cores: Vec<_> = members.map(|pu| pu.core).collect();
        CoreKind {
            // Where hwloc can rank the kinds, it lists the least powerful first.
            name: info("CoreType").unwrap_or_else(|| match index {
                _ if kind.efficiency.is_none() => format!("kind {index}"),
                0 => "least powerful".into(),
                _ if index + 1 == count => "most powerful".into(),
                _ => "in between".into(),
            }),
            cores: cores.chunk_by(|a, b| a == b).count(),
            pus: cores.len(),
            max_mhz: info("FrequencyMaxMHz").and_then(|mhz| mhz.parse().ok()),
        }
    });
    let kinds: Vec<_> = kinds.collect();
    if kinds.len() > 1 { kinds } else { Vec::new() }
}

fn gpu(object: &TopologyObject) -> Option<Gpu> {
    let Some(ObjectAttributes::PCIDevice(pci)) = object.attributes() else { return None };
    let address = PciAddress::new(
        pci.domain().into(),
        pci.bus_id().into(),
        pci.bus_device().into(),
        pci.function().into(),
    );
    Gpu::recognise(address, pci.class_id(), pci.vendor_id(), pci.device_id())
}
