//! Turns a record into the links between memory nodes.

use super::device::DeviceRecord;
use super::host::{Record, numa_os_indexes};
use crate::bus::{Direction, Link, Memory};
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
        links.extend(links_through_host(devices));
        links
    }

    /// The links from each NUMA node to each other one.
    fn links_within_host(&self, os_indexes: &[usize]) -> Vec<Link> {
        let mut links = Vec::new();
        for (from, &from_os_index) in os_indexes.iter().enumerate() {
            for (to, &to_os_index) in os_indexes.iter().enumerate() {
                if from != to
                    && let Some(copy) = self.host_copy(from_os_index, to_os_index)
                {
                    let curves = [&copy.curve];
                    let mut link = Link::from_curves(
                        Node::Numa(from),
                        Node::Numa(to),
                        Memory::Pageable,
                        &curves,
                    );
                    link.unbound = copy.unbound.clone();
                    links.push(link);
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
                    link.unbound = transfer.unbound.clone();
                    link.in_gpu_memory = device.figures.is_with_gpu_memory(transfer);
                    links.push(link);
                }
            }
        }
    }
    links
}

/// The links from each device to each other one, as the best copy down to the host followed by the
/// best copy up from it.
fn links_through_host(devices: &[(Node, &DeviceRecord)]) -> Vec<Link> {
    let mut links = Vec::new();
    for &(from, source) in devices {
        for &(to, target) in devices.iter().filter(|(to, _)| *to != from) {
            for memory in MEMORIES {
                if let Some(down) = source.figures.best(Direction::Down, memory)
                    && let Some(up) = target.figures.best(Direction::Up, memory)
                {
                    let mut link = Link::from_curves(from, to, memory, &[&down.curve, &up.curve]);
                    link.within_host = source.shares_host_memory && target.shares_host_memory;
                    links.push(link);
                }
            }
        }
    }
    links
}
