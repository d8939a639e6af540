//! Says which links of the bus each copy shares with others, for StarPU's simulations.

use super::preference::RankedDevice;
use crate::api::PeerPath;
use crate::bus::Link;
use crate::inventory::{Machine, Node};
use crate::topology::map::{Map, PciCard};

/// Where the rate of PCIe is not known, it is taken to be at most this many times what was
/// measured.
const PAPER_RATE_FACTOR: f64 = 1.5;

/// One direction between the main memory and a device, or between two devices.
pub(super) struct Route<'a> {
    pub link: &'a Link,
    /// What it crosses beside a link of its own.
    pub shared: Vec<Shared>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shared {
    /// The one link of all the devices whose place on the bus is not known.
    Interconnect,
    /// From a card or a bridge towards the host.
    Up(String),
    Down(String),
}

/// A device, with the host bridge and the bridges above it and then its card, if those are known.
struct End<'a> {
    node: Node,
    hops: Option<Vec<String>>,
    pcie_mb_s: f64,
    links: [&'a Link; 2],
}

/// Each device is joined to the main memory by its links to its best NUMA node.
pub(super) fn routes<'a>(
    devices: &[RankedDevice<'a>],
    links: &'a [Link],
    machine: &Machine,
    map: &Map,
) -> Vec<Route<'a>> {
    let end = |ranked: &RankedDevice<'a>| {
        let address = machine.bus_address(ranked.device.view);
        let card = map.cards.iter().find(|card| Some(&card.address) == address);
        let (up, down) = (ranked.best().up, ranked.best().down);
        let measured_mb_s = up.bandwidth_mb_s.max(down.bandwidth_mb_s);
        End {
            node: ranked.device.node,
            hops: card.map(hops),
            pcie_mb_s: card
                .and_then(|card| card.link_mb_s)
                .unwrap_or(PAPER_RATE_FACTOR * measured_mb_s),
            links: [up, down],
        }
    };
    let ends: Vec<_> = devices.iter().map(end).collect();
    let mut routes = Vec::new();
    for End { hops, links: [to_device, to_host], .. } in &ends {
        routes.push(Route { link: to_device, shared: over_pci(Some(&[]), hops.as_deref(), false) });
        routes.push(Route { link: to_host, shared: over_pci(hops.as_deref(), Some(&[]), false) });
    }
    let end_at = |node| ends.iter().find(|end| end.node == node);
    for link in links.iter().filter(|link| link.is_measured_pair()) {
        let Some((from, to)) = end_at(link.from).zip(end_at(link.to)) else { continue };
        let is_direct = link.path == Some(PeerPath::Direct);
        // Only NVLink carries a copy faster than PCIe could.
        let shared = if is_direct && link.bandwidth_mb_s > from.pcie_mb_s.min(to.pcie_mb_s) {
            Vec::new()
        } else {
            over_pci(from.hops.as_deref(), to.hops.as_deref(), is_direct)
        };
        routes.push(Route { link, shared });
    }
    routes
}

fn hops(card: &PciCard) -> Vec<String> {
    let addresses = card.bridges.iter().chain([&card.address]).map(ToString::to_string);
    let host_bridge = card.host_bridge.trim_start_matches("pci").to_owned();
    [host_bridge].into_iter().chain(addresses).collect()
}

/// A direct copy turns round at the lowest bridge that is above both ends.
fn over_pci(from: Option<&[String]>, to: Option<&[String]>, is_direct: bool) -> Vec<Shared> {
    let Some((from, to)) = from.zip(to) else { return vec![Shared::Interconnect] };
    let common =
        from.iter().zip(to).take_while(|(first, second)| is_direct && first == second).count();
    let up = from[common..].iter().rev().cloned().map(Shared::Up);
    up.chain(to[common..].iter().cloned().map(Shared::Down)).collect()
}
