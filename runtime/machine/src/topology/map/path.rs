//! How two cards are connected.

use super::{FarEnd, Map, PciCard};

/// The way between two cards over PCIe, from the shortest to the longest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PciPath {
    OneSwitch,
    SeveralSwitches,
    HostBridge,
    NumaNode,
    /// It leads to another NUMA node, which is usually in another socket.
    System,
}

/// The best way between two cards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Path {
    NvLinks(usize),
    Xgmi,
    Pci(PciPath),
}

impl PciPath {
    pub fn between(first: &PciCard, second: &PciCard) -> Self {
        let shares_host_bridge = first.host_bridge == second.host_bridge;
        let pairs = first.bridges.iter().zip(&second.bridges);
        let shared = pairs.take_while(|(first, second)| first == second).count();
        if shares_host_bridge && shared > 0 {
            // Below the bridges that they share, each has one port of the same switch, or more.
            let deepest = first.bridges.len().max(second.bridges.len());
            if deepest <= shared + 1 { Self::OneSwitch } else { Self::SeveralSwitches }
        } else if first.numa_nodes != second.numa_nodes {
            Self::System
        } else if shares_host_bridge {
            Self::HostBridge
        } else {
            Self::NumaNode
        }
    }
}

impl Map {
    pub fn path(&self, first: &PciCard, second: &PciCard) -> Path {
        let switched = self.nvlinks_to_switches(first).min(self.nvlinks_to_switches(second));
        let mut direct = [0, 0];
        for (count, (from, to)) in direct.iter_mut().zip([(first, second), (second, first)]) {
            for end in self.far_ends(from) {
                match end {
                    FarEnd::Xgmi(address) if *address == to.address => return Path::Xgmi,
                    FarEnd::NvLinks(address, links) if *address == to.address => *count += links,
                    _ => {}
                }
            }
        }
        // A card that this process was not granted tells nothing, so either end will do.
        match switched + direct[0].max(direct[1]) {
            0 => Path::Pci(PciPath::between(first, second)),
            links => Path::NvLinks(links),
        }
    }

    pub fn nvlinks_to_switches(&self, card: &PciCard) -> usize {
        let count = |end: &FarEnd| if let FarEnd::NvSwitch(links) = end { *links } else { 0 };
        self.far_ends(card).map(count).sum()
    }

    fn far_ends(&self, card: &PciCard) -> impl Iterator<Item = &FarEnd> {
        self.gpu_links.iter().filter(|link| link.from == card.address).map(|link| &link.to)
    }
}
