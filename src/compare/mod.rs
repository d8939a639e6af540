//! Finds the odd hosts: among their like, or against their earlier selves.

mod attributes;
mod change;
mod fleet;
mod group;

use std::collections::{HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use change::Change;
pub use group::Group;

pub use fleet::{Fleet, Host};

#[derive(Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub groups: Vec<Group>,
    pub outliers: Vec<Outlier>,
    /// Before and after, when there is a baseline.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outlier {
    pub host: String,
    /// Its place in `hosts`.
    pub index: usize,
    /// Text for people.
    pub reason: String,
}

/// `threshold` is the least shortfall to report, as a share. Without a `baseline`, two paths are
/// taken for before and after if they hold one host each, or have a host in common.
pub fn compare(fleet: &Fleet, baseline: Option<&[Host]>, threshold: Option<f64>) -> Comparison {
    let (hosts, mut comparison) = (&fleet.hosts[..], Comparison::default());
    let mut reasons: Vec<Vec<_>> =
        hosts.iter().map(|host| attributes::unmeasured(host).collect()).collect();
    match (baseline, fleet.halves()) {
        (Some(before), _) => comparison.pair(before, hosts, threshold, &mut reasons),
        // The past is not judged.
        (None, Some((before, after))) if have_a_host_in_common(before, after) => {
            let (past, present) = reasons.split_at_mut(before.len());
            past.fill(Vec::new());
            comparison.pair(before, after, threshold, present);
        }
        // Of two different hosts, either may be the odd one.
        (None, Some((before @ [first], after @ [second]))) => {
            comparison.pair(before, after, threshold, &mut reasons[1..]);
            change::judge(second, first, threshold, &mut reasons[0], &mut Vec::new());
        }
        _ => {
            let judge = |members| group::judge(hosts, members, threshold, &mut reasons);
            comparison.groups = group::groups(hosts).into_iter().map(judge).collect();
            comparison.notes.extend((hosts.len() == 1).then(|| {
                "One host has nothing to be set against; name other hosts' files, or give --baseline.".into()
            }));
        }
    }
    let odd = reasons.into_iter().enumerate().filter(|(_, reasons)| !reasons.is_empty());
    let outlier = |(index, reasons): (usize, Vec<String>)| Outlier {
        host: hosts[index].host.clone(),
        index,
        reason: reasons.join("; "),
    };
    Comparison { outliers: odd.map(outlier).collect(), ..comparison }
}

fn have_a_host_in_common(some: &[Host], others: &[Host]) -> bool {
    let names: HashSet<_> = some.iter().map(|host| &host.host).collect();
    others.iter().any(|host| names.contains(&host.host))
}

impl Comparison {
    /// Hosts are paired by name, and a baseline of one host stands for all.
    fn pair(
        &mut self,
        baseline: &[Host],
        hosts: &[Host],
        threshold: Option<f64>,
        reasons: &mut [Vec<String>],
    ) {
        let mut earlier: HashMap<_, _> = baseline.iter().map(|host| (&host.host, host)).collect();
        for (host, reasons) in hosts.iter().zip(reasons) {
            match earlier.remove(&host.host).or(baseline.first().filter(|_| baseline.len() == 1)) {
                Some(before) => self.changes.extend(change::judge(
                    before,
                    host,
                    threshold,
                    reasons,
                    &mut self.notes,
                )),
                None => self.notes.push(format!("{} is not in the baseline.", host.host)),
            }
        }
        let gone =
            baseline.iter().filter(|host| baseline.len() > 1 && earlier.contains_key(&host.host));
        self.notes.extend(gone.map(|host| format!("{} is only in the baseline.", host.host)));
    }
}
