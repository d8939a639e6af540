//! What is wrong with a host by itself, whatever the others are like.

use std::time::Duration;

use starpu_machine::bus::seconds_since_1970;
use starpu_machine::units::{age, count};

use super::host::{Host, HostDevice};
use super::reason::{Reason, ReasonKind};

pub(super) fn reasons(
    host: &Host,
    max_age: Option<Duration>,
    expected_devices: Option<usize>,
) -> Vec<Reason> {
    let mut reasons = Vec::new();
    if let Some(failure) = &host.failure {
        let which = if host.has_figures() {
            "failed its last calibration"
        } else {
            "has never calibrated, and last failed"
        };
        let text = format!("{which} {}: {}", age(failure.ended_at), failure.problem);
        reasons.push(Reason::new(ReasonKind::Failed, text));
    }
    reasons.extend(max_age.and_then(|max_age| stale(host, max_age)));
    if !host.lost_devices.is_empty() {
        let text = format!("lacks a device: it has lost {}", host.lost_devices.join(", "));
        reasons.push(Reason::new(ReasonKind::LacksDevice, text));
    } else if !host.cards_out_of_reach.is_empty() {
        let addresses: Vec<_> = host.cards_out_of_reach.iter().map(ToString::to_string).collect();
        let text = format!(
            "lacks a device: no driver shows the GPU on its bus at {}",
            addresses.join(", ")
        );
        reasons.push(Reason::new(ReasonKind::LacksDevice, text));
    } else if let Some(expected) =
        expected_devices.filter(|&expected| host.has_figures() && host.card_count() < expected)
    {
        let text =
            format!("lacks a device: it has {} of the {expected} expected", host.card_count());
        reasons.push(Reason::new(ReasonKind::LacksDevice, text));
    }
    reasons.extend(host.cards().filter_map(unhealthy));
    for device in host.devices.iter().filter(|device| device.values.is_empty()) {
        reasons.push(Reason::new(
            ReasonKind::LacksFigures,
            format!("has no figures for {}", device.node),
        ));
    }
    reasons
}

fn unhealthy(device: &HostDevice) -> Option<Reason> {
    let card = device.card.as_ref()?;
    let what = match card.uncorrected_errors {
        Some(errors @ 1..) => format!("had {}", count(errors as usize, "uncorrected ECC error")),
        _ if card.needs_repair? => "needed a reset or a repair".into(),
        _ => return None,
    };
    let text = format!("has a card that {what} when it was calibrated: {}", device.label());
    Some(Reason::new(ReasonKind::Unhealthy, text))
}

/// A job that is granted some cards renews only those, so each card has its own age.
fn stale(host: &Host, max_age: Duration) -> Option<Reason> {
    let is_old = |date: &u64| seconds_since_1970().saturating_sub(*date) > max_age.as_secs();
    let text = if let Some(date) = host.measured_at.filter(is_old) {
        format!("is stale: it was last measured {}", age(date))
    } else {
        let dated = host.devices.iter().filter_map(|device| Some((device.measured_at?, device)));
        let (date, oldest) =
            dated.min_by_key(|&(date, _)| date).filter(|(date, _)| is_old(date))?;
        format!("is stale: {} was last measured {}", oldest.label(), age(date))
    };
    Some(Reason::new(ReasonKind::Stale, text))
}
