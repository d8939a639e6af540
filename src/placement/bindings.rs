//! Gives each GPU that this process may use its own share of the granted cores.

use std::collections::BTreeSet;

use starpu_machine::api::Exclusion;
use starpu_machine::inventory::Card;
use starpu_machine::topology::Topology;
use starpu_machine::topology::pci::Vendor;
use starpu_machine::units::ranges;

use super::{Entry, Placement};

/// Where to run the process that drives one GPU. Its numbers are the operating system's.
pub struct Binding {
    pub cpus: BTreeSet<usize>,
    pub memory_nodes: BTreeSet<usize>,
    /// The variables that select the GPU and its network card.
    pub variables: Vec<(&'static str, String)>,
}

/// A GPU to bind to. A sandbox may show a device and no bus, and XML shows a bus and no device.
struct Target<'a> {
    entry: Option<&'a Entry<'a>>,
    device: Option<&'a Card>,
}

/// Returns the bindings in the order of the GPUs' addresses, and what the user should know of them.
pub fn bindings(placement: &Placement) -> (Vec<Binding>, Vec<String>) {
    let topology = &placement.machine.topology;
    let targets = targets(placement);
    let mut notes = Vec::new();
    let granted: Vec<_> = topology.granted_pus().collect();
    let mut wanted = Vec::new();
    for target in &targets {
        let mut near = target.near_pus(topology);
        near.retain(|pu| granted.contains(pu));
        if let Some(entry) = target.entry.filter(|_| near.is_empty()) {
            let (label, cpus) = (entry.label(), ranges(entry.pci.cpus.iter().copied()));
            notes.push(format!("None of {label}'s CPUs ({cpus}) is granted, so it gets others."));
        }
        wanted.push(if near.is_empty() { granted.clone() } else { near });
    }

    // Whole cores are handed out if there are enough, and otherwise single threads.
    let by_core = share_out(&wanted, |pu| topology.pus[pu].core);
    let mut shares =
        if by_core.iter().any(Vec::is_empty) { share_out(&wanted, |pu| pu) } else { by_core };
    if shares.iter().any(Vec::is_empty) {
        notes.push("There are fewer granted CPUs than GPUs near them, so some are shared.".into());
        for (index, share) in shares.iter_mut().enumerate().filter(|(_, share)| share.is_empty()) {
            share.push(wanted[index][index % wanted[index].len()]);
        }
    }
    let binding = |(target, pus): (&Target, Vec<usize>)| Binding {
        cpus: pus.iter().map(|&pu| topology.pus[pu].os_index).collect(),
        memory_nodes: target.memory_nodes(&pus, topology),
        variables: target.variables(placement),
    };
    (targets.iter().zip(shares).map(binding).collect(), notes)
}

/// The devices that drivers show, or where they show none, the GPUs on the bus that are not denied.
fn targets<'a>(placement: &'a Placement) -> Vec<Target<'a>> {
    let machine = placement.machine;
    let is_wanted = |card: &Card| card.exclusion() != Some(&Exclusion::NotSelected);
    let is_card = |card: &&Card| {
        card.main_view().info.kind.is_card() && !card.main_view().is_through_second_driver()
    };
    if !machine.cards.iter().any(|card| is_card(&card)) {
        let is_usable = |entry: &&Entry| {
            !machine.withholds(&entry.pci.address) && !entry.is_reserved(placement)
        };
        let usable = placement.gpus_for_jobs().filter(is_usable);
        return usable.map(|entry| Target { entry: Some(entry), device: None }).collect();
    }
    let mut targets = Vec::new();
    for entry in placement.gpus_for_jobs() {
        let devices = entry.devices.iter().filter(|card| is_wanted(card));
        targets.extend(devices.map(|&card| Target { entry: Some(entry), device: Some(card) }));
    }
    let is_on_map = |card: &Card| {
        placement.gpus().flat_map(|entry| &entry.devices).any(|own| own.id == card.id)
    };
    let others =
        machine.cards.iter().filter(is_card).filter(|card| !is_on_map(card) && is_wanted(card));
    targets.extend(others.map(|card| Target { entry: None, device: Some(card) }));
    targets
}

/// Shares out PUs in whole units, as evenly as each taker's `wanted` ones allow.
fn share_out(wanted: &[Vec<usize>], unit_of: impl Fn(usize) -> usize) -> Vec<Vec<usize>> {
    let units: Vec<BTreeSet<_>> =
        wanted.iter().map(|pus| pus.iter().map(|&pu| unit_of(pu)).collect()).collect();
    // Those with the least choice go first.
    let mut order: Vec<_> = (0..wanted.len()).collect();
    order.sort_by_key(|&taker| units[taker].len());

    // Taking in turns gives fair counts, and taking those counts in one go gives unbroken runs.
    let mut counts = vec![0; wanted.len()];
    let mut taken = BTreeSet::new();
    for &taker in
        order.iter().cycle().take(order.len() * units.iter().map(BTreeSet::len).max().unwrap_or(0))
    {
        if units[taker].iter().any(|&unit| taken.insert(unit)) {
            counts[taker] += 1;
        }
    }
    let mut shares = vec![Vec::new(); wanted.len()];
    taken.clear();
    for taker in order {
        let own: Vec<_> = units[taker].difference(&taken).take(counts[taker]).copied().collect();
        shares[taker].extend(wanted[taker].iter().filter(|&&pu| own.contains(&unit_of(pu))));
        taken.extend(own);
    }
    shares
}

impl Target<'_> {
    /// The measurement decides only where the firmware says nothing.
    fn measured_node(&self) -> Option<usize> {
        let faster = self.entry?.faster_node.filter(|faster| faster.is_firmware_silent)?;
        Some(faster.best.numa_node)
    }

    fn near_pus(&self, topology: &Topology) -> Vec<usize> {
        let is_measured =
            |&index: &usize| Some(topology.numa_nodes[index].os_index) == self.measured_node();
        if let Some(index) = (0..topology.numa_nodes.len()).find(is_measured) {
            return topology.numa_nodes[index].pus.clone();
        }
        let is_near = |&pu: &usize| {
            self.entry.is_none_or(|entry| entry.pci.cpus.contains(&topology.pus[pu].os_index))
        };
        (0..topology.pus.len()).filter(is_near).collect()
    }

    /// The GPU's own node if it has just one that this process may use, or else those of its `pus`.
    fn memory_nodes(&self, pus: &[usize], topology: &Topology) -> BTreeSet<usize> {
        let nodes = &topology.numa_nodes;
        let is_near = |&index: &usize| {
            !nodes[index].is_gpu_memory
                && self
                    .entry
                    .is_some_and(|entry| entry.pci.numa_nodes.contains(&nodes[index].os_index))
        };
        let mut chosen: Vec<_> = (0..nodes.len()).filter(is_near).collect();
        if chosen.len() != 1 {
            chosen = pus.iter().map(|&pu| topology.pus[pu].numa_node).collect();
        }
        // Binding to a node that has no memory fails, so the nearest with some stands in.
        let with_memory = |index: usize| {
            let usable = (0..nodes.len())
                .filter(|&other| nodes[other].memory_bytes > 0 && !nodes[other].is_gpu_memory);
            let distance =
                |&other: &usize| (other != index, nodes[index].distances.get(other).copied());
            nodes[usable.min_by_key(distance).unwrap_or(index)].os_index
        };
        chosen.into_iter().map(with_memory).collect()
    }

    fn variables(&self, placement: &Placement) -> Vec<(&'static str, String)> {
        let of_device = self.device.map(|card| Vendor::from_id(card.main_view().info.vendor_id));
        let vendor = self.entry.map(|entry| entry.pci.vendor()).or(of_device);
        let index = self.index(vendor, placement).to_string();
        let uuid = self.device.and_then(|card| card.identity.uuid.as_deref());
        let mut variables = match (vendor, uuid.and_then(|uuid| self.nvidias_name(uuid))) {
            (Some(Vendor::Nvidia), Some(name)) => vec![("CUDA_VISIBLE_DEVICES", name)],
            (Some(Vendor::Nvidia), None) => {
                vec![("CUDA_DEVICE_ORDER", "PCI_BUS_ID".into()), ("CUDA_VISIBLE_DEVICES", index)]
            }
            (Some(Vendor::Amd), _) => vec![("ROCR_VISIBLE_DEVICES", index)],
            (Some(Vendor::Intel), _) => vec![("ZE_AFFINITY_MASK", index)],
            (Some(Vendor::Other) | None, _) => Vec::new(),
        };
        let nic = self.entry.and_then(|entry| entry.nearest_nic);
        let nic = nic
            .filter(|nic| !placement.map.is_for_management(nic))
            .and_then(|nic| nic.network.as_ref());
        let port =
            nic.filter(|nic| !nic.is_down && !nic.is_wireless).and_then(|nic| nic.port.clone());
        variables.extend(port.map(|port| ("UCX_NET_DEVICES", port)));
        variables
    }

    /// A UUID means the same GPU whatever a cgroup or a variable hides.
    fn nvidias_name(&self, uuid: &str) -> Option<String> {
        let is_partition = self.device?.name.contains(" MIG ");
        let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|digits| uuid.get(digits));
        let groups: Vec<_> = groups.into_iter().collect::<Option<_>>()?;
        Some(format!("{}-{}", if is_partition { "MIG" } else { "GPU" }, groups.join("-")))
    }

    /// Its number among the devices that its vendor's driver shows when no variable hides any.
    fn index(&self, vendor: Option<Vendor>, placement: &Placement) -> usize {
        let is_before = |card: &&Card| self.device.is_some_and(|own| card.id < own.id);
        let Some(own) = self.entry else {
            let is_alike = |card: &&Card| {
                let info = &card.main_view().info;
                info.kind.is_card() && Some(Vendor::from_id(info.vendor_id)) == vendor
            };
            return placement.machine.cards.iter().filter(is_alike).filter(is_before).count();
        };
        let earlier = placement
            .gpus()
            .filter(|entry| entry.pci.place_in_driver() < own.pci.place_in_driver());
        let shown = earlier.filter(|entry| {
            Some(entry.pci.vendor()) == vendor
                && !entry.pci.is_shut_off
                && !entry.is_reserved(placement)
        });
        let partitions_before = own.devices.iter().copied().filter(is_before).count();
        let partitions = |entry: &Entry| entry.devices.len().max(entry.pci.kfd_nodes.len()).max(1);
        shown.map(partitions).sum::<usize>() + partitions_before
    }
}
