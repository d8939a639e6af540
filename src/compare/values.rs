//! Picks out of a host's stored figures the values that it is compared on.

use starpu_machine::bus::{Direction, Figures, HostCopy, Link, Memory};
use starpu_machine::inventory::Node;

use super::quantity::{Quantity, Values};

const DIRECTIONS: [Direction; 2] = [Direction::Up, Direction::Down];
const MEMORIES: [Memory; 2] = [Memory::Pageable, Memory::Pinned];

/// The bandwidth and the latency between a card and one NUMA node.
struct Transfer {
    mb_s: f64,
    latency_us: f64,
}

/// The values of a card in a record.
pub(super) fn of_card(figures: &Figures) -> Values {
    let mut values = of_transfers(|direction, memory| {
        figures
            .on_host_nodes(direction, memory)
            .map(|one| Transfer {
                mb_s: one.bandwidth_mb_s(),
                latency_us: one.curve.latency_us().median,
            })
            .collect()
    });
    let extras = figures.extras.as_ref();
    for (quantity, estimate) in [
        (Quantity::BothWays, extras.map(|extras| extras.both_ways_mb_s)),
        (Quantity::OnDevice, extras.map(|extras| extras.within_device_mb_s)),
        (Quantity::Mapping, extras.and_then(|extras| extras.map_mb_s)),
        (Quantity::AllAtOnce, figures.together_mb_s),
        (Quantity::Launch, figures.launch_us),
    ] {
        // These are not checked when a record is read, and a ratio to zero means nothing.
        let value = estimate
            .map(|estimate| estimate.median)
            .filter(|value| value.is_normal() && *value > 0.0);
        values.extend(value.map(|value| (quantity, value)));
    }
    values
}

/// The values of a device in StarPU's files.
pub(super) fn of_node(node: Node, links: &[Link]) -> Values {
    of_transfers(|direction, memory| {
        let is_it = |link: &&Link| {
            let (host, device) = if direction == Direction::Up {
                (link.from, link.to)
            } else {
                (link.to, link.from)
            };
            host.is_host() && device == node && link.memory == memory
        };
        let transfer =
            |link: &Link| Transfer { mb_s: link.bandwidth_mb_s, latency_us: link.latency_us };
        links.iter().filter(is_it).map(transfer).collect()
    })
}

/// `with_each_node` gives a card's transfers with every NUMA node, for one direction and memory.
fn of_transfers(with_each_node: impl Fn(Direction, Memory) -> Vec<Transfer>) -> Values {
    let mut values = Values::new();
    for direction in DIRECTIONS {
        for memory in MEMORIES {
            let mut transfers = with_each_node(direction, memory);
            transfers.sort_by(|first, second| first.mb_s.total_cmp(&second.mb_s));
            let Some(best) = transfers.pop() else { continue };
            values.insert(Quantity::Transfer(direction, memory), best.mb_s);
            values.insert(Quantity::Latency(direction, memory), best.latency_us);
            if let Some(worst) = transfers.first() {
                values.insert(Quantity::FarTransfer(direction, memory), worst.mb_s);
            }
        }
    }
    values
}

/// The values of a host in a record. A copy whose thread could not be bound is slower for that
/// reason alone, so it counts only where there is no other.
pub(super) fn of_host_copies(copies: &[HostCopy]) -> Values {
    let has_bound = copies.iter().any(|copy| copy.unbound.is_none());
    let counted = copies.iter().filter(|copy| copy.unbound.is_none() || !has_bound);
    slowest(counted.map(|copy| {
        let quantity =
            if copy.from == copy.to { Quantity::WithinNode } else { Quantity::BetweenNodes };
        (quantity, copy.curve.bandwidth_mb_s().median)
    }))
}

/// The values of a host in StarPU's files.
pub(super) fn of_host_links(links: &[Link]) -> Values {
    let within_host = links.iter().filter(|link| link.from.is_host() && link.to.is_host());
    slowest(within_host.map(|link| (Quantity::BetweenNodes, link.bandwidth_mb_s)))
}

fn slowest(rates: impl Iterator<Item = (Quantity, f64)>) -> Values {
    let mut values = Values::new();
    for (quantity, mb_s) in rates {
        let least = values.entry(quantity).or_insert(mb_s);
        *least = least.min(mb_s);
    }
    values
}
