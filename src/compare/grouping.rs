//! Sorts hosts into groups that ought to perform alike.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::host::Host;

/// A difference is taken for a fault, not for a design, if at most one host in this many has it.
const RARE_ONE_IN: usize = 5;

/// Whether `count` of `total` hosts are too few to be a kind of their own. A single host is too
/// few as soon as two others agree.
pub(super) fn is_rare(count: usize, total: usize) -> bool {
    count * RARE_ONE_IN <= total || (count == 1 && total > 2)
}

/// What makes hosts the same kind of machine.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind<'a> {
    cpu_model: Option<&'a str>,
    cores: usize,
    device_counts: BTreeMap<&'a str, usize>,
}

impl<'a> Kind<'a> {
    fn of(host: &'a Host) -> Self {
        Self {
            cpu_model: host.cpu_model.as_deref(),
            cores: host.cores,
            device_counts: host.device_counts(),
        }
    }

    /// Whether this could be a host of the kind `whole` that has lost either devices or cores.
    fn is_reduced_form_of(&self, whole: &Self) -> bool {
        let has_no_extra_device = self
            .device_counts
            .iter()
            .all(|(name, count)| whole.device_counts.get(name) >= Some(count));
        // Hosts with no card at all may be a partition of CPUs.
        let lost_devices =
            self.cores == whole.cores && self.device_total() > 0 && has_no_extra_device;
        let lost_cores = self.cores < whole.cores && self.device_counts == whole.device_counts;
        self.cpu_model == whole.cpu_model && (lost_devices || lost_cores)
    }

    fn device_total(&self) -> usize {
        self.device_counts.values().sum()
    }
}

struct HostsOfKind<'a> {
    kind: Kind<'a>,
    members: Vec<usize>,
}

/// Returns each group as indexes into `hosts`. Its first member is of the group's usual kind.
///
/// A broken host must not escape notice by forming a group of its own, so a rare kind joins the
/// closest common kind of which it is a reduced form.
pub(super) fn similar_hosts(hosts: &[Host]) -> Vec<Vec<usize>> {
    let mut groups: Vec<HostsOfKind> = Vec::new();
    for newcomers in kinds_from_commonest(hosts) {
        let count = newcomers.members.len();
        let closest = groups
            .iter_mut()
            .filter(|group| newcomers.kind.is_reduced_form_of(&group.kind))
            .filter(|group| is_rare(count, count + group.members.len()))
            .min_by_key(|group| (group.kind.cores, group.kind.device_total()));
        match closest {
            Some(group) => group.members.extend(newcomers.members),
            None => groups.push(newcomers),
        }
    }
    groups.into_iter().map(|group| group.members).collect()
}

fn kinds_from_commonest(hosts: &[Host]) -> Vec<HostsOfKind<'_>> {
    let mut members_by_kind: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, host) in hosts.iter().enumerate().filter(|(_, host)| host.has_figures()) {
        members_by_kind.entry(Kind::of(host)).or_default().push(index);
    }
    let mut kinds: Vec<_> =
        members_by_kind.into_iter().map(|(kind, members)| HostsOfKind { kind, members }).collect();
    kinds.sort_by_key(|hosts| Reverse(hosts.members.len()));
    kinds
}
