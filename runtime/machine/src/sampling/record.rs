//! `bus/HOST.toml`: everything that was measured on a host, by device identity.

use std::io;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{Api, DeviceKind};
use crate::bus::{Direction, Figures, HostCopy, Link, Memory};
use crate::files;
use crate::inventory::{Machine, Node, View};
use crate::topology::Hardware;
use crate::topology::pci::PciAddress;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    pub host: String,
    /// Changes with every measurement, so that a process that waited knows there was one.
    pub(super) run: u32,
    /// Seconds since 1970.
    pub measured_at: u64,
    /// The MPI or Slurm launch that measured.
    pub(super) launch: Option<String>,
    pub(super) rank: Option<usize>,
    /// Whether that measurement left some devices as they were.
    #[serde(default)]
    pub(super) partial: bool,
    /// The OS index of `NUMA 0`, `NUMA 1` and so on.
    pub numa_nodes: Vec<usize>,
    pub hardware: Hardware,
    /// Those that were memory nodes come first, in order.
    #[serde(default)]
    pub devices: Vec<DeviceRecord>,
    #[serde(default)]
    pub host_copies: Vec<HostCopy>,
}

/// Whether a device was there when the record was last written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Used,
    /// Left out by a setting, or perhaps not granted to the job.
    Unused,
    Gone,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeviceRecord {
    pub name: String,
    pub kind: DeviceKind,
    pub driver_version: String,
    pub uuid: Option<String>,
    pub pci_address: Option<PciAddress>,
    /// Tells apart devices that are alike in all the above.
    twin: usize,
    pub memory_bytes: u64,
    pub shares_host_memory: bool,
    pub presence: Presence,
    pub figures: Figures,
}

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has format {0}, from a newer starpu; upgrade, or move the file away")]
    Newer(u32),
}

impl DeviceRecord {
    fn is(&self, device: &View, machine: &Machine) -> bool {
        let info = &device.info;
        (&self.name, &self.uuid, &self.pci_address, &self.driver_version)
            == (&info.name, &info.uuid, &info.pci_address, &info.driver_version)
            && self.twin == twin(device, machine)
    }

    /// Whether `device` is the same one under a new driver or, if everything can be seen, a new card
    /// in its slot. Partitions of a card share its address, and so do two drivers' views of it.
    fn gave_way_to(&self, device: &View, partial: bool) -> bool {
        let info = &device.info;
        let same = (&self.name, &self.uuid, &self.pci_address)
            == (&info.name, &info.uuid, &info.pci_address);
        (same && self.driver_version != info.driver_version)
            || (!partial && self.pci_address.is_some() && self.pci_address == info.pci_address)
    }
}

fn twin(device: &View, machine: &Machine) -> usize {
    let identity = |device: &'_ View| {
        (device.info.name.clone(), device.info.uuid.clone(), device.info.pci_address.clone())
    };
    let own = identity(device);
    machine
        .views()
        .filter(|other| {
            other.api == device.api && other.card < device.card && identity(other) == own
        })
        .count()
}

impl Record {
    pub(super) fn empty(host: &str, hardware: &Hardware) -> Self {
        Self {
            format: FORMAT,
            host: host.into(),
            run: 0,
            measured_at: 0,
            launch: None,
            rank: None,
            partial: false,
            numa_nodes: Vec::new(),
            hardware: hardware.clone(),
            devices: Vec::new(),
            host_copies: Vec::new(),
        }
    }

    /// `None` if there is no such file.
    pub fn load(path: &Path) -> Result<Option<Self>, RecordError> {
        match files::read_found_text(path) {
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) =>
            {
                Ok(None)
            }
            text => Self::parse(&text?).map(Some),
        }
    }

    pub fn parse(text: &str) -> Result<Self, RecordError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        /// `end` is the last thing in the file, so that a file cut between two tables is seen.
        #[derive(Deserialize)]
        struct Ending {
            #[serde(rename = "end")]
            _end: toml::Table,
        }
        let damaged = |error: toml::de::Error| {
            let line = files::line_at(text, error.span().map_or(0, |span| span.start));
            RecordError::Damaged(format!("line {line}: {}", error.message()))
        };
        let record = toml::from_str::<Self>(text);
        let format = match &record {
            Ok(record) => record.format,
            Err(_) => toml::from_str::<Versioned>(text).map_err(damaged)?.format,
        };
        if format > FORMAT {
            return Err(RecordError::Newer(format));
        }
        let record = record.map_err(damaged)?;
        if !text.trim_end().ends_with("[end]") && toml::from_str::<Ending>(text).is_err() {
            return Err(RecordError::Damaged("it is cut short".into()));
        }
        Ok(record)
    }

    pub fn to_toml(&self) -> String {
        let body = toml::to_string(self).expect("a record holds only what TOML can");
        format!(
            "# Written by `starpu calibrate-bus`. Times are in microseconds, rates in MB/s.\n{body}\n[end]\n"
        )
    }

    /// Memory is left out: it shifts with the kernel's reservations.
    pub fn is_for(&self, hardware: &Hardware) -> bool {
        Hardware { memory_bytes: hardware.memory_bytes, ..self.hardware.clone() } == *hardware
    }

    pub fn device(&self, device: &View, machine: &Machine) -> Option<&DeviceRecord> {
        self.devices.iter().find(|own| own.is(device, machine))
    }

    pub fn host_copy(&self, from: usize, to: usize) -> Option<&HostCopy> {
        self.host_copies.iter().find(|copy| (copy.from, copy.to) == (from, to))
    }

    pub(super) fn forget(&mut self, device: &View, machine: &Machine) {
        self.devices.retain(|own| !own.is(device, machine));
    }

    /// Figures from NUMA nodes that this run could not see are kept.
    pub(super) fn put(&mut self, device: &View, machine: &Machine, mut figures: Figures) {
        if let Some(old) = self.devices.iter().position(|own| own.is(device, machine)) {
            let unseen = |node| machine.topology.numa_nodes.iter().all(|own| own.os_index != node);
            figures.transfers.extend(
                self.devices
                    .remove(old)
                    .figures
                    .transfers
                    .into_iter()
                    .filter(|old| unseen(old.numa_node)),
            );
        }
        let info = device.info.clone();
        self.devices.push(DeviceRecord {
            name: info.name,
            kind: info.kind,
            driver_version: info.driver_version,
            uuid: info.uuid,
            pci_address: info.pci_address,
            twin: twin(device, machine),
            memory_bytes: info.memory_bytes,
            shares_host_memory: info.shares_host_memory,
            presence: Presence::Used,
            figures,
        });
    }

    /// Orders the devices as `machine` does, and notes which are there. `partial` says that this
    /// process may not see them all. Returns the names of those that have just gone.
    pub(super) fn align(&mut self, machine: &Machine, partial: bool) -> Vec<String> {
        let place = |own: &DeviceRecord| machine.views().find(|device| own.is(device, machine));
        self.devices.retain(|own| {
            place(own).is_some() || !machine.views().any(|device| own.gave_way_to(device, partial))
        });
        let mut lost = Vec::new();
        for own in &mut self.devices {
            let presence = match place(own) {
                Some(device) if device.node.is_some() => Presence::Used,
                None if !partial || own.presence == Presence::Gone => Presence::Gone,
                _ => Presence::Unused,
            };
            if presence == Presence::Gone && own.presence != presence {
                lost.push(own.name.clone());
            }
            own.presence = presence;
        }
        self.devices.sort_by_key(|own| place(own).map_or(usize::MAX, |device| device.card.index()));
        self.numa_nodes = machine.topology.numa_nodes.iter().map(|node| node.os_index).collect();
        lost
    }

    /// The links between the memory nodes of `machine`, as far as they are known.
    pub fn links_on(&self, machine: &Machine) -> Vec<Link> {
        let numa_nodes: Vec<_> =
            machine.topology.numa_nodes.iter().map(|node| node.os_index).collect();
        let known = machine
            .device_nodes()
            .into_iter()
            .filter_map(|device| Some((device.node, self.device(device.view, machine)?)));
        self.links_between(&numa_nodes, &known.collect::<Vec<_>>())
    }

    /// The devices that are still there, numbered as they were last written.
    pub fn present(&self) -> Vec<(Node, &DeviceRecord)> {
        self.devices
            .iter()
            .filter(|own| own.presence != Presence::Gone)
            .enumerate()
            .map(|(ordinal, device)| (Node::Device(Api::OpenCl, ordinal), device))
            .collect()
    }

    /// The links as the record alone knows them.
    pub fn links(&self) -> Vec<Link> {
        self.links_between(&self.numa_nodes, &self.present())
    }

    fn links_between(&self, numa_nodes: &[usize], devices: &[(Node, &DeviceRecord)]) -> Vec<Link> {
        let mut links = Vec::new();
        let numa = || {
            numa_nodes.iter().enumerate().map(|(index, &os_index)| (Node::Numa(index), os_index))
        };
        for &(node, device) in devices {
            for (host, os_index) in numa() {
                for memory in [Memory::Pageable, Memory::Pinned] {
                    for (direction, from, to) in
                        [(Direction::Up, host, node), (Direction::Down, node, host)]
                    {
                        let Some(own) = device.figures.transfer(os_index, direction, memory) else {
                            continue;
                        };
                        let mut link = Link::from_curves(from, to, memory, &[&own.curve]);
                        (link.within_host, link.unbound) =
                            (device.shares_host_memory, own.unbound.clone());
                        links.push(link);
                    }
                }
            }
        }
        for (from, from_os) in numa() {
            for (to, to_os) in numa().filter(|&(to, _)| to != from) {
                let Some(copy) = self.host_copy(from_os, to_os) else { continue };
                let mut link = Link::from_curves(from, to, Memory::Pageable, &[&copy.curve]);
                link.unbound.clone_from(&copy.unbound);
                links.push(link);
            }
        }
        for &(from, source) in devices {
            for &(to, target) in devices.iter().filter(|(to, _)| *to != from) {
                for memory in [Memory::Pageable, Memory::Pinned] {
                    let legs = source
                        .figures
                        .best(Direction::Down, memory)
                        .zip(target.figures.best(Direction::Up, memory));
                    let Some((down, up)) = legs else { continue };
                    let mut link = Link::from_curves(from, to, memory, &[&down.curve, &up.curve]);
                    link.within_host = source.shares_host_memory && target.shares_host_memory;
                    links.push(link);
                }
            }
        }
        links
    }
}
