//! Compares the hardware of a host with that of a reference.
//!
//! Each function returns the differences as the rest of a sentence about the host, such as "has
//! fewer cores: 14 against 16".

use starpu_machine::units::size;

use super::host::{Host, HostDevice};

/// The kernel reserves a varying part of the memory, so like hosts differ by up to 3 %.
const MIN_SHARE_OF_MEMORY: f64 = 0.97;

pub(super) fn unmeasured_devices(host: &Host) -> Vec<String> {
    let nodes = host.devices.iter().map(|device| device.node);
    let unmeasured = nodes.filter(|&node| host.links.iter().all(|link| link.to != node));
    unmeasured.map(|node| format!("has no figures for {node}")).collect()
}

pub(super) fn missing_devices_and_cores(host: &Host, reference: &Host) -> Vec<String> {
    let mut reasons = Vec::new();
    let counts = host.device_counts();
    for (name, expected) in reference.device_counts() {
        let present = counts.get(name).copied().unwrap_or(0);
        if present < expected {
            reasons.push(format!("lacks a device: it has {present} of {expected} x {name}"));
        }
    }
    if host.cores < reference.cores {
        reasons.push(format!("has fewer cores: {} against {}", host.cores, reference.cores));
    }
    reasons
}

pub(super) fn less_memory(host: &Host, reference_bytes: u64) -> Option<String> {
    let bytes = host.memory_bytes?;
    let is_less = (bytes as f64) < MIN_SHARE_OF_MEMORY * reference_bytes as f64;
    is_less.then(|| format!("has less memory: {} against {}", size(bytes), size(reference_bytes)))
}

pub(super) fn narrower_link(device: &HostDevice, reference: &HostDevice) -> Option<String> {
    let pcie = device.pcie?;
    let reference_pcie = reference.pcie?;
    (pcie.capacity_mb_s() < reference_pcie.capacity_mb_s())
        .then(|| format!("has a narrower link to {}: {pcie} against {reference_pcie}", device.node))
}

/// Versions are compared only between devices of the same model.
pub(super) fn other_driver(device: &HostDevice, reference: &HostDevice) -> Option<String> {
    let version = device.driver_version.as_ref()?;
    let reference_version = reference.driver_version.as_ref()?;
    (device.name == reference.name && version != reference_version)
        .then(|| format!("has another driver: {version} against {reference_version}"))
}
