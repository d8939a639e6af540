//! Reads this machine's cards from sysfs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{
    GIGABIT_MB_S, Kind, Network, PciCard, WIRELESS_CLASS, is_network, kfd, kind_of_computing_card,
    names,
};
use crate::settings::IndexList;
use crate::topology::pci::{self, Form, Gpu, PciAddress, PciId, Pcie, read_attribute, read_hex};
use crate::topology::{Origin, Sysroot, Topology, device_files};

/// The folders in which a network card lists its names, with those for RDMA first.
const NAME_FOLDERS: [&str; 3] = ["infiniband", "cxi", "net"];

pub(super) fn cards(topology: &Topology, root: &Sysroot) -> Vec<PciCard> {
    let gpus = pci::gpus(root);
    let folders = root.list(pci::DEVICES_FOLDER);
    let mut cards: Vec<_> = Vec::new();
    let mut parents = Vec::new();
    for folder in &folders {
        match std::fs::read_link(folder.join("physfn")) {
            Ok(parent) => parents.push(PciAddress::of_folder(&parent)),
            Err(_) => cards.extend(card(folder, &gpus, topology, root)),
        }
    }
    for card in &mut cards {
        card.virtual_functions = parents.iter().filter(|&parent| *parent == card.address).count();
    }
    cards
}

fn card(folder: &Path, gpus: &[Gpu], topology: &Topology, root: &Sysroot) -> Option<PciCard> {
    let address = PciAddress::of_folder(folder);
    let class = (read_hex(folder, "class")? >> 8) as u16;
    let gpu = gpus.iter().find(|gpu| gpu.address == address);
    let kind = match gpu {
        Some(gpu) => kind_of_computing_card(gpu.id),
        None if is_network(class) => Kind::Nic,
        None => pci::is_nvswitch(folder).then_some(Kind::NvSwitch)?,
    };
    let id = PciId::read(folder)?;
    let (cpus, numa_nodes) = locality(folder, address.numa_node(root), topology);
    let (host_bridge, bridges) = pci::bridges_above(folder);
    let device_file = gpu.and_then(|gpu| device_files::own_file(gpu, root));
    let is_shut_off = device_file.as_ref().is_some_and(|file| !file.is_open());
    let device_file = device_file.map(|file| root.path_on_machine(&file.path));
    let file_name = device_file.iter().filter_map(|file| file.file_name());
    let mut system_names: Vec<String> =
        file_name.map(|name| name.to_string_lossy().into()).collect();
    for name in NAME_FOLDERS.into_iter().chain(["accel"]) {
        system_names.extend(named_entries(folder, name).into_iter().map(|(name, _)| name));
    }
    let form = gpu.map(|gpu| gpu.form);
    let pcie = if form == Some(Form::Integrated) { None } else { link(folder) };
    Some(PciCard {
        kfd_nodes: gpu.map_or(Vec::new(), |_| kfd::nodes_of(&address, root)),
        address,
        kind,
        id,
        product: names::product(id, None),
        system_names,
        cpus,
        numa_nodes,
        own_memory_node: None,
        host_bridge,
        bridges,
        pcie,
        link_mb_s: pcie.map(Pcie::capacity_mb_s),
        virtual_functions: 0,
        form,
        device_file,
        is_shut_off,
        network: (kind == Kind::Nic).then(|| network(folder, class)),
    })
}

/// A card's CPUs and NUMA nodes. One that the firmware does not place is local to everything.
fn locality(folder: &Path, node: Option<usize>, topology: &Topology) -> (Vec<usize>, Vec<usize>) {
    // The kernel's list is of the real CPUs, so a simulated topology can only use one for a node.
    let is_list_usable = node.is_some() || topology.origin == Origin::ThisMachine;
    let list = read_attribute(folder, "local_cpulist").filter(|_| is_list_usable);
    let listed = list.and_then(|list| IndexList::parse(&list).ok()?);
    let known_node = topology.numa_nodes.iter().find(|known| Some(known.os_index) == node);
    let cpus: BTreeSet<_> = match (listed, known_node) {
        (Some(listed), _) => listed.expand(0).collect(),
        (None, Some(node)) if !node.pus.is_empty() => topology.cpus_of(node),
        _ => topology.pus.iter().map(|pu| pu.os_index).collect(),
    };
    let near = topology.numa_nodes.iter().filter(|node| !topology.cpus_of(node).is_disjoint(&cpus));
    let nodes: BTreeSet<_> = near.map(|node| node.os_index).chain(node).collect();
    (Vec::from_iter(cpus), Vec::from_iter(nodes))
}

/// An idle card lowers its link's speed, so the generation is the best that both ends can do.
fn link(folder: &Path) -> Option<Pcie> {
    let hops = pci::path(folder).into_iter().map(|hop| Pcie {
        generation: hop.shared_maximum.unwrap_or(hop.maximum).generation,
        lanes: hop.current.lanes,
    });
    hops.min_by(|first, second| first.capacity_mb_s().total_cmp(&second.capacity_mb_s()))
}

fn network(folder: &Path, class: u16) -> Network {
    let [rdma, slingshot, interfaces] = NAME_FOLDERS.map(|name| named_entries(folder, name));
    let card = Network {
        port: None,
        port_mb_s: None,
        has_rdma: !rdma.is_empty() || !slingshot.is_empty(),
        is_wireless: class == WIRELESS_CLASS,
        is_down: false,
    };
    let with_port = |name: String, is_down, gigabits_per_s: Option<f64>| Network {
        port: Some(name),
        is_down,
        port_mb_s: gigabits_per_s
            .filter(|&rate| rate > 0.0 && !is_down)
            .map(|rate| rate * GIGABIT_MB_S),
        ..card.clone()
    };
    // InfiniBand writes "200 Gb/sec (4X HDR)". Ethernet writes megabits, or -1.
    let number =
        |path: &Path, name| read_attribute(path, name)?.split(' ').next()?.parse::<f64>().ok();
    let mut ports = Vec::new();
    for (device, path) in &rdma {
        let numbered = named_entries(path, "ports");
        if numbered.is_empty() {
            ports.push(with_port(format!("{device}:1"), false, None));
        }
        for (index, port) in numbered {
            let is_down = read_attribute(&port, "state").is_some_and(|text| text.ends_with("DOWN"));
            ports.push(with_port(format!("{device}:{index}"), is_down, number(&port, "rate")));
        }
    }
    for (name, path) in interfaces.iter().filter(|_| rdma.is_empty()) {
        let is_down = read_attribute(path, "operstate").as_deref() == Some("down");
        ports.push(with_port(
            name.clone(),
            is_down,
            number(path, "speed").map(|speed| speed / 1e3),
        ));
    }
    ports.into_iter().min_by_key(|port| port.is_down).unwrap_or(card)
}

/// The sorted entries of a device's subfolder. A virtio device keeps those one level further down.
fn named_entries(folder: &Path, name: &str) -> Vec<(String, PathBuf)> {
    let entries = |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let virtio = entries(folder).map(|entry| entry.file_name());
    let mut virtio = virtio.filter(|name| name.as_encoded_bytes().starts_with(b"virtio"));
    let parent = folder.join(virtio.next().unwrap_or_default());
    let named =
        |entry: std::fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    let mut found: Vec<_> = entries(&parent.join(name)).map(named).collect();
    found.sort();
    found
}
