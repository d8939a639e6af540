//! Sets a host against its earlier self, or against one other host.

use schemars::JsonSchema;
use serde::Serialize;

use super::attributes::{Key, less_memory, narrower, other_driver, rates, shortfalls};
use crate::compare::Host;

#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub host: String,
    /// Text for people.
    pub measure: String,
    pub before_mb_s: f64,
    pub after_mb_s: f64,
    /// The slowdown that would be reported, as a share. `None` where the pinned figure decides.
    pub threshold: Option<f64>,
}

pub(super) fn judge(
    before: &Host,
    after: &Host,
    threshold: Option<f64>,
    reasons: &mut Vec<String>,
    notes: &mut Vec<String>,
) -> Vec<Change> {
    // StarPU's files do not name devices, so against a record only their figures count.
    if before.cpu_model.is_some() == after.cpu_model.is_some() {
        shortfalls(after, before, reasons);
    }
    reasons.extend(before.memory_bytes.and_then(|usual| less_memory(after, usual)));
    for (own, usual) in after.devices.iter().zip(&before.devices) {
        reasons.extend(narrower(own, usual));
        notes.extend(
            other_driver(own, usual)
                .map(|change| format!("{} {change} for {}.", after.host, own.node)),
        );
    }
    let (old, new) = (rates(before), rates(after));
    let both = old.iter().filter_map(|(&key, &before)| Some((key, before, *new.get(&key)?)));
    let change = |(key, before_mb_s, after_mb_s): (Key, f64, f64)| {
        let is_judged = key
            .better()
            .is_none_or(|better| !old.contains_key(&better) || !new.contains_key(&better));
        let threshold = is_judged.then(|| threshold.unwrap_or(key.threshold(2)));
        if threshold.is_some_and(|threshold| after_mb_s < before_mb_s * (1.0 - threshold)) {
            reasons.push(key.slower(after_mb_s, before_mb_s));
        }
        Change {
            host: after.host.clone(),
            measure: key.to_string(),
            before_mb_s,
            after_mb_s,
            threshold,
        }
    };
    let changes: Vec<_> = both.map(change).collect();
    notes.extend(changes.is_empty().then(|| {
        format!(
            "{} has no figure in common with the baseline, so its speed was not compared.",
            after.host
        )
    }));
    changes
}
