//! What is wrong with a host by itself, whatever the others are like.

use std::time::Duration;

use starpu_machine::bus::seconds_since_1970;
use starpu_machine::units::age;

use super::host::Host;
use super::reason::{Reason, ReasonKind};

pub(super) fn reasons(host: &Host, max_age: Option<Duration>) -> Vec<Reason> {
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
    }
    for device in host.devices.iter().filter(|device| device.values.is_empty()) {
        reasons.push(Reason::new(
            ReasonKind::LacksFigures,
            format!("has no figures for {}", device.node),
        ));
    }
    reasons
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
