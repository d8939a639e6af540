//! Compares the hardware of a host with that of a reference.

use starpu_machine::sampling::CardFacts;
use starpu_machine::topology::has_less_memory;
use starpu_machine::units::size;

use super::host::{Host, HostDevice};
use super::reason::{Reason, ReasonKind};

const MIN_SHARE_OF_A_LIMIT: f64 = 0.95;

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
    let [Some(version), Some(reference)] = device.drivers_with(reference) else { return None };
    let text = format!("has another driver: {version} against {reference}");
    (version != reference).then(|| Reason::new(ReasonKind::OtherDriver, text))
}

pub(super) fn other_firmware(device: &HostDevice, reference: &CardFacts) -> Option<Reason> {
    let (own, usual) = device.card.as_ref()?.vbios.as_ref().zip(reference.vbios.as_ref())?;
    let text = format!("has another VBIOS on {}: {own} against {usual}", device.label());
    (own != usual).then(|| Reason::new(ReasonKind::OtherFirmware, text))
}

/// The settings and links in which a card falls short of the reference.
pub(super) fn lesser_card(device: &HostDevice, reference: &CardFacts) -> Vec<Reason> {
    let Some(own) = &device.card else { return Vec::new() };
    let card = device.label();
    let mut reasons = Vec::new();
    for (what, unit, own, usual) in [
        ("power limit", "W", own.power_limit_w, reference.power_limit_w),
        ("clock", "MHz", own.clock_mhz, reference.clock_mhz),
    ] {
        if let Some((own, usual)) = own
            .zip(usual)
            .filter(|&(own, usual)| f64::from(own) < MIN_SHARE_OF_A_LIMIT * f64::from(usual))
        {
            let text = format!("has a lower {what} on {card}: {own} against {usual} {unit}");
            reasons.push(Reason::new(ReasonKind::OtherSettings, text));
        }
    }
    if (own.ecc_on, reference.ecc_on) == (Some(false), Some(true)) {
        reasons.push(Reason::new(
            ReasonKind::OtherSettings,
            format!("has ECC switched off on {card}"),
        ));
    }
    if let Some((own, usual)) =
        own.nvlinks_up.zip(reference.nvlinks_up).filter(|(own, usual)| own < usual)
    {
        reasons.push(Reason::new(
            ReasonKind::FewerLinks,
            format!("has fewer NVLinks up on {card}: {own} against {usual}"),
        ));
    }
    reasons
}

pub(super) fn fewer_ports(host: &Host, reference: usize) -> Option<Reason> {
    let up = host.ports_up.filter(|&up| up < reference)?;
    Some(Reason::new(
        ReasonKind::FewerLinks,
        format!("has fewer InfiniBand ports up: {up} against {reference}"),
    ))
}
