//! The measured figures that belong to a card on the map.

use starpu_machine::bus::{Link, Memory, Source};
use starpu_machine::inventory::{Card, Machine, Node};
use starpu_machine::topology::map::PciCard;

/// The rates between a card and one NUMA node.
#[derive(Clone, Copy)]
pub struct HostRates {
    /// The node's OS index.
    pub numa_node: usize,
    pub memory: Memory,
    pub up_mb_s: f64,
    pub down_mb_s: f64,
    /// The range in which another run should find the sum of the two.
    sum_range: [f64; 2],
}

/// A NUMA node that serves a card markedly better than the firmware leads one to expect.
#[derive(Clone, Copy)]
pub struct FasterNode {
    pub best: HostRates,
    /// The firmware's node, or the slowest one where the firmware names none.
    pub other: HostRates,
    pub is_firmware_silent: bool,
}

/// A card's rates with each of the host's NUMA nodes.
pub(super) struct ByNode(Vec<HostRates>);

impl HostRates {
    pub fn slower_way_mb_s(&self) -> f64 {
        self.up_mb_s.min(self.down_mb_s)
    }

    fn sum(&self) -> f64 {
        self.up_mb_s + self.down_mb_s
    }

    fn is_clearly_above(&self, other: &Self) -> bool {
        let least_ratio = if self.memory == Memory::Pinned { 1.1 } else { 1.3 };
        self.sum() > least_ratio * other.sum() && self.sum_range[0] > other.sum_range[1]
    }
}

impl ByNode {
    pub fn of(card: &Card, machine: &Machine, links: &[Link]) -> Self {
        let with = |device: Node, memory| -> Vec<_> {
            let nodes = machine.topology.numa_nodes.iter().enumerate();
            let rates =
                nodes.filter(|(_, node)| !node.is_gpu_memory).filter_map(|(index, node)| {
                    let up = Link::find(links, Node::Numa(index), device, memory)?;
                    let down = Link::find(links, device, Node::Numa(index), memory)?;
                    let [first, second] = [up, down].map(|link| {
                        link.bandwidth_interval_mb_s.unwrap_or([link.bandwidth_mb_s; 2])
                    });
                    Some(HostRates {
                        numa_node: node.os_index,
                        memory,
                        up_mb_s: up.bandwidth_mb_s,
                        down_mb_s: down.bandwidth_mb_s,
                        sum_range: [first[0] + second[0], first[1] + second[1]],
                    })
                });
            rates.collect()
        };
        let mut choices = [Memory::Pinned, Memory::Pageable]
            .into_iter()
            .flat_map(|memory| nodes_of(card).map(move |device| with(device, memory)));
        Self(choices.find(|rates| !rates.is_empty()).unwrap_or_default())
    }

    fn sorted(&self, is_wanted: impl Fn(usize) -> bool) -> Vec<HostRates> {
        let mut rates: Vec<_> =
            self.0.iter().filter(|own| is_wanted(own.numa_node)).copied().collect();
        rates.sort_by(|first, second| first.sum().total_cmp(&second.sum()));
        rates
    }

    /// The best of the nodes that the firmware calls local, or of all if a cgroup hides those.
    pub fn near(&self, pci: &PciCard) -> Option<HostRates> {
        let near = self.sorted(|node| pci.numa_nodes.contains(&node)).pop();
        near.or_else(|| self.sorted(|_| true).pop())
    }

    pub fn faster_than_near(&self, pci: &PciCard) -> Option<FasterNode> {
        let all = self.sorted(|_| true);
        let near = self.sorted(|node| pci.numa_nodes.contains(&node));
        let is_firmware_silent = near.len() == all.len();
        let (best, other) =
            (*all.last()?, *if is_firmware_silent { near.first() } else { near.last() }?);
        best.is_clearly_above(&other).then_some(FasterNode { best, other, is_firmware_silent })
    }
}

pub(super) fn pair_mb_s(from: &Card, to: &Card, links: &[Link]) -> Option<f64> {
    let joins = |link: &&Link| {
        link.source == Source::Measured
            && nodes_of(from).any(|node| node == link.from)
            && nodes_of(to).any(|node| node == link.to)
    };
    links.iter().find(joins).map(|link| link.bandwidth_mb_s)
}

fn nodes_of(card: &Card) -> impl Iterator<Item = Node> {
    card.views().iter().filter_map(|view| view.node)
}
