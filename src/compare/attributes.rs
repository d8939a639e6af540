//! What hosts are compared on, and the words for each way of falling short.

use std::collections::BTreeMap;
use std::fmt;

use crate::compare::fleet::{Host, HostDevice};
use starpu_machine::bus::{Direction, Memory};
use starpu_machine::inventory::Node;
use starpu_machine::units::{rate, size};

/// The least shortfall that is reported, unless another is asked for.
const THRESHOLD: f64 = 0.10;
/// The same for pageable figures, where there are too few hosts to learn their noise from.
const PAGEABLE_THRESHOLD: f64 = 0.30;
const ENOUGH_HOSTS: usize = 12;

/// One speed of a host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    /// `None` for a copy within the host's own memory.
    pub device: Option<(Node, Direction)>,
    pub memory: Memory,
}

impl Key {
    /// Pageable figures are judged only where there are no pinned ones to judge.
    pub fn better(self) -> Option<Self> {
        (self.memory == Memory::Pageable).then_some(Self { memory: Memory::Pinned, ..self })
    }

    pub fn threshold(self, hosts: usize) -> f64 {
        let is_unsure = self.memory == Memory::Pageable && hosts < ENOUGH_HOSTS;
        if is_unsure { PAGEABLE_THRESHOLD } else { THRESHOLD }
    }

    pub fn slower(self, value: f64, usual: f64) -> String {
        let percent = (1.0 - value / usual) * 100.0;
        format!("is {percent:.0} % slower at {self}: {} against {}", rate(value), rate(usual))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.device {
            Some((node, Direction::Up)) => write!(formatter, "host > {node} {}", self.memory),
            Some((node, Direction::Down)) => write!(formatter, "{node} > host {}", self.memory),
            None => formatter.write_str("host memory copy"),
        }
    }
}

/// Each device's rates from its best NUMA node; for a host without devices, its own copy rate.
pub(super) fn rates(host: &Host) -> BTreeMap<Key, f64> {
    let mut rates = BTreeMap::new();
    for link in &host.links {
        let device = match (link.from, link.to) {
            (Node::Numa(_), Node::Numa(_)) if host.devices.is_empty() => None,
            (Node::Numa(_), Node::Numa(_)) => continue,
            (Node::Numa(_), device) => Some((device, Direction::Up)),
            (device, Node::Numa(_)) => Some((device, Direction::Down)),
            _ => continue,
        };
        let best = rates.entry(Key { device, memory: link.memory }).or_insert(0.0);
        *best = link.bandwidth_mb_s.max(*best);
    }
    rates
}

pub(super) fn unmeasured(host: &Host) -> impl Iterator<Item = String> {
    let devices = host.devices.iter().map(|device| device.node);
    let lacking = devices.filter(|&node| host.links.iter().all(|link| link.to != node));
    lacking.map(|node| format!("has no figures for {node}"))
}

pub(super) fn inventory(host: &Host) -> BTreeMap<&str, usize> {
    let mut inventory = BTreeMap::new();
    host.devices.iter().for_each(|device| *inventory.entry(device.name.as_str()).or_default() += 1);
    inventory
}

/// What `host` has less of than `usual`.
pub(super) fn shortfalls(host: &Host, usual: &Host, reasons: &mut Vec<String>) {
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

pub(super) fn less_memory(host: &Host, usual: u64) -> Option<String> {
    host.memory_bytes
        .filter(|&own| (own as f64) < 0.97 * usual as f64)
        .map(|own| format!("has less memory: {} against {}", size(own), size(usual)))
}

pub(super) fn narrower(device: &HostDevice, usual: &HostDevice) -> Option<String> {
    let (own, usual) = device
        .pcie
        .zip(usual.pcie)
        .filter(|(own, usual)| own.capacity_mb_s() < usual.capacity_mb_s())?;
    Some(format!("has a narrower link to {}: {own} against {usual}", device.node))
}

pub(super) fn other_driver(device: &HostDevice, usual: &HostDevice) -> Option<String> {
    let (own, theirs) = device
        .driver_version
        .as_ref()
        .zip(usual.driver_version.as_ref())
        .filter(|(own, theirs)| own != theirs && device.name == usual.name)?;
    Some(format!("has another driver: {own} against {theirs}"))
}
