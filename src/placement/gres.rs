//! Describes the GPUs as Slurm's `gres.conf` does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use starpu_machine::health::Snapshot;
use starpu_machine::topology::map::{Kind, Path};
use starpu_machine::topology::pci::Vendor;
use starpu_machine::topology::{Origin, Pu};

use super::{Entry, Placement};

/// The number of the first file in `/dev/dri` through which programs compute.
const FIRST_RENDER_NODE: usize = 128;

/// One GPU's line. Cores are logical, and counted over the whole host whatever a cgroup hides.
pub struct Resource<'a> {
    pub entry: &'a Entry<'a>,
    pub type_name: String,
    pub file: PathBuf,
    pub is_file_guessed: bool,
    /// The whole NUMA nodes that are near it.
    pub node_cores: BTreeSet<usize>,
    /// The whole sockets that are near it.
    pub socket_cores: BTreeSet<usize>,
}

pub struct Gres<'a> {
    /// In their driver's order, since Slurm gives a job a line's number to select its GPU by.
    pub resources: Vec<Resource<'a>>,
    /// The GPUs that jobs cannot have, each with the reason.
    pub left_out: Vec<(&'a Entry<'a>, &'static str)>,
    /// The cards in MIG mode. The files of their partitions change whenever those are made again,
    /// so only Slurm's own detection can list them.
    pub partitioned: Vec<&'a Entry<'a>>,
}

impl<'a> Gres<'a> {
    pub fn new(placement: &'a Placement, nvml: &Snapshot) -> Self {
        let mut gres =
            Self { resources: Vec::new(), left_out: Vec::new(), partitioned: Vec::new() };
        for entry in placement.gpus_for_jobs() {
            let health = nvml
                .cards
                .iter()
                .find(|card| card.pci_address.as_ref() == Some(&entry.pci.address));
            if health.is_some_and(|card| card.is_partitioned())
                || entry.devices.iter().any(|card| card.main_view().is_partition())
            {
                gres.partitioned.push(entry);
                continue;
            }
            match file(entry, placement) {
                Ok(file) => gres.resources.push(resource(entry, file, placement)),
                Err(reason) => gres.left_out.push((entry, reason)),
            }
        }
        gres.resources.sort_by_key(|own| own.entry.pci.place_in_driver());
        gres
    }

    /// Whether Slurm should set only ROCm's variable. HIP obeys CUDA's as well, and would apply it
    /// to the GPUs that the first has left. All of a node's lines must agree on this.
    pub fn is_all_amd(&self) -> bool {
        self.resources.iter().all(|own| own.entry.pci.vendor() == Vendor::Amd)
    }

    /// For each GPU in turn, how many links join it to this one, which itself gets -1. There is no
    /// list if no GPU has any.
    pub fn links(&self, from: &Resource, placement: &Placement) -> Option<Vec<isize>> {
        let count =
            |from: &Resource, to: &Resource| match placement.map.path(from.entry.pci, to.entry.pci)
            {
                _ if from.file == to.file => -1,
                Path::NvLinks(links) => links as isize,
                Path::Xgmi => 1,
                Path::Pci(_) => 0,
            };
        let all = || self.resources.iter();
        let has_any = all().any(|from| all().any(|to| count(from, to) > 0));
        has_any.then(|| all().map(|to| count(from, to)).collect())
    }
}

/// Where no GPU of a vendor tells its file, as in XML or before the driver is installed, they are
/// taken to be numbered in the order of their addresses.
fn file(entry: &Entry, placement: &Placement) -> Result<PathBuf, &'static str> {
    if entry.is_reserved(placement) {
        return Err("it is held for a virtual machine");
    }
    if let Some(file) = &entry.pci.device_file {
        return Ok(file.clone());
    }
    let is_nvidias = |entry: &Entry| entry.pci.vendor() == Vendor::Nvidia;
    let likes = || {
        let usable = placement.of_kind(Kind::Gpu).filter(|other| !other.is_reserved(placement));
        usable.filter(|other| is_nvidias(other) == is_nvidias(entry))
    };
    let is_live = placement.machine.topology.origin != Origin::OtherMachine;
    let index = likes().take_while(|other| other.number < entry.number).count();
    if entry.pci.vendor() == Vendor::Other {
        Err("its device file is not known")
    } else if is_live && likes().any(|other| other.pci.device_file.is_some()) {
        Err("no kernel driver gives it a device file here")
    } else if is_nvidias(entry) {
        Ok(format!("/dev/nvidia{index}").into())
    } else {
        Ok(format!("/dev/dri/renderD{}", FIRST_RENDER_NODE + index).into())
    }
}

fn resource<'a>(entry: &'a Entry, file: PathBuf, placement: &Placement) -> Resource<'a> {
    let pus = &placement.machine.topology.whole_host_pus;
    let near: Vec<&Pu> = pus.iter().filter(|pu| entry.pci.cpus.contains(&pu.os_index)).collect();
    let packages: BTreeSet<_> = near.iter().map(|pu| pu.package).collect();
    let nodes: BTreeSet<_> = near.iter().map(|pu| pu.numa_node).collect();
    Resource {
        entry,
        type_name: type_name(entry, placement),
        file,
        is_file_guessed: entry.pci.device_file.is_none(),
        node_cores: pus
            .iter()
            .filter(|pu| nodes.contains(&pu.numa_node))
            .map(|pu| pu.core)
            .collect(),
        socket_cores: pus
            .iter()
            .filter(|pu| packages.contains(&pu.package))
            .map(|pu| pu.core)
            .collect(),
    }
}

/// Slurm's detection takes NVIDIA's name in lower case with `_` for a space, and a type must be
/// part of that. A card that is hidden from this process has the name of one that is like it.
fn type_name(entry: &Entry, placement: &Placement) -> String {
    let likes = placement
        .gpus()
        .filter(|other| other.pci.id == entry.pci.id && other.pci.vendor() == Vendor::Nvidia);
    let whole =
        likes.flat_map(|other| &other.devices).find(|card| !card.main_view().is_partition());
    let name = whole.map_or(entry.short_name(), |card| card.name.clone()).to_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| !["", "nvidia"].contains(word)).collect::<Vec<_>>().join("_")
}
