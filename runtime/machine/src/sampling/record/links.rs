//! Turns a record into the links between memory nodes.

use super::device::DeviceRecord;
use super::host::{Record, numa_os_indexes};
use crate::bus::{Direction, HostCopy, Link, Memory};
use crate::inventory::{Machine, Node};

const MEMORIES: [Memory; 2] = [Memory::Pageable, Memory::Pinned];

impl Record {
    /// The links between the memory nodes that the host had when the record was last written.
    pub fn links(&self) -> Vec<Link> {
        self.links_between(&self.numa_nodes, &self.present())
    }

    /// The links between the memory nodes of `machine`, as far as they have been measured.
    pub(crate) fn links_on(&self, machine: &Machine) -> Vec<Link> {
        self.links_between(&numa_os_indexes(machine), &self.present_on(machine))
    }

    /// `os_indexes` has the OS index of `NUMA 0`, `NUMA 1` and so on.
    fn links_between(&self, os_indexes: &[usize], devices: &[(Node, &DeviceRecord)]) -> Vec<Link> {
        let mut links = Vec::new();
        for &(node, device) in devices {
            links.extend(links_with_host(node, device, os_indexes));
        }
        links.extend(self.links_within_host(os_indexes));
        links.extend(self.links_between_devices(devices));
        links
    }

    /// The links from each NUMA node to each other one.
    fn links_within_host(&self, os_indexes: &[usize]) -> Vec<Link> {
        let node = |os_index| Some(Node::Numa(os_indexes.iter().position(|&own| own == os_index)?));
        let link = |copy: &HostCopy| {
            let (from, to) = (node(copy.from)?, node(copy.to)?);
            let mut link = Link::from_curves(from, to, Memory::Pageable, &[&copy.curve]);
            link.unbound = copy.unbound.clone();
            Some(link)
        };
        let between_two = self.host_copies.iter().filter(|copy| copy.from != copy.to);
        let mut links: Vec<_> = between_two.filter_map(link).collect();
        links.sort_by_key(|link| (link.from, link.to));
        links
    }

    /// The links from each device to each other one. A pair that was measured has only that link.
    fn links_between_devices(&self, devices: &[(Node, &DeviceRecord)]) -> Vec<Link> {
        let identities: Vec<_> = devices.iter().map(|(_, device)| device.identity()).collect();
        let mut links = Vec::new();
        for (&source, from) in devices.iter().zip(&identities) {
            for (&target, to) in devices.iter().zip(&identities).filter(|(_, to)| *to != from) {
                match self.pair_between(from, to) {
                    Some(pair) => {
                        let mut link =
                            Link::from_curves(source.0, target.0, Memory::Pinned, &[&pair.curve]);
                        link.path = Some(pair.path);
                        link.beside_other_work = pair.beside_other_work;
                        links.push(link);
                    }
                    None => links.extend(
                        MEMORIES
                            .into_iter()
                            .filter_map(|memory| link_through_host(source, target, memory)),
                    ),
                }
            }
        }
        links
    }
}

/// The links in both directions between one device and each NUMA node.
fn links_with_host(node: Node, device: &DeviceRecord, os_indexes: &[usize]) -> Vec<Link> {
    let mut links = Vec::new();
    for (index, &os_index) in os_indexes.iter().enumerate() {
        let host = Node::Numa(index);
        for memory in MEMORIES {
            for (direction, from, to) in
                [(Direction::Up, host, node), (Direction::Down, node, host)]
            {
                if let Some(transfer) = device.figures.transfer(os_index, direction, memory) {
                    let mut link = Link::from_curves(from, to, memory, &[&transfer.curve]);
                    link.within_host = device.shares_host_memory;
                    link.beside_other_work = device.figures.beside_other_work;
                    link.unbound = transfer.unbound.clone();
                    link.in_gpu_memory = device.figures.is_with_gpu_memory(transfer);
                    links.push(link);
                }
            }
        }
    }
    links
}

/// The best copy down to the host, followed by the best copy up from it. Between two APIs, the
/// pageable link has at each end the kind of memory that StarPU would use there.
fn link_through_host(
    (from, source): (Node, &DeviceRecord),
    (to, target): (Node, &DeviceRecord),
    memory: Memory,
) -> Option<Link> {
    let memory_at = |end: &DeviceRecord| {
        if source.api == target.api { memory } else { memory.max(end.api.starpu_memory()) }
    };
    let down = source.figures.best(Direction::Down, memory_at(source))?;
    let up = target.figures.best(Direction::Up, memory_at(target))?;
    let mut link = Link::from_curves(from, to, memory, &[&down.curve, &up.curve]);
    link.within_host = source.shares_host_memory && target.shares_host_memory;
    link.beside_other_work = source.figures.beside_other_work || target.figures.beside_other_work;
    Some(link)
}
