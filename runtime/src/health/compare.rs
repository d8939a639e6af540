//! Groups like hosts and finds the odd ones, or sets hosts against their earlier selves.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::fleet::{Host, HostDevice};
use crate::bus::{Estimate, Memory};
use crate::machine::Node;
use crate::units::{count, rate, size};

/// The least shortfall that is reported, unless another is asked for.
const THRESHOLD: f64 = 0.10;
/// The same for pageable figures, where there are too few hosts to learn their noise from.
const PAGEABLE_THRESHOLD: f64 = 0.30;
const ENOUGH_HOSTS: usize = 12;
/// Normal noise passes this many standard deviations once in 300,000 figures.
const DEVIATIONS: f64 = 4.5;

#[derive(Default, Serialize, JsonSchema)]
pub struct Comparison {
    pub groups: Vec<Group>,
    pub outliers: Vec<Outlier>,
    /// Before and after, when there is a baseline.
    pub changes: Vec<Change>,
    pub notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Group {
    pub description: String,
    /// Places in `hosts`.
    pub members: Vec<usize>,
    pub measures: Vec<Measure>,
}

/// One figure across a group.
#[derive(Serialize, JsonSchema)]
pub struct Measure {
    pub name: String,
    pub median_mb_s: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    /// For each member.
    pub values_mb_s: Vec<Option<f64>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Outlier {
    pub host: String,
    /// Its place in `hosts`.
    pub index: usize,
    pub reason: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Change {
    pub host: String,
    pub measure: String,
    pub before_mb_s: f64,
    pub after_mb_s: f64,
}

/// A device or the host's own memory, which way, and from what memory.
type Key = (Option<Node>, bool, Memory);

fn name((node, up, memory): Key) -> String {
    node.map_or("host memory copy".into(), |node| {
        format!("{node} {} {memory}", if up { "up" } else { "down" })
    })
}

/// Each device's rates from its best NUMA node; for a host without devices, its own copy rate.
fn rates(host: &Host) -> BTreeMap<Key, f64> {
    let mut rates = BTreeMap::new();
    for link in &host.links {
        let key = match (link.from, link.to) {
            (Node::Numa(_), Node::Numa(_)) if host.devices.is_empty() => (None, true, link.memory),
            (Node::Numa(_), Node::Numa(_)) => continue,
            (Node::Numa(_), device) => (Some(device), true, link.memory),
            (device, Node::Numa(_)) => (Some(device), false, link.memory),
            _ => continue,
        };
        rates
            .entry(key)
            .and_modify(|best: &mut f64| *best = best.max(link.bandwidth_mb_s))
            .or_insert(link.bandwidth_mb_s);
    }
    rates
}

/// Pageable figures are judged only where there are no pinned ones to judge.
fn pinned(key: Key) -> Option<Key> {
    (key.2 == Memory::Pageable).then_some((key.0, key.1, Memory::Pinned))
}

/// `threshold` is the least shortfall to report, as a share.
pub fn compare(hosts: &[Host], baseline: Option<&[Host]>, threshold: Option<f64>) -> Comparison {
    let mut comparison = Comparison::default();
    let mut reasons = vec![Vec::new(); hosts.len()];
    match baseline {
        None => {
            comparison.groups = groups(hosts)
                .into_iter()
                .map(|members| judge_group(hosts, members, threshold, &mut reasons))
                .collect()
        }
        Some(baseline) => {
            let mut earlier: HashMap<_, _> =
                baseline.iter().map(|host| (&host.host, host)).collect();
            for (host, reasons) in hosts.iter().zip(&mut reasons) {
                match earlier
                    .remove(&host.host)
                    .or(baseline.first().filter(|_| baseline.len() == 1))
                {
                    Some(before) => comparison.changes.extend(judge_change(
                        before,
                        host,
                        threshold,
                        reasons,
                        &mut comparison.notes,
                    )),
                    None => comparison.notes.push(format!("{} is not in the baseline.", host.host)),
                }
            }
            let gone = baseline
                .iter()
                .filter(|host| baseline.len() > 1 && earlier.contains_key(&host.host));
            comparison
                .notes
                .extend(gone.map(|host| format!("{} is only in the baseline.", host.host)));
        }
    }
    let odd = reasons.into_iter().enumerate().filter(|(_, reasons)| !reasons.is_empty());
    comparison.outliers = odd
        .map(|(index, reasons)| Outlier {
            host: hosts[index].host.clone(),
            index,
            reason: reasons.join("; "),
        })
        .collect();
    comparison
}

fn inventory(host: &Host) -> BTreeMap<&str, usize> {
    let mut inventory = BTreeMap::new();
    host.devices.iter().for_each(|device| *inventory.entry(device.name.as_str()).or_default() += 1);
    inventory
}

/// Whether `some` of `all` hosts are too few to be a kind of their own.
fn is_rare(some: usize, all: usize) -> bool {
    some * 5 <= all || (some == 1 && all > 2)
}

/// Hosts with the same processor, cores and devices; a rare kind joins a common one that it is a
/// lesser form of. The first of each group is of the common kind.
fn groups(hosts: &[Host]) -> Vec<Vec<usize>> {
    let mut kinds: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    hosts.iter().enumerate().for_each(|(index, host)| {
        kinds.entry((&host.cpu_model, host.cores, inventory(host))).or_default().push(index)
    });
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let mut groups: Vec<(_, Vec<usize>)> = Vec::new();
    for ((model, cores, devices), members) in kinds {
        let lesser_form = |((their_model, their_cores, theirs), others): &&mut (
            (_, usize, BTreeMap<_, _>),
            Vec<usize>,
        )| {
            let fewer = devices.iter().all(|(name, count)| theirs.get(name) >= Some(count));
            model == *their_model
                && ((cores == *their_cores && fewer)
                    || (cores < *their_cores && devices == *theirs))
                && is_rare(members.len(), members.len() + others.len())
        };
        let closest = groups
            .iter_mut()
            .filter(lesser_form)
            .min_by_key(|((_, cores, devices), _)| (*cores, devices.values().sum::<usize>()));
        match closest {
            Some((_, others)) => others.extend(members),
            None => groups.push(((model, cores, devices), members)),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

/// What `host` has less of than `usual`.
fn shortfalls(host: &Host, usual: &Host, reasons: &mut Vec<String>) {
    let own = inventory(host);
    for (name, &wanted) in
        inventory(usual).iter().filter(|(name, wanted)| own.get(*name) < Some(wanted))
    {
        reasons.push(format!(
            "lacks a device: it has {} of {wanted} x {name}",
            own.get(name).unwrap_or(&0)
        ));
    }
    reasons.extend(
        (host.cores < usual.cores)
            .then(|| format!("has fewer cores: {} against {}", host.cores, usual.cores)),
    );
}

fn less_memory(host: &Host, usual: u64) -> Option<String> {
    host.memory_bytes
        .filter(|&own| (own as f64) < 0.97 * usual as f64)
        .map(|own| format!("has less memory: {} against {}", size(own), size(usual)))
}

fn narrower(device: &HostDevice, usual: &HostDevice) -> Option<String> {
    let (own, usual) = device
        .pcie
        .zip(usual.pcie)
        .filter(|(own, usual)| own.capacity_mb_s() < usual.capacity_mb_s())?;
    Some(format!("has a narrower link to {}: {own} against {usual}", device.node))
}

fn other_driver(device: &HostDevice, usual: &HostDevice) -> Option<String> {
    let (own, theirs) = device
        .driver_version
        .as_ref()
        .zip(usual.driver_version.as_ref())
        .filter(|(own, theirs)| own != theirs && device.name == usual.name)?;
    Some(format!("has another driver: {own} against {theirs}"))
}

fn slower(key: Key, value: f64, usual: f64) -> String {
    format!(
        "is {:.0} % slower at {}: {} against {}",
        (1.0 - value / usual) * 100.0,
        name(key),
        rate(value),
        rate(usual)
    )
}

fn judge_group(
    hosts: &[Host],
    members: Vec<usize>,
    threshold: Option<f64>,
    reasons: &mut [Vec<String>],
) -> Group {
    let (usual, all) = (&hosts[members[0]], || members.iter().map(|&index| (index, &hosts[index])));
    all().for_each(|(index, host)| shortfalls(host, usual, &mut reasons[index]));
    let mut memories: Vec<_> = all().filter_map(|(_, host)| host.memory_bytes).collect();
    memories.sort_unstable();
    let small: Vec<_> = all()
        .filter_map(|(index, host)| {
            Some((index, less_memory(host, *memories.get(memories.len() / 2)?)?))
        })
        .collect();
    if is_rare(small.len(), members.len()) {
        small.into_iter().for_each(|(index, reason)| reasons[index].push(reason));
    }
    // A host that lacks a device numbers the others differently, so only whole hosts go on.
    let is_whole = |host: &Host| host.devices.len() == usual.devices.len();
    for place in 0..usual.devices.len() {
        let devices = || {
            all()
                .filter(|(_, host)| is_whole(host))
                .map(|(index, host)| (index, &host.devices[place]))
        };
        let mut tally = BTreeMap::new();
        devices().for_each(|(_, own)| {
            tally
                .entry((&own.driver_version, own.pcie.map(|pcie| (pcie.generation, pcie.lanes))))
                .or_insert((0, own))
                .0 += 1
        });
        let Some(&(_, commonest)) = tally.values().max_by_key(|(count, _)| *count) else {
            continue;
        };
        for (index, own) in devices() {
            let new: Vec<_> = narrower(own, commonest)
                .into_iter()
                .chain(other_driver(own, commonest))
                .filter(|reason| !reasons[index].contains(reason))
                .collect();
            reasons[index].extend(new);
        }
    }

    let rates: Vec<_> =
        all().map(|(_, host)| if is_whole(host) { rates(host) } else { BTreeMap::new() }).collect();
    let mut columns: BTreeMap<Key, Vec<f64>> = BTreeMap::new();
    rates.iter().flatten().for_each(|(&key, &value)| columns.entry(key).or_default().push(value));
    let mut measures = Vec::new();
    for (&key, values) in &columns {
        let has_better = |own: &BTreeMap<Key, f64>| {
            pinned(key).is_some_and(|better| {
                own.contains_key(&better) && columns[&better].len() >= values.len().min(3)
            })
        };
        let values_mb_s: Vec<_> =
            rates.iter().map(|own| own.get(&key).copied().filter(|_| !has_better(own))).collect();
        // Two hosts have no middle: the slower is set against the faster.
        let median = if let [a, b] = values[..] { a.max(b) } else { Estimate::of(values).median };
        let noise = if values.len() < 3 {
            0.0
        } else {
            1.4826
                * Estimate::of(
                    &values.iter().map(|value| (value / median - 1.0).abs()).collect::<Vec<_>>(),
                )
                .median
        };
        let floor = if key.2 == Memory::Pageable && values.len() < ENOUGH_HOSTS {
            PAGEABLE_THRESHOLD
        } else {
            THRESHOLD
        };
        // Deviations are counted on a log scale, so that great noise still leaves a limit above 0.
        let limit = median * (1.0 - threshold.unwrap_or(floor)).min((-DEVIATIONS * noise).exp());
        for (&index, value) in members.iter().zip(&values_mb_s) {
            reasons[index].extend(
                value.filter(|&value| value < limit).map(|value| slower(key, value, median)),
            );
        }
        if values_mb_s.iter().any(Option::is_some) {
            measures.push(Measure { name: name(key), median_mb_s: median, noise, values_mb_s });
        }
    }
    let devices = inventory(usual).into_iter().map(|(name, count)| format!("{count} x {name}"));
    let parts: Vec<_> = usual
        .cpu_model
        .iter()
        .filter(|model| !model.is_empty())
        .cloned()
        .chain([count(usual.cores, "core")])
        .chain(devices)
        .collect();
    Group { description: parts.join(", "), members, measures }
}

fn judge_change(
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
        let judged = pinned(key)
            .is_none_or(|better| !old.contains_key(&better) || !new.contains_key(&better));
        let floor = if key.2 == Memory::Pageable { PAGEABLE_THRESHOLD } else { THRESHOLD };
        reasons.extend(
            (judged && after_mb_s < before_mb_s * (1.0 - threshold.unwrap_or(floor)))
                .then(|| slower(key, after_mb_s, before_mb_s)),
        );
        Change { host: after.host.clone(), measure: name(key), before_mb_s, after_mb_s }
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
