//! Finds the odd hosts within a group of similar ones.

use std::collections::{BTreeMap, BTreeSet};

use starpu_machine::sampling::CardFacts;
use starpu_machine::units::count;

use super::attributes::{
    fewer_ports, less_device_memory, less_memory, lesser_card, missing_devices_and_cores,
    narrower_link, other_driver, other_firmware,
};
use super::grouping::is_rare;
use super::host::{Host, HostDevice};
use super::norm::{MIN_SPEEDS_FOR_MEDIAN, Norm};
use super::pairing::Placed;
use super::quantity::{Quantity, Role, Values};
use super::reason::{self, Reason, Slowdown};

pub struct Group {
    pub description: String,
    /// Indexes into the hosts.
    pub members: Vec<usize>,
    pub measures: Vec<Measure>,
}

/// One quantity of one card, or of the host, across a group.
pub struct Measure {
    pub name: String,
    pub quantity: Quantity,
    /// Whether it is the main evidence of some member's speed.
    pub is_main: bool,
    pub median: f64,
    /// The robust standard deviation, as a share of the median.
    pub noise: f64,
    /// Each member's value, in the order of the group's members.
    pub values: Vec<Option<f64>>,
}

/// A host while its group is being judged.
struct Member<'a> {
    host: &'a Host,
    /// Its cards in the places of the usual host's.
    placed: Placed<'a>,
    reasons: Vec<Reason>,
    slowdowns: Vec<Slowdown<'a>>,
}

impl<'a> Member<'a> {
    /// The values of its device in a place, or its own if there is no place.
    fn values(&self, place: Option<usize>) -> &Values {
        place.map_or(&self.host.values, |place| &self.placed.values[place])
    }

    /// A host's cards share their driver, and two APIs share a card, so reasons can repeat.
    fn add(&mut self, reasons: impl IntoIterator<Item = Reason>) {
        for reason in reasons {
            if !self.reasons.contains(&reason) {
                self.reasons.push(reason);
            }
        }
    }
}

/// Judges the hosts at `indexes`, of which the first is of the usual kind, and adds what is odd
/// about each to its entry in `reasons`.
pub(super) fn judge(
    hosts: &[Host],
    indexes: Vec<usize>,
    threshold: Option<f64>,
    reasons: &mut [Vec<Reason>],
) -> Group {
    let usual = &hosts[indexes[0]];
    let member = |&index: &usize| {
        let host = &hosts[index];
        let placed = Placed::new(usual, host);
        let reasons = missing_devices_and_cores(host, usual, &placed.devices);
        Member { host, placed, reasons, slowdowns: Vec::new() }
    };
    let mut members: Vec<_> = indexes.iter().map(member).collect();

    check_memory(
        &mut members,
        |member| member.host.memory_bytes,
        |member, usual| less_memory(member.host, usual),
    );
    if let Some(usual) = commonest(members.iter().filter_map(|member| member.host.ports_up)) {
        members.iter_mut().for_each(|member| member.add(fewer_ports(member.host, usual)));
    }
    let mut measures = Vec::new();
    for place in 0..usual.devices.len() {
        check_memory(
            &mut members,
            |member| member.placed.devices[place]?.memory_bytes,
            |member, usual| less_device_memory(member.placed.devices[place]?, usual),
        );
        check_link_and_driver(&mut members, place);
        check_facts(&mut members, place);
        measures.extend(check_speeds(&mut members, usual, Some(place), threshold));
    }
    measures.extend(check_speeds(&mut members, usual, None, threshold));

    for (&index, member) in indexes.iter().zip(members) {
        reasons[index].extend(member.reasons);
        reasons[index].extend(reason::of_slowdowns(&member.slowdowns));
    }
    Group { description: describe(usual), members: indexes, measures }
}

/// Less memory than the median is odd only if it is rare, because many clusters mix two sizes.
fn check_memory(
    members: &mut [Member],
    bytes_of: impl Fn(&Member) -> Option<u64>,
    less_than: impl Fn(&Member, u64) -> Option<Reason>,
) {
    let mut sizes: Vec<_> = members.iter().filter_map(bytes_of).collect();
    sizes.sort_unstable();
    let Some(&median) = sizes.get(sizes.len() / 2) else { return };
    let smaller = members.iter().filter_map(|member| less_than(member, median)).count();
    if is_rare(smaller, members.len()) {
        for member in members {
            member.add(less_than(member, median));
        }
    }
}

/// Compares each member's device in `place` with the commonest setup of that device.
fn check_link_and_driver(members: &mut [Member], place: usize) {
    let devices = members.iter().filter_map(|member| member.placed.devices[place]);
    let Some(usual) = commonest_setup(devices) else { return };
    for member in members {
        let Some(device) = member.placed.devices[place] else { continue };
        member.add(narrower_link(device, usual));
        // The record of a host that failed has the driver that it last worked with.
        member.add(other_driver(device, usual).filter(|_| member.host.failure.is_none()));
    }
}

/// Compares what NVML said of each member's card in `place` with what it said of most.
fn check_facts(members: &mut [Member], place: usize) {
    let cards: Vec<_> =
        members.iter().filter_map(|member| member.placed.devices[place]?.card.as_ref()).collect();
    let usual = CardFacts {
        vbios: commonest(cards.iter().filter_map(|card| card.vbios.clone())),
        power_limit_w: commonest(cards.iter().filter_map(|card| card.power_limit_w)),
        clock_mhz: commonest(cards.iter().filter_map(|card| card.clock_mhz)),
        ecc_on: commonest(cards.iter().filter_map(|card| card.ecc_on)),
        nvlinks_up: commonest(cards.iter().filter_map(|card| card.nvlinks_up)),
        ..CardFacts::default()
    };
    for member in members {
        let Some(device) = member.placed.devices[place] else { continue };
        member.add(other_firmware(device, &usual));
        member.add(lesser_card(device, &usual));
    }
}

/// Of two values that are as common, it is the greater.
fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}

/// Returns a device that has the commonest combination of driver version and PCIe link.
fn commonest_setup<'a>(devices: impl Iterator<Item = &'a HostDevice>) -> Option<&'a HostDevice> {
    let mut devices_by_setup: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for device in devices {
        let link = device.pcie.map(|pcie| (pcie.generation, pcie.lanes));
        devices_by_setup
            .entry((&device.driver_version, device.driver_release(), link))
            .or_default()
            .push(device);
    }
    devices_by_setup.into_values().max_by_key(Vec::len).map(|devices| devices[0])
}

/// Compares the members on every quantity of their devices in `place`, or on their own if there is
/// no place.
fn check_speeds(
    members: &mut [Member],
    usual: &Host,
    place: Option<usize>,
    threshold: Option<f64>,
) -> Vec<Measure> {
    let all_values: Vec<_> = members.iter().map(|member| member.values(place)).collect();
    let column = |quantity| -> Vec<Option<f64>> {
        all_values.iter().map(|values| values.get(&quantity).copied()).collect()
    };
    let quantities: BTreeSet<_> = all_values.iter().flat_map(|values| values.keys()).collect();
    let columns: BTreeMap<_, _> =
        quantities.into_iter().map(|&quantity| (quantity, column(quantity))).collect();
    let counts: BTreeMap<_, _> = columns
        .iter()
        .map(|(&quantity, values)| (quantity, values.iter().flatten().count()))
        .collect();

    let mut measures = Vec::new();
    for (quantity, values) in columns {
        let speeds: Vec<_> = values.iter().flatten().map(|&value| quantity.speed(value)).collect();
        let norm = Norm::of(&speeds);
        let mut is_main = false;
        for (member, &value) in members.iter_mut().zip(&values) {
            let Some(value) = value else { continue };
            // A pinned figure takes over only if enough members have one to give a norm.
            let has_pinned = |pinned| {
                member.values(place).contains_key(&pinned)
                    && counts[&pinned] >= speeds.len().min(MIN_SPEEDS_FOR_MEDIAN)
            };
            let role = quantity.role(has_pinned, !usual.devices.is_empty());
            is_main |= role == Role::Main;
            let tolerance = quantity.tolerance(role, speeds.len(), threshold);
            if let Some(speed) = norm.missed_reference(quantity.speed(value), &tolerance) {
                let card = place.and_then(|place| member.placed.devices[place]);
                let reference = quantity.speed(speed);
                let peer = place.and_then(|place| member.placed.peer(place, quantity));
                member.slowdowns.push(Slowdown { card, peer, quantity, role, value, reference });
            }
        }
        measures.push(Measure {
            name: quantity.name(place.map(|place| usual.devices[place].node)),
            quantity,
            is_main,
            median: quantity.speed(norm.median),
            noise: norm.noise,
            values,
        });
    }
    measures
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
