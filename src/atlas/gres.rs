//! Describes the GPUs as Slurm's `gres.conf` does.

use std::collections::BTreeSet;
use std::path::PathBuf;

use starpu_machine::topology::map::{Kind, Path};
use starpu_machine::topology::pci::Vendor;
use starpu_machine::topology::{Origin, Pu};

use super::{Atlas, Entry};

/// The number of the first file in `/dev/dri` through which programs compute.
const FIRST_RENDER_NODE: usize = 128;

/// One GPU's line. Cores are logical, and counted over the whole host whatever a cgroup hides.
pub struct Resource<'a> {
    pub entry: &'a Entry<'a>,
    pub type_name: String,
    pub file: PathBuf,
    pub is_file_guessed: bool,
    pub near_cores: BTreeSet<usize>,
    /// The whole sockets that those cores are in.
    pub socket_cores: BTreeSet<usize>,
}

pub struct Gres<'a> {
    /// In the order of their files' numbers, which is the order that Slurm wants.
    pub resources: Vec<Resource<'a>>,
    /// The GPUs that jobs cannot have, each with the reason.
    pub left_out: Vec<(&'a Entry<'a>, &'static str)>,
}

impl<'a> Gres<'a> {
    pub fn new(atlas: &'a Atlas) -> Self {
        let mut gres = Self { resources: Vec::new(), left_out: Vec::new() };
        for entry in atlas.gpus_for_jobs() {
            match file(entry, atlas) {
                Ok(file) => gres.resources.push(resource(entry, file, atlas)),
                Err(reason) => gres.left_out.push((entry, reason)),
            }
        }
        gres.resources.sort_by_key(|own| (own.file.as_os_str().len(), own.file.clone()));
        gres
    }

    /// For each GPU in turn, how many links join it to this one, which itself gets -1. There is no
    /// list if no GPU has any.
    pub fn links(&self, from: &Resource, atlas: &Atlas) -> Option<Vec<isize>> {
        let count =
            |from: &Resource, to: &Resource| match atlas.map.path(from.entry.pci, to.entry.pci) {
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
fn file(entry: &Entry, atlas: &Atlas) -> Result<PathBuf, &'static str> {
    if entry.is_reserved(atlas) {
        return Err("it is held for a virtual machine");
    }
    if let Some(file) = &entry.pci.device_file {
        return Ok(file.clone());
    }
    let is_nvidias = |entry: &Entry| entry.pci.vendor() == Vendor::Nvidia;
    let likes = || {
        let usable = atlas.of_kind(Kind::Gpu).filter(|other| !other.is_reserved(atlas));
        usable.filter(|other| is_nvidias(other) == is_nvidias(entry))
    };
    let is_live = atlas.machine.topology.origin != Origin::OtherMachine;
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

fn resource<'a>(entry: &'a Entry, file: PathBuf, atlas: &Atlas) -> Resource<'a> {
    let pus = &atlas.machine.topology.whole_host_pus;
    let near: Vec<&Pu> = pus.iter().filter(|pu| entry.pci.cpus.contains(&pu.os_index)).collect();
    let packages: BTreeSet<_> = near.iter().map(|pu| pu.package).collect();
    let name = entry.short_name().to_lowercase();
    let words = name.split(|letter: char| !letter.is_ascii_alphanumeric());
    Resource {
        entry,
        type_name: words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"),
        file,
        is_file_guessed: entry.pci.device_file.is_none(),
        near_cores: near.iter().map(|pu| pu.core).collect(),
        socket_cores: pus
            .iter()
            .filter(|pu| packages.contains(&pu.package))
            .map(|pu| pu.core)
            .collect(),
    }
}
