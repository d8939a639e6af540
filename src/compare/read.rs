//! Reads one host from its record, or from StarPU's files.

use std::collections::BTreeSet;
use std::path::Path;

use starpu_machine::bus::{Curve, Direction, Link, Memory};
use starpu_machine::files::has_extension;
use starpu_machine::health::PortState;
use starpu_machine::inventory::Node;
use starpu_machine::sampling::{
    Attempt, DeviceRecord, Location, Presence, Record, RecordError, SetError, StarpuSet,
};

use super::host::{FailedAttempt, Figure, Host, HostDevice};
use super::values;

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
    Ok(if is_record(file) {
        from_record(&Record::load(file)?.ok_or(ReadError::Gone)?, file)
    } else {
        let location = Location::at(file.parent().unwrap_or(file), &host_name(file));
        from_starpu_files(&StarpuSet::load(&location)?, file)
    })
}

fn from_starpu_files(set: &StarpuSet, file: &Path) -> Host {
    let unnamed_device = |node: Node| {
        let name = format!("{} device", node.api()?);
        Some(HostDevice {
            node,
            model: name.clone(),
            name,
            driver_version: None,
            pcie: None,
            is_link_in_use: false,
            pci_address: None,
            uuid: None,
            memory_bytes: None,
            measured_at: None,
            values: values::of_node(node, &set.links),
            beside_other_work: false,
            card: None,
        })
    };
    let figure = |&Link { from, to, memory, bandwidth_mb_s, latency_us, .. }: &Link| Figure {
        from,
        to,
        memory,
        bandwidth_mb_s,
        latency_us,
        path: None,
    };
    Host {
        host: host_name(file),
        path: file.display().to_string(),
        cpu_model: None,
        memory_bytes: None,
        cores: set.counts.cores,
        measured_at: Some(set.written_at),
        failure: None,
        devices: set.counts.nodes().into_iter().filter_map(unnamed_device).collect(),
        lost_devices: Vec::new(),
        cards_out_of_reach: Vec::new(),
        ports_up: None,
        burn_ins: Vec::new(),
        links: set.links.iter().map(figure).collect(),
        run: None,
        values: values::of_host_links(&set.links),
    }
}

fn from_record(record: &Record, file: &Path) -> Host {
    let devices = devices_in_comparable_order(record);
    let summary = |&(node, device): &(Node, &DeviceRecord)| HostDevice {
        node,
        name: device.name.clone(),
        model: device.model(),
        driver_version: Some(device.driver_version.clone()),
        pcie: device.figures.pcie,
        is_link_in_use: device.figures.pcie_in_use().is_some(),
        pci_address: device.pci_address.clone(),
        uuid: device.uuid.clone(),
        memory_bytes: (!device.shares_host_memory).then_some(device.memory_bytes),
        measured_at: device.kind.is_card().then_some(device.figures.measured_at),
        values: values::of_card(&device.figures),
        beside_other_work: device.figures.beside_other_work,
        card: device.card.clone(),
    };
    let is_lost =
        |device: &&DeviceRecord| device.presence == Presence::Gone && device.kind.is_card();
    let lost: BTreeSet<_> =
        record.devices.iter().filter(is_lost).map(DeviceRecord::label).collect();
    let failure = |attempt: &Attempt| FailedAttempt {
        ended_at: attempt.ended_at,
        problem: attempt.describe_failures(),
    };
    Host {
        host: record.host.clone(),
        path: file.display().to_string(),
        cpu_model: Some(record.hardware.cpu_model.clone()),
        memory_bytes: Some(record.hardware.memory_bytes),
        cores: record.hardware.cores,
        measured_at: (!record.is_unmeasured()).then_some(record.measured_at),
        failure: record.failed_attempt().map(failure),
        devices: devices.iter().map(summary).collect(),
        lost_devices: lost.into_iter().collect(),
        burn_ins: record.burn_ins.clone(),
        cards_out_of_reach: record.cards_out_of_reach.clone(),
        ports_up: (!record.ports.is_empty())
            .then(|| record.ports.iter().filter(|port| port.state == PortState::Active).count()),
        links: measured_figures(record, &devices),
        run: Some(record.run),
        values: values::of_host_copies(&record.host_copies),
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
    let nodes: Vec<_> = devices.iter().map(|(node, device)| (*node, device.identity())).collect();
    let node_of = |identity| Some(nodes.iter().find(|(_, own)| own == identity)?.0);
    for pair in record.device_pairs.iter().filter(|pair| !pair.beside_other_work) {
        if let Some((from, to)) = node_of(&pair.from).zip(node_of(&pair.to)) {
            figures.push(Figure {
                path: Some(pair.path),
                ..figure(from, to, Memory::Pinned, &pair.curve)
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
    Figure { from, to, memory, bandwidth_mb_s, latency_us: curve.latency_us().median, path: None }
}
