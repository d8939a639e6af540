//! Compares a host with its earlier figures, or with one other host.

use schemars::JsonSchema;
use serde::Serialize;

use super::attributes::{less_memory, missing_devices_and_cores, narrower_link, other_driver};
use super::host::Host;
use super::speed::rates;

const HOSTS_IN_A_PAIR: usize = 2;

/// One speed of a host, before and after.
#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub host: String,
    /// The name of the speed. It is meant for people, and may change.
    pub measure: String,
    pub before_mb_s: f64,
    pub after_mb_s: f64,
    /// The least slowdown that is reported, as a share. A pageable figure has none if the pinned
    /// one is judged instead.
    pub threshold: Option<f64>,
}

/// How a host differs from its baseline.
#[derive(Default)]
pub(super) struct Differences {
    pub changes: Vec<Change>,
    /// The differences that make the host an outlier.
    pub reasons: Vec<String>,
    pub notes: Vec<String>,
}

impl Differences {
    pub fn between(before: &Host, after: &Host, threshold: Option<f64>) -> Self {
        let mut differences = Self::default();
        differences.compare_hardware(before, after);
        differences.compare_speeds(before, after, threshold);
        if differences.changes.is_empty() {
            differences.notes.push(format!(
                "{} has no figure in common with the baseline, so its speed was not compared.",
                after.host
            ));
        }
        differences
    }

    fn compare_hardware(&mut self, before: &Host, after: &Host) {
        // StarPU's files do not name their devices, so beside a record all would seem to be
        // missing.
        if before.is_from_record() == after.is_from_record() {
            self.reasons.extend(missing_devices_and_cores(after, before));
        }
        if let Some(bytes_before) = before.memory_bytes {
            self.reasons.extend(less_memory(after, bytes_before));
        }
        for (device, device_before) in after.devices.iter().zip(&before.devices) {
            self.reasons.extend(narrower_link(device, device_before));
            // Drivers get updated over time, so a new one is only worth a note.
            if let Some(difference) = other_driver(device, device_before) {
                self.notes.push(format!("{} {difference} for {}.", after.host, device.node));
            }
        }
    }

    fn compare_speeds(&mut self, before: &Host, after: &Host, threshold: Option<f64>) {
        let rates_before = rates(before);
        let rates_after = rates(after);
        let both_have =
            |speed| rates_before.contains_key(&speed) && rates_after.contains_key(&speed);
        for (&speed, &before_mb_s) in &rates_before {
            let Some(&after_mb_s) = rates_after.get(&speed) else { continue };
            let is_judged = !speed.pinned_counterpart().is_some_and(both_have);
            let threshold = threshold.unwrap_or(speed.default_threshold(HOSTS_IN_A_PAIR));
            if is_judged && after_mb_s < before_mb_s * (1.0 - threshold) {
                self.reasons.push(speed.describe_slowdown(after_mb_s, before_mb_s));
            }
            self.changes.push(Change {
                host: after.host.clone(),
                measure: speed.to_string(),
                before_mb_s,
                after_mb_s,
                threshold: is_judged.then_some(threshold),
            });
        }
    }
}
