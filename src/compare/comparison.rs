//! Chooses how to compare a fleet's hosts, and gathers the outliers.

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::attributes::unmeasured_devices;
use super::change::{Change, Differences};
use super::fleet::Fleet;
use super::group::{self, Group};
use super::grouping::similar_hosts;
use super::host::Host;

#[derive(Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub groups: Vec<Group>,
    pub outliers: Vec<Outlier>,
    /// Each speed before and after, when there is a baseline.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outlier {
    pub host: String,
    /// Its index in `hosts`.
    pub index: usize,
    /// Why it is an outlier. The text is meant for people, and may change.
    pub reason: String,
}

/// Compares each host with its baseline if there is one, and otherwise with similar hosts.
///
/// The first of two paths serves as the baseline if they hold one host each, or have a host in
/// common. `threshold` is the least slowdown to report, as a share.
pub fn compare(fleet: &Fleet, baseline: Option<&[Host]>, threshold: Option<f64>) -> Comparison {
    let hosts = &fleet.hosts;
    let mut comparison = Comparison::default();
    // For each host, this holds the reasons that make it an outlier.
    let mut reasons: Vec<_> = hosts.iter().map(unmeasured_devices).collect();
    match (baseline, fleet.hosts_of_two_paths()) {
        (Some(baseline), _) => comparison.add_pairs(baseline, hosts, threshold, &mut reasons),
        (None, Some((before, after))) if have_a_host_in_common(before, after) => {
            // The earlier figures are only a baseline, so they are never outliers.
            let (reasons_before, reasons_after) = reasons.split_at_mut(before.len());
            reasons_before.fill(Vec::new());
            comparison.add_pairs(before, after, threshold, reasons_after);
        }
        (None, Some((before @ [first], after @ [second]))) => {
            // Of two different hosts either may be the odd one, so they are compared both ways.
            comparison.add_pairs(before, after, threshold, &mut reasons[1..]);
            reasons[0].extend(Differences::between(second, first, threshold).reasons);
        }
        _ => comparison.add_groups(hosts, threshold, &mut reasons),
    }
    comparison.add_outliers(hosts, &reasons);
    comparison
}

fn have_a_host_in_common(before: &[Host], after: &[Host]) -> bool {
    let names: HashSet<_> = before.iter().map(|host| &host.host).collect();
    after.iter().any(|host| names.contains(&host.host))
}

impl Comparison {
    /// Compares each host with the baseline's host of the same name. A baseline that has only one
    /// host serves for every host.
    fn add_pairs(
        &mut self,
        baseline: &[Host],
        hosts: &[Host],
        threshold: Option<f64>,
        reasons: &mut [Vec<String>],
    ) {
        let only_host = if let [only] = baseline { Some(only) } else { None };
        let mut unpaired: HashMap<_, _> = baseline.iter().map(|host| (&host.host, host)).collect();
        for (host, reasons) in hosts.iter().zip(reasons) {
            let Some(before) = unpaired.remove(&host.host).or(only_host) else {
                self.notes.push(format!("{} is not in the baseline.", host.host));
                continue;
            };
            let differences = Differences::between(before, host, threshold);
            self.changes.extend(differences.changes);
            self.notes.extend(differences.notes);
            reasons.extend(differences.reasons);
        }
        if only_host.is_none() {
            for host in baseline.iter().filter(|host| unpaired.contains_key(&host.host)) {
                self.notes.push(format!("{} is only in the baseline.", host.host));
            }
        }
    }

    fn add_groups(&mut self, hosts: &[Host], threshold: Option<f64>, reasons: &mut [Vec<String>]) {
        for members in similar_hosts(hosts) {
            self.groups.push(group::judge(hosts, members, threshold, reasons));
        }
        if hosts.len() == 1 {
            let note = "One host has nothing to be set against; name other hosts' files, or give \
                        --baseline.";
            self.notes.push(note.into());
        }
    }

    fn add_outliers(&mut self, hosts: &[Host], reasons: &[Vec<String>]) {
        for (index, (host, reasons)) in hosts.iter().zip(reasons).enumerate() {
            if !reasons.is_empty() {
                let reason = reasons.join("; ");
                self.outliers.push(Outlier { host: host.host.clone(), index, reason });
            }
        }
    }
}
