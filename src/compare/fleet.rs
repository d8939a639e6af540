//! Reads many hosts' records or plain StarPU files into one shape.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use starpu_machine::api::Api;
use starpu_machine::bus::{Direction, Link, Memory};
use starpu_machine::files::has_extension;
use starpu_machine::inventory::Node;

use starpu_machine::sampling::{Location, Presence, Record, StarpuSet};
use starpu_machine::settings::Settings;
use starpu_machine::threads::side_by_side;
use starpu_machine::topology::pci::Pcie;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Host {
    pub host: String,
    pub path: String,
    /// StarPU's files tell neither the model nor the memory.
    pub cpu_model: Option<String>,
    pub memory_bytes: Option<u64>,
    pub cores: usize,
    pub devices: Vec<HostDevice>,
    pub links: Vec<Figure>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HostDevice {
    pub node: Node,
    pub name: String,
    pub driver_version: Option<String>,
    pub pcie: Option<Pcie>,
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Figure {
    pub from: Node,
    pub to: Node,
    pub memory: Memory,
    pub bandwidth_mb_s: f64,
    pub latency_us: f64,
}

#[derive(Default)]
pub struct Fleet {
    pub hosts: Vec<Host>,
    /// Each names a path and what is wrong with it.
    pub unreadable: Vec<String>,
    /// Whether any of those was named itself, and not just found in a folder.
    pub has_bad_path: bool,
    /// If two paths were named, how many hosts the first gave.
    first_half: Option<usize>,
}

impl Fleet {
    /// With no path, this host's sampling directory. A record is preferred to the files beside it.
    pub fn load(paths: &[PathBuf], settings: &Settings) -> Self {
        let (default, mut fleet) = ([Location::find(settings).folder], Self::default());
        let mut files = Vec::new();
        for (place, path) in if paths.is_empty() { &default } else { paths }.iter().enumerate() {
            let found = fleet.find(path);
            fleet.has_bad_path |= found.is_empty() && !paths.is_empty();
            files.extend(found.into_iter().map(|file| (place, file)));
        }
        // A shell's `bus/*` names each host's files one by one.
        let stem = |file: &PathBuf| file.with_file_name(host_of(file));
        let is_record = |file: &PathBuf| has_extension(file, "toml");
        let mut seen: HashSet<_> =
            files.iter().map(|(_, file)| file).filter(|file| is_record(file)).map(stem).collect();
        files.retain(|(_, file)| is_record(file) || seen.insert(stem(file)));

        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(16);
        let read_all = |files: &[(usize, PathBuf)]| {
            files.iter().map(|(_, file)| read(file)).collect::<Vec<_>>()
        };
        let hosts = side_by_side(files.chunks(files.len().div_ceil(threads).max(1)), read_all);
        let mut from_first = 0;
        for ((place, file), host) in files.iter().zip(hosts.into_iter().flatten()) {
            match host {
                Ok(host) => {
                    from_first += usize::from(*place == 0);
                    fleet.hosts.push(host);
                }
                Err(why) => {
                    fleet.has_bad_path |= paths.get(*place) == Some(file);
                    fleet.unreadable.push(format!("{}: {why}", file.display()));
                }
            }
        }
        Self { first_half: (paths.len() == 2).then_some(from_first), ..fleet }
    }

    /// One file for each host at or below `path`.
    fn find(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut found = BTreeMap::new();
        for entry in walkdir::WalkDir::new(path) {
            match entry.map(walkdir::DirEntry::into_path) {
                Ok(file) if has_extension(&file, "toml") => {
                    _ = found.insert(file.with_extension(""), file)
                }
                Ok(file) if has_extension(&file, "config") || (file == path && !path.is_dir()) => {
                    _ = found.entry(file.with_extension("")).or_insert(file)
                }
                Ok(_) => {}
                Err(error) => self.unreadable.push(crate::walk::explain_error(&error)),
            }
        }
        if found.is_empty() && path.is_dir() {
            self.unreadable.push(format!("{} holds no HOST.toml or HOST.config", path.display()));
        }
        found.into_values().collect()
    }

    /// The hosts of each path, if two were named and both gave some.
    pub(super) fn halves(&self) -> Option<(&[Host], &[Host])> {
        let middle = self.first_half.filter(|middle| (1..self.hosts.len()).contains(middle))?;
        Some(self.hosts.split_at(middle))
    }
}

fn host_of(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    stem.trim_end_matches(".v4").trim_end_matches(".platform").into()
}

fn read(file: &Path) -> Result<Host, String> {
    let path = file.display().to_string();
    if has_extension(file, "toml") {
        return Ok(from_record(
            Record::load(file).map_err(|error| error.to_string())?.ok_or("it is gone")?,
            path,
        ));
    }
    let host = host_of(file);
    let set = StarpuSet::load(&Location::at(file.parent().unwrap_or(file), &host))
        .map_err(|error| format!("it is not a sound set of StarPU's: {error}"))?;
    let device = |node| match node {
        Node::Numa(_) => None,
        Node::Device(Api::Cuda, _) => Some((node, "CUDA device")),
        Node::Device(Api::OpenCl, _) => Some((node, "OpenCL device")),
    };
    let devices = set.counts.nodes().into_iter().filter_map(device).map(|(node, name)| {
        HostDevice { node, name: name.into(), driver_version: None, pcie: None }
    });
    let figure = |link: &Link| Figure {
        from: link.from,
        to: link.to,
        memory: link.memory,
        bandwidth_mb_s: link.bandwidth_mb_s,
        latency_us: link.latency_us,
    };
    Ok(Host {
        host,
        path,
        cpu_model: None,
        memory_bytes: None,
        cores: set.counts.cores,
        devices: devices.collect(),
        links: set.links.iter().map(figure).collect(),
    })
}

fn from_record(record: Record, path: String) -> Host {
    let (mut devices, mut links) = (Vec::new(), Vec::new());
    let numa = |os_index| {
        Node::Numa(record.numa_nodes.iter().position(|&own| own == os_index).unwrap_or(os_index))
    };
    let mut present = record.present();
    // A job that was granted some of the devices put those first; their slots have one order.
    if present.iter().any(|(_, own)| own.presence == Presence::Unused) {
        present.sort_by_key(|(_, own)| {
            own.pci_address.as_ref().map_or("~".into(), ToString::to_string)
        });
    }
    for (ordinal, (_, own)) in present.into_iter().enumerate() {
        let node = Node::Device(Api::OpenCl, ordinal);
        devices.push(HostDevice {
            node,
            name: own.name.clone(),
            driver_version: Some(own.driver_version.clone()),
            pcie: own.figures.pcie,
        });
        for transfer in &own.figures.transfers {
            let (from, to) = if transfer.direction == Direction::Up {
                (numa(transfer.numa_node), node)
            } else {
                (node, numa(transfer.numa_node))
            };
            links.push(Figure {
                from,
                to,
                memory: transfer.memory,
                bandwidth_mb_s: transfer.curve.bandwidth_mb_s().median,
                latency_us: transfer.curve.latency_us().median,
            });
        }
    }
    links.extend(record.host_copies.iter().map(|copy| Figure {
        from: numa(copy.from),
        to: numa(copy.to),
        memory: Memory::Pageable,
        bandwidth_mb_s: copy.curve.bandwidth_mb_s().median,
        latency_us: copy.curve.latency_us().median,
    }));
    Host {
        host: record.host,
        path,
        cpu_model: Some(record.hardware.cpu_model),
        memory_bytes: Some(record.hardware.memory_bytes),
        cores: record.hardware.cores,
        devices,
        links,
    }
}
