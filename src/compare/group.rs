//! Finds the odd hosts within a group of similar ones.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::units::count;

use super::attributes::{less_memory, missing_devices_and_cores, narrower_link, other_driver};
use super::grouping::is_rare;
use super::host::{Host, HostDevice};
use super::norm::{MIN_RATES_FOR_MEDIAN, Norm};
use super::speed::{Rates, Speed, rates};

#[derive(Serialize, JsonSchema)]
pub struct Group {
    pub description: String,
    /// Indexes into `hosts`.
    pub members: Vec<usize>,
    pub measures: Vec<Measure>,
}

/// One speed across a group.
#[derive(Serialize, JsonSchema)]
pub struct Measure {
    /// The name of the speed. It is meant for people, and may change.
    pub name: String,
    pub median_mb_s: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    /// Each member's rate, in the order of `members`.
    pub values_mb_s: Vec<Option<f64>>,
}

/// A host while its group is being judged.
struct Member<'a> {
    host: &'a Host,
    /// A host that lacks a device numbers the others differently, so neither its devices nor its
    /// rates can be compared with those of the group. These are then empty.
    devices: &'a [HostDevice],
    rates: Rates,
    reasons: Vec<String>,
}

impl<'a> Member<'a> {
    fn new(host: &'a Host, usual: &Host) -> Self {
        let mut member = Self { host, devices: &[], rates: Rates::new(), reasons: Vec::new() };
        if host.devices.len() == usual.devices.len() {
            member.devices = &host.devices;
            member.rates = rates(host);
        }
        member
    }
}

/// Judges the hosts at `indexes`, of which the first is of the usual kind, and adds what is odd
/// about each to its entry in `reasons`.
pub(super) fn judge(
    hosts: &[Host],
    indexes: Vec<usize>,
    threshold: Option<f64>,
    reasons: &mut [Vec<String>],
) -> Group {
    let usual = &hosts[indexes[0]];
    let mut members: Vec<_> =
        indexes.iter().map(|&index| Member::new(&hosts[index], usual)).collect();

    check_devices_and_cores(&mut members, usual);
    check_memory(&mut members);
    for position in 0..usual.devices.len() {
        check_link_and_driver(&mut members, position);
    }
    let measures = check_speeds(&mut members, threshold);

    for (&index, member) in indexes.iter().zip(members) {
        reasons[index].extend(member.reasons);
    }
    Group { description: describe(usual), members: indexes, measures }
}

fn check_devices_and_cores(members: &mut [Member], usual: &Host) {
    for member in members {
        member.reasons.extend(missing_devices_and_cores(member.host, usual));
    }
}

/// Less memory than the median is odd only if it is rare, because many clusters mix two sizes.
fn check_memory(members: &mut [Member]) {
    let mut sizes: Vec<_> = members.iter().filter_map(|member| member.host.memory_bytes).collect();
    sizes.sort_unstable();
    let Some(&median) = sizes.get(sizes.len() / 2) else { return };
    let smaller = members.iter().filter_map(|member| less_memory(member.host, median)).count();
    if is_rare(smaller, members.len()) {
        for member in members {
            member.reasons.extend(less_memory(member.host, median));
        }
    }
}

/// Compares each member's device at `position` with the commonest setup of that device.
fn check_link_and_driver(members: &mut [Member], position: usize) {
    let devices = members.iter().filter_map(|member| member.devices.get(position));
    let Some(usual) = commonest_setup(devices) else { return };
    for member in members {
        let Some(device) = member.devices.get(position) else { continue };
        for reason in narrower_link(device, usual).into_iter().chain(other_driver(device, usual)) {
            // A host's devices share their driver, which is worth naming only once.
            if !member.reasons.contains(&reason) {
                member.reasons.push(reason);
            }
        }
    }
}

/// Returns a device that has the commonest combination of driver version and PCIe link.
fn commonest_setup<'a>(devices: impl Iterator<Item = &'a HostDevice>) -> Option<&'a HostDevice> {
    let mut devices_by_setup: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for device in devices {
        let link = device.pcie.map(|pcie| (pcie.generation, pcie.lanes));
        devices_by_setup.entry((&device.driver_version, link)).or_default().push(device);
    }
    devices_by_setup.into_values().max_by_key(Vec::len).map(|devices| devices[0])
}

/// Compares each member's rates with the group's, and returns the speeds that anyone was judged on.
fn check_speeds(members: &mut [Member], threshold: Option<f64>) -> Vec<Measure> {
    let group_rates = rates_by_speed(members);
    let mut measures = Vec::new();
    for (&speed, rates) in &group_rates {
        let norm = Norm::of(speed, rates, threshold);
        let replacement = pinned_replacement(speed, &group_rates);
        let mut was_judged = false;
        for member in members.iter_mut() {
            let Some(&mb_s) = member.rates.get(&speed) else { continue };
            if replacement.is_some_and(|pinned| member.rates.contains_key(&pinned)) {
                continue;
            }
            was_judged = true;
            if let Some(reference_mb_s) = norm.missed_reference(mb_s) {
                member.reasons.push(speed.describe_slowdown(mb_s, reference_mb_s));
            }
        }
        if was_judged {
            let values = members.iter().map(|member| member.rates.get(&speed).copied());
            measures.push(Measure {
                name: speed.to_string(),
                median_mb_s: norm.median_mb_s,
                noise: norm.noise,
                values_mb_s: values.collect(),
            });
        }
    }
    measures
}

fn rates_by_speed(members: &[Member]) -> BTreeMap<Speed, Vec<f64>> {
    let mut group_rates: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&speed, &mb_s) in members.iter().flat_map(|member| &member.rates) {
        group_rates.entry(speed).or_default().push(mb_s);
    }
    group_rates
}

/// The pinned speed to judge instead of a pageable one, if enough members have it to give a norm.
fn pinned_replacement(speed: Speed, group_rates: &BTreeMap<Speed, Vec<f64>>) -> Option<Speed> {
    let pinned = speed.pinned_counterpart()?;
    let enough = group_rates[&speed].len().min(MIN_RATES_FOR_MEDIAN);
    (group_rates.get(&pinned)?.len() >= enough).then_some(pinned)
}

/// Gives a text such as "EPYC 9654, 96 cores, 4 x H100".
fn describe(usual: &Host) -> String {
    let mut parts = Vec::new();
    if let Some(model) = &usual.cpu_model
        && !model.is_empty()
    {
        parts.push(model.clone());
    }
    parts.push(count(usual.cores, "core"));
    for (name, number) in usual.device_counts() {
        parts.push(format!("{number} x {name}"));
    }
    parts.join(", ")
}
