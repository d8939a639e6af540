//! Finds the links that are markedly slower than most links of their kind.

use std::collections::BTreeMap;

use super::link::{Link, Source};
use super::odd_pairs::{MIN_SHARE, PairRate, odd_pairs};
use crate::api::Memory;
use crate::inventory::{Machine, Node};

/// Pageable copies vary so much that only this much less is odd.
const MIN_PAGEABLE_SHARE: f64 = 0.6;
/// If more than one in this many links of a kind are slow, that is how the machine is built.
const RARITY: usize = 4;

/// A link with the rate that its likes have.
#[derive(Clone, Copy)]
pub struct OddLink<'a> {
    pub link: &'a Link,
    pub usual_mb_s: f64,
}

/// Without the `machine`, it is not known which links are far or join other models, so a slow link
/// must stand out among all of its API, direction and memory.
pub fn odd_links<'a>(links: &'a [Link], machine: Option<&Machine>) -> Vec<OddLink<'a>> {
    let mut kinds: BTreeMap<_, Vec<&Link>> = BTreeMap::new();
    let is_judged_here = |link: &&Link| {
        let is_pair = link.from.is_device() && link.to.is_device();
        link.source != Source::Derived && !link.in_gpu_memory && !(is_pair && machine.is_some())
    };
    for link in links.iter().filter(is_judged_here) {
        let ends = [link.from, link.to];
        let likeness = machine.map(|machine| Likeness::of(ends, machine));
        kinds.entry((ends.map(Node::api), link.memory, likeness)).or_default().push(link);
    }
    let mut odd: Vec<_> = kinds.into_values().flat_map(rare_slow_ones).collect();
    if let Some(machine) = machine {
        for found in odd_pairs(&pair_rates(links, machine), machine) {
            let ends = [found.pair.from.node, found.pair.to.node];
            let link = links.iter().find(|link| ends == [Some(link.from), Some(link.to)]);
            odd.extend(link.map(|link| OddLink { link, usual_mb_s: found.usual_mb_s }));
        }
    }
    odd.sort_by_key(|odd| (odd.link.from, odd.link.to, odd.link.memory));
    odd
}

/// The rates of those `links` that were measured between two of the machine's devices.
pub fn pair_rates<'a>(links: &[Link], machine: &'a Machine) -> Vec<PairRate<'a>> {
    let view = |node| Some(machine.device_node(node)?.view);
    let rate = |&Link { from, to, bandwidth_mb_s: mb_s, path, .. }: &Link| {
        Some(PairRate { from: view(from)?, to: view(to)?, mb_s, path })
    };
    links.iter().filter(|link| link.is_measured_pair()).filter_map(rate).collect()
}

fn rare_slow_ones(mut likes: Vec<&Link>) -> Vec<OddLink<'_>> {
    likes.sort_by(|first, second| first.bandwidth_mb_s.total_cmp(&second.bandwidth_mb_s));
    let usual = likes[(likes.len() - 1) / 2];
    let share = if usual.memory == Memory::Pinned { MIN_SHARE } else { MIN_PAGEABLE_SHARE };
    let usual_mb_s = usual.bandwidth_mb_s;
    let slow = likes.iter().take_while(|link| link.bandwidth_mb_s < share * usual_mb_s);
    let slow: Vec<_> = slow.map(|&link| OddLink { link, usual_mb_s }).collect();
    if slow.len() <= (likes.len() / RARITY).max(1) { slow } else { Vec::new() }
}

/// What two links must have in common for their rates to be the same.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Likeness<'a> {
    models: [Option<&'a str>; 2],
    is_within_a_node: bool,
    is_within_a_package: bool,
    /// A NUMA node that is only memory may be of a slower kind.
    has_cpus: [bool; 2],
}

impl<'a> Likeness<'a> {
    fn of(ends: [Node; 2], machine: &'a Machine) -> Self {
        let cards = ends.map(|node| Some(machine.device_node(node)?.card));
        let numa_nodes = [0, 1].map(|end| match cards[end] {
            Some(card) => card.numa_node,
            None => Some(ends[end].ordinal()),
        });
        let packages = numa_nodes.map(|node| machine.topology.package_of_node(node?));
        let has_cpus =
            |node: usize| machine.topology.numa_nodes.get(node).is_some_and(|own| own.has_cpus);
        Self {
            models: cards.map(|card| Some(card?.name.as_str())),
            is_within_a_node: numa_nodes[0] == numa_nodes[1],
            is_within_a_package: packages[0] == packages[1],
            has_cpus: numa_nodes.map(|node| node.is_none_or(has_cpus)),
        }
    }
}
