//! Compares the hardware of a host with that of a reference.

use starpu_machine::topology::has_less_memory;
use starpu_machine::units::size;

use super::host::{Host, HostDevice};
use super::reason::{Reason, ReasonKind};

/// `counterparts` has the host's device for each of the reference's. A card that the host itself
/// knows to be lost has a reason already.
pub(super) fn missing_devices_and_cores(
    host: &Host,
    reference: &Host,
    counterparts: &[Option<&HostDevice>],
) -> Vec<Reason> {
    let mut reasons = Vec::new();
    let counts = host.device_counts();
    let unpaired =
        || reference.devices.iter().zip(counterparts).filter(|(_, found)| found.is_none());
    for (model, expected) in reference.device_counts() {
        let present = counts.get(model).copied().unwrap_or(0);
        let lost = host.lost_devices.iter().filter(|label| label.starts_with(model)).count();
        let missing =
            || unpaired().map(|(wanted, _)| wanted).filter(|wanted| wanted.model == model);
        if present + lost < expected && missing().next().is_some() {
            let mut text = format!("lacks a device: it has {present} of {expected} x {model}");
            let mut addresses: Vec<_> = missing()
                .filter_map(|wanted| Some(wanted.pci_address.as_ref()?.to_string()))
                .collect();
            addresses.sort();
            addresses.dedup();
            // On a host with other addresses than the reference's, none of these would be its own.
            if addresses.len() == expected - present {
                text += &format!(", and none at {}", addresses.join(", "));
            }
            reasons.push(Reason::new(ReasonKind::LacksDevice, text));
        }
    }
    if host.cores < reference.cores {
        let text = format!("has fewer cores: {} against {}", host.cores, reference.cores);
        reasons.push(Reason::new(ReasonKind::FewerCores, text));
    }
    reasons
}

pub(super) fn less_memory(host: &Host, reference_bytes: u64) -> Option<Reason> {
    let bytes = host.memory_bytes.filter(|&bytes| has_less_memory(bytes, reference_bytes))?;
    let text = format!("has less memory: {} against {}", size(bytes), size(reference_bytes));
    Some(Reason::new(ReasonKind::LessMemory, text))
}

pub(super) fn less_device_memory(device: &HostDevice, reference_bytes: u64) -> Option<Reason> {
    let bytes = device.memory_bytes.filter(|&bytes| has_less_memory(bytes, reference_bytes))?;
    let sizes = format!("{} against {}", size(bytes), size(reference_bytes));
    Some(Reason::new(
        ReasonKind::LessMemory,
        format!("has less memory on {}: {sizes}", device.label()),
    ))
}

pub(super) fn narrower_link(device: &HostDevice, reference: &HostDevice) -> Option<Reason> {
    let reference = reference.pcie.filter(|_| reference.is_link_in_use)?;
    let pcie = device.pcie.filter(|pcie| pcie.capacity_mb_s() < reference.capacity_mb_s())?;
    let text = format!("has a narrower link to {}: {pcie} against {reference}", device.label());
    Some(Reason::new(ReasonKind::NarrowerLink, text))
}

pub(super) fn other_driver(device: &HostDevice, reference: &HostDevice) -> Option<Reason> {
    let reference = reference.driver_version.as_ref()?;
    let version = device.driver_version.as_ref().filter(|version| *version != reference)?;
    Some(Reason::new(
        ReasonKind::OtherDriver,
        format!("has another driver: {version} against {reference}"),
    ))
}
