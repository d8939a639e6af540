//! A device's PCIe path under load, and its pinned bandwidth against what it should be.

use super::Tried;
use starpu_machine::bus::Measure;
use starpu_machine::finding::{Check, Finding, Fix};
use starpu_machine::helper::Helper;
use starpu_machine::inventory::{Machine, View};
use starpu_machine::settings::Settings;
use starpu_machine::topology::Sysroot;
use starpu_machine::topology::pci::{self, Hop};
use starpu_machine::units::rate;

/// Healthy links carry 65 to 90 % of their capacity on paper.
const POOR_SHARE: f64 = 0.5;
/// Shared hosts vary by a tenth from run to run.
const SLOWED: f64 = 0.75;

/// The GPUs' links before any driver has woken them.
pub(super) fn paths_at_rest(settings: &Settings) -> Vec<Hop> {
    let root = Sysroot::new(settings);
    pci::gpus(&root).iter().flat_map(|gpu| pci::path(&gpu.address.folder(&root))).collect()
}

/// `stored` is the calibration's pinned rate, up and down.
pub(super) fn examine(
    device: &View,
    machine: &Machine,
    helper: &mut Helper,
    settings: &Settings,
    idle: &[Hop],
    stored: [Option<f64>; 2],
    tried: &mut Tried,
) -> Vec<Finding> {
    let label = device.label();
    let job = Measure::pinned_only(device, machine, settings);
    let measured = match helper.call_timing(&job, settings.timeout()) {
        Ok(measured) => measured,
        Err(fault) => {
            tried.working = false;
            return vec![Finding::error(
                Check::Link,
                format!("{label} failed under load: {fault}"),
                "Look in dmesg for PCIe or device errors.",
            )];
        }
    };
    let [up, down] = &measured.transfers[..] else {
        return vec![Finding::warning(
            Check::Link,
            format!("{label}: {}", measured.notes.join("; ")),
            "Raise the limit on locked memory.",
        )];
    };
    let rates = [up, down].map(|transfer| transfer.curve.bandwidth_mb_s().median);
    let narrowest = pci::narrowest(&measured.path);
    (tried.pinned_up_mb_s, tried.pinned_down_mb_s, tried.pcie) =
        (Some(rates[0]), Some(rates[1]), narrowest.map(|hop| hop.current));

    let mut findings: Vec<_> = measured.path.iter().filter_map(|hop| {
        let best = hop.shared_maximum.filter(|&best| hop.current.capacity_mb_s() < best.capacity_mb_s())?;
        let summary = format!("{label} has a degraded link at {}: {} under load, where both ends can do {best}", hop.address, hop.current);
        Some(Finding::error(Check::Link, summary, Fix::with_command("Reseat the card and its riser, and check the slot's speed in the firmware. This shows the link's state:", format!("sudo lspci -vv -s {}", starpu_machine::shell::quote(hop.address.to_string())))))
    }).collect();
    let moves = format!("pinned copies move {} up and {} down", rate(rates[0]), rate(rates[1]));
    let busy = "Check that no other job uses the device or the host's memory, and that the IOMMU is in passthrough mode (iommu=pt).";
    if let Some(pcie) =
        tried.pcie.filter(|pcie| rates[0].min(rates[1]) < POOR_SHARE * pcie.capacity_mb_s())
    {
        findings.push(Finding::warning(
            Check::Link,
            format!("{label}: {moves}, less than half of what {pcie} carries"),
            busy,
        ));
    }
    if let Some((now, before)) = rates
        .into_iter()
        .zip(stored)
        .find_map(|(now, before)| Some((now, before.filter(|before| now < SLOWED * before)?)))
    {
        findings.push(Finding::warning(
            Check::Link,
            format!(
                "{label} is slower than when it was calibrated: {}, down from {}",
                rate(now),
                rate(before)
            ),
            busy,
        ));
    }
    if findings.is_empty() {
        let state = narrowest.map_or(String::new(), |hop| {
            format!("{} under load{}; ", hop.current, remarks(hop, &measured.path[0], idle))
        });
        findings.push(Finding::ok(Check::Link, format!("{label}: {state}{moves}")));
    }
    findings
}

/// What could be taken for a fault, and is none.
fn remarks(hop: &Hop, card: &Hop, idle: &[Hop]) -> String {
    let rested = idle.iter().find(|own| own.address == hop.address && own.current != hop.current);
    let rested = rested.map_or(String::new(), |own| {
        format!(" (it slows to {} while idle, to save power)", own.current)
    });
    match hop.shared_maximum {
        _ if hop.current == card.maximum => rested,
        Some(_) => format!(
            "{rested}, narrow by design: the slot or a bridge offers less than the card's {}",
            card.maximum
        ),
        None => format!(
            "{rested}, below the card's {}; the slot is hidden here, so that may be by design",
            card.maximum
        ),
    }
}
