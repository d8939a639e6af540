//! Reads one host from its record, or from StarPU's files.

use std::path::Path;

use starpu_machine::bus::{Curve, Direction, Link, Memory};
use starpu_machine::files::has_extension;
use starpu_machine::inventory::Node;
use starpu_machine::sampling::{
    DeviceRecord, Location, Presence, Record, RecordError, SetError, StarpuSet,
};

use super::host::{Figure, Host, HostDevice};

/// Its text follows the name of the file.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("it is gone")]
    Gone,
    #[error("it is not a sound set of StarPU's: {0}")]
    Set(#[from] SetError),
}

pub(super) fn is_record(file: &Path) -> bool {
    has_extension(file, "toml")
}

/// The host that a file is named for, such as `node1` for `node1.platform.v4.xml`.
pub(super) fn host_name(file: &Path) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    stem.trim_end_matches(".v4").trim_end_matches(".platform").into()
}

/// `file` is a record, or any one file of a set of StarPU's.
pub(super) fn read_host(file: &Path) -> Result<Host, ReadError> {
    if is_record(file) {
        let record = Record::load(file)?.ok_or(ReadError::Gone)?;
        Ok(from_record(&record, file))
    } else {
        let location = Location::at(file.parent().unwrap_or(file), &host_name(file));
        Ok(from_starpu_files(&StarpuSet::load(&location)?, file))
    }
}

fn from_starpu_files(set: &StarpuSet, file: &Path) -> Host {
    let unnamed_device = |node: Node| {
        let name = format!("{} device", node.api()?);
        Some(HostDevice { node, name, driver_version: None, pcie: None })
    };
    let figure = |&Link { from, to, memory, bandwidth_mb_s, latency_us, .. }: &Link| Figure {
        from,
        to,
        memory,
        bandwidth_mb_s,
        latency_us,
    };
    Host {
        host: host_name(file),
        path: file.display().to_string(),
        cpu_model: None,
        memory_bytes: None,
        cores: set.counts.cores,
        devices: set.counts.nodes().into_iter().filter_map(unnamed_device).collect(),
        links: set.links.iter().map(figure).collect(),
    }
}

fn from_record(record: &Record, file: &Path) -> Host {
    let devices = devices_in_comparable_order(record);
    let summary = |&(node, device): &(Node, &DeviceRecord)| HostDevice {
        node,
        name: device.name.clone(),
        driver_version: Some(device.driver_version.clone()),
        pcie: device.figures.pcie,
    };
    Host {
        host: record.host.clone(),
        path: file.display().to_string(),
        cpu_model: Some(record.hardware.cpu_model.clone()),
        memory_bytes: Some(record.hardware.memory_bytes),
        cores: record.hardware.cores,
        devices: devices.iter().map(summary).collect(),
        links: measured_figures(record, &devices),
    }
}

/// A job that was granted only some of the devices numbered those first. In that case the nodes are
/// dealt out again in the order of the PCI addresses, which is the same on all similar hosts.
fn devices_in_comparable_order(record: &Record) -> Vec<(Node, &DeviceRecord)> {
    let mut devices = record.present();
    if devices.iter().all(|(_, device)| device.presence != Presence::Unused) {
        return devices;
    }
    let mut nodes: Vec<_> = devices.iter().map(|&(node, _)| node).collect();
    nodes.sort();
    devices.sort_by_key(|(node, device)| {
        let address = device.pci_address.as_ref().map(ToString::to_string);
        (node.api(), address.is_none(), address)
    });
    nodes.into_iter().zip(devices).map(|(node, (_, device))| (node, device)).collect()
}

/// Lists every copy that was measured. Unlike [`Record::links`], this has the copies within a NUMA
/// node and those from nodes that the last run could not see, and derives none between devices.
fn measured_figures(record: &Record, devices: &[(Node, &DeviceRecord)]) -> Vec<Figure> {
    let numa_node = |os_index| {
        let logical_index = record.numa_nodes.iter().position(|&known| known == os_index);
        Node::Numa(logical_index.unwrap_or(os_index))
    };
    let mut figures = Vec::new();
    for &(node, device) in devices {
        for transfer in &device.figures.transfers {
            let host = numa_node(transfer.numa_node);
            figures.push(match transfer.direction {
                Direction::Up => figure(host, node, transfer.memory, &transfer.curve),
                Direction::Down => figure(node, host, transfer.memory, &transfer.curve),
            });
        }
    }
    for copy in &record.host_copies {
        let memory = Memory::Pageable;
        figures.push(figure(numa_node(copy.from), numa_node(copy.to), memory, &copy.curve));
    }
    figures
}

fn figure(from: Node, to: Node, memory: Memory, curve: &Curve) -> Figure {
    let bandwidth_mb_s = curve.bandwidth_mb_s().median;
    Figure { from, to, memory, bandwidth_mb_s, latency_us: curve.latency_us().median }
}
