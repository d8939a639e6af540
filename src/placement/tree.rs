//! Arranges the cards under their packages, NUMA nodes, host bridges and switches.

use std::collections::BTreeSet;

use starpu_machine::topology::Topology;
use starpu_machine::topology::map::PciCard;
use starpu_machine::topology::pci::PciAddress;

use super::{Entry, Placement};

/// A place on the way from the machine to a card. Its numbers are the operating system's, except
/// for a package's, which is logical.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Branch<'a> {
    Package(usize),
    NumaNodes(Vec<usize>),
    HostBridge(&'a str),
    Switch(&'a PciAddress),
}

#[derive(Default)]
pub struct Tree<'a> {
    pub branches: Vec<(Branch<'a>, Tree<'a>)>,
    pub cards: Vec<&'a Entry<'a>>,
}

impl<'a> Tree<'a> {
    pub fn new(placement: &'a Placement) -> Self {
        let topology = &placement.machine.topology;
        let mut root = Self::default();
        for entry in &placement.entries {
            let places = places_above(entry.pci, topology);
            places.into_iter().fold(&mut root, Self::branch).cards.push(entry);
        }
        root
    }

    fn branch(&mut self, place: Branch<'a>) -> &mut Self {
        let index = self.branches.partition_point(|(known, _)| *known < place);
        if self.branches.get(index).is_none_or(|(known, _)| *known != place) {
            self.branches.insert(index, (place, Self::default()));
        }
        &mut self.branches[index].1
    }

    /// The cards that hang directly on each PCIe switch.
    pub fn cards_by_switch(&self) -> Vec<&[&'a Entry<'a>]> {
        let mut found = Vec::new();
        for (place, below) in &self.branches {
            found.extend(matches!(place, Branch::Switch(_)).then_some(&below.cards[..]));
            found.extend(below.cards_by_switch());
        }
        found
    }
}

fn places_above<'a>(card: &'a PciCard, topology: &Topology) -> Vec<Branch<'a>> {
    let near = topology.whole_host_pus.iter().filter(|pu| card.cpus.contains(&pu.os_index));
    let packages = Vec::from_iter(near.filter_map(|pu| pu.package).collect::<BTreeSet<_>>());
    let mut places = Vec::new();
    if let [package] = packages[..] {
        places.push(Branch::Package(package));
    }
    places.extend([
        Branch::NumaNodes(card.host_nodes(topology)),
        Branch::HostBridge(&card.host_bridge),
    ]);
    places.extend(card.switches().map(Branch::Switch));
    places
}
