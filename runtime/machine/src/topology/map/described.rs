//! Takes the cards of another machine, and the links between its GPUs, from hwloc's objects.

use std::collections::BTreeSet;

use hwlocality::Topology as Hwloc;
use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::{ObjectAttributes, PCIDeviceAttributes, UpstreamAttributes};
use hwlocality::object::types::{OSDeviceType, ObjectType};

use super::{
    FarEnd, GpuLink, Kind, Map, Network, PciCard, WIRELESS_CLASS, is_network,
    kind_of_computing_card, names,
};
use crate::topology::hwloc_objects::{info, os_index, pci_address, pci_id};
use crate::topology::pci::{Form, Gpu, quirks};

/// The state that InfiniBand gives a port with no link.
const PORT_DOWN: &str = "1";

pub(in crate::topology) fn describe(hwloc: &Hwloc) -> Map {
    let cards = hwloc.pci_devices().filter_map(|object| card(object, hwloc)).collect();
    Map::new(cards, gpu_links(hwloc))
}

fn card(object: &TopologyObject, hwloc: &Hwloc) -> Option<PciCard> {
    let pci = attributes(object)?;
    let (address, id, class) = (pci_address(pci), pci_id(pci), pci.class_id());
    let mut nodes = hwloc.objects_with_type(ObjectType::NUMANode);
    let own_memory = nodes.find(|node| info(node, "PCIBusID") == Some(address.to_string()));
    let form = match Gpu::recognise(address.clone(), class, id) {
        Some(gpu) => Some(gpu.form),
        None => own_memory.map(|_| Form::ComputeCard),
    };
    let kind = match form {
        Some(_) if own_memory.is_some() => Kind::Gpu,
        Some(_) => kind_of_computing_card(id),
        None if is_network(class) => Kind::Nic,
        None => {
            (is_nvswitch(object) || quirks::is_nvswitch(class, id)).then_some(Kind::NvSwitch)?
        }
    };

    let system_names = system_names(object);
    let model = info(object, "PCIDevice")
        .or_else(|| object.io_children().find_map(|child| info(child, "GPUModel")));
    let render_node = system_names.iter().find(|name| name.starts_with("renderD"));
    let local = object.first_non_io_ancestor()?;
    let (cpus, near) = (local.cpuset()?, local.nodeset()?);
    let bridges: Vec<_> = object.ancestors().filter_map(attributes).collect();
    let outer = bridges.iter().skip_while(|bridge| quirks::is_inner_bridge(pci_id(bridge)));
    let speeds = bridges.iter().chain([&pci]).map(|end| f64::from(end.link_speed()) * 1e3);
    Some(PciCard {
        kind,
        id,
        product: names::product(id, model),
        cpus: cpus.iter_set().map(usize::from).collect(),
        numa_nodes: near.iter_set().map(usize::from).collect(),
        own_memory_node: own_memory.map(os_index),
        host_bridge: host_bridge(object),
        bridges: outer
            .map(|bridge| pci_address(bridge))
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect(),
        pcie: None,
        link_mb_s: speeds.filter(|&mb_s| mb_s > 0.0).reduce(f64::min),
        virtual_functions: 0,
        form,
        device_file: render_node.map(|name| format!("/dev/dri/{name}").into()),
        network: (kind == Kind::Nic).then(|| network(object, class)),
        is_shut_off: false,
        kfd_nodes: Vec::new(),
        system_names,
        address,
    })
}

/// A PCI device's attributes, or those of the upper side of a bridge that is not the host's.
fn attributes(object: &TopologyObject) -> Option<&PCIDeviceAttributes> {
    match object.attributes()? {
        ObjectAttributes::PCIDevice(pci) => Some(pci),
        ObjectAttributes::Bridge(bridge) => match bridge.upstream_attributes()? {
            UpstreamAttributes::PCI(pci) => Some(pci),
        },
        _ => None,
    }
}

fn is_nvswitch(object: &TopologyObject) -> bool {
    object.subtype() == Some(c"NVSwitch")
}

/// Names it as sysfs does, by the domain and the bus of the topmost device under it.
fn host_bridge(object: &TopologyObject) -> String {
    let top = [object].into_iter().chain(object.ancestors()).map_while(attributes).last();
    top.map_or(String::new(), |top| format!("pci{:04x}:{:02x}", top.domain(), top.bus_id()))
}

fn os_devices(
    object: &TopologyObject,
    kind: OSDeviceType,
) -> impl Iterator<Item = &TopologyObject> {
    object.io_children().filter(move |child| {
        matches!(child.attributes(), Some(ObjectAttributes::OSDevice(own)) if own.device_type() == kind)
    })
}

fn name(object: &TopologyObject) -> Option<String> {
    Some(object.name()?.to_string_lossy().into())
}

fn system_names(object: &TopologyObject) -> Vec<String> {
    use OSDeviceType::{CoProcessor, GPU, Network, OpenFabrics};
    let kinds = [OpenFabrics, Network, CoProcessor, GPU].into_iter();
    kinds.flat_map(|kind| os_devices(object, kind)).filter_map(name).collect()
}

fn network(object: &TopologyObject, class: u16) -> Network {
    let rdma = os_devices(object, OSDeviceType::OpenFabrics).next();
    let is_down = |port: &usize| {
        rdma.is_some_and(|rdma| {
            info(rdma, &format!("Port{port}State")).as_deref() == Some(PORT_DOWN)
        })
    };
    let has_second_port = rdma.is_some_and(|rdma| info(rdma, "Port2State").is_some());
    let port = if is_down(&1) && has_second_port { 2 } else { 1 };
    Network {
        port: match rdma {
            Some(rdma) => name(rdma).map(|name| format!("{name}:{port}")),
            None => os_devices(object, OSDeviceType::Network).find_map(name),
        },
        port_mb_s: None,
        has_rdma: rdma.is_some(),
        is_wireless: class == WIRELESS_CLASS,
        is_down: is_down(&port),
    }
}

/// hwloc gives the bandwidth between two GPUs, or between a GPU and a switch, in MB/s.
fn gpu_links(hwloc: &Hwloc) -> Vec<GpuLink> {
    let mut links = Vec::new();
    // A GPU can be in a matrix under the names of several APIs.
    let mut seen = BTreeSet::new();
    for matrix in hwloc.distances(None).unwrap_or_default() {
        let is_nvlink = matrix.name() == Some(c"NVLinkBandwidth");
        if !is_nvlink && matrix.name() != Some(c"XGMIBandwidth") {
            continue;
        }
        let cards: Vec<_> = matrix.objects().map(|object| card_of(object?)).collect();
        for ((from, to), mb_s) in matrix.enumerate_distances() {
            let (Some((from, own)), Some((to, other))) = (cards[from], cards[to]) else { continue };
            let ends = (pci_address(own), pci_address(other));
            if mb_s == 0 || is_nvswitch(from) || ends.0 == ends.1 || !seen.insert(ends.clone()) {
                continue;
            }
            let count = (mb_s as f64 / quirks::nvlink_mb_s(pci_id(own))).round().max(1.0) as usize;
            let to = match (is_nvlink, is_nvswitch(to)) {
                (true, true) => FarEnd::NvSwitch(count),
                (true, false) => FarEnd::NvLinks(ends.1, count),
                (false, _) => FarEnd::Xgmi(ends.1),
            };
            links.push(GpuLink { from: ends.0, to });
        }
    }
    links
}

/// The PCI device that an object is, or is the system's name for.
fn card_of(object: &TopologyObject) -> Option<(&TopologyObject, &PCIDeviceAttributes)> {
    let is_name = object.object_type() == ObjectType::OSDevice;
    let card = if is_name { object.parent()? } else { object };
    Some((card, attributes(card)?))
}
