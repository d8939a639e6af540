//! Groups like hosts, and finds the odd ones in each group.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::attributes::{Key, inventory, less_memory, narrower, other_driver, rates, shortfalls};
use crate::compare::Host;
use starpu_machine::bus::{Estimate, Memory};
use starpu_machine::units::count;

/// Normal noise passes this many standard deviations once in 300,000 figures.
const DEVIATIONS: f64 = 4.5;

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
    /// Text for people.
    pub name: String,
    pub median_mb_s: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    /// For each member.
    pub values_mb_s: Vec<Option<f64>>,
}

/// Whether `some` of `all` hosts are too few to be a kind of their own.
fn is_rare(some: usize, all: usize) -> bool {
    some * 5 <= all || (some == 1 && all > 2)
}

/// Hosts with the same processor, cores and devices; a rare kind joins a common one that it is a
/// lesser form of. The first of each group is of the common kind.
pub(super) fn groups(hosts: &[Host]) -> Vec<Vec<usize>> {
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

pub(super) fn judge(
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
            key.better().is_some_and(|better| {
                own.contains_key(&better) && columns[&better].len() >= values.len().min(3)
            })
        };
        let judged = members.iter().zip(&rates).filter(|(_, own)| !has_better(own));
        let judged: Vec<_> =
            judged.filter_map(|(&index, own)| Some((index, *own.get(&key)?))).collect();
        if judged.is_empty() {
            continue;
        }
        let norm = Norm::of(key, values, threshold);
        for (index, value) in judged {
            reasons[index].extend(norm.missed_by(value).map(|usual| key.slower(value, usual)));
        }
        measures.push(Measure {
            name: key.to_string(),
            median_mb_s: norm.median,
            noise: norm.noise,
            values_mb_s: rates.iter().map(|own| own.get(&key).copied()).collect(),
        });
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

/// What a group's hosts achieve at one speed.
struct Norm {
    median: f64,
    noise: f64,
    /// Figures to set a host against, each with the share of it that is too little.
    limits: [(f64, f64); 2],
}

impl Norm {
    fn of(key: Key, values: &[f64], threshold: Option<f64>) -> Self {
        let mut sorted = values.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (median, upper) = (Estimate::of(values).median, sorted[sorted.len() * 3 / 4]);
        let deviations: Vec<_> = values.iter().map(|value| (value / median - 1.0).abs()).collect();
        // Two hosts have no middle: the slower is set against the faster.
        let (usual, noise) = match values.len() {
            ..3 => (upper, 0.0),
            _ => (median, 1.4826 * Estimate::of(&deviations).median),
        };
        let kept = 1.0 - threshold.unwrap_or(key.threshold(values.len()));
        // When many hosts are slow, they pass for noise, and only the fast quarter shows them up.
        let never_noise = if key.memory == Memory::Pinned { 0.6 } else { 0.4 };
        // Deviations are counted on a log scale, so that great noise still leaves a limit above 0.
        let limits =
            [(usual, kept.min((-DEVIATIONS * noise).exp())), (upper, kept.min(never_noise))];
        Self { median, noise, limits }
    }

    /// The figure that `value` is too far below.
    fn missed_by(&self, value: f64) -> Option<f64> {
        self.limits.iter().find(|(usual, share)| value < usual * share).map(|&(usual, _)| usual)
    }
}
