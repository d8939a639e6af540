//! Reads from the files of AMD's kernel driver how it numbers the GPUs, and which of them are
//! joined by xGMI.

use std::path::Path;

use super::{FarEnd, GpuLink};
use crate::topology::Sysroot;
use crate::topology::pci::PciAddress;

const NODES_FOLDER: &str = "/sys/class/kfd/kfd/topology/nodes";
const XGMI_LINK_TYPE: u32 = 11;

/// The numbers of the nodes that are this card or its partitions, in no order.
pub(super) fn nodes_of(card: &PciAddress, root: &Sysroot) -> Vec<usize> {
    let own =
        root.list(NODES_FOLDER).into_iter().filter(|node| address(node).as_ref() == Some(card));
    own.filter_map(|node| node.file_name()?.to_str()?.parse().ok()).collect()
}

pub(super) fn xgmi_links(root: &Sysroot) -> Vec<GpuLink> {
    let nodes = root.join(NODES_FOLDER);
    let link = |node: &Path, link: &Path| {
        property(link, "type").filter(|&kind| kind == XGMI_LINK_TYPE)?;
        let other = nodes.join(property(link, "node_to")?.to_string());
        Some(GpuLink { from: address(node)?, to: FarEnd::Xgmi(address(&other)?) })
    };
    let mut links = Vec::new();
    for node in root.list(NODES_FOLDER) {
        let own = std::fs::read_dir(node.join("io_links")).into_iter().flatten().flatten();
        links.extend(own.filter_map(|entry| link(&node, &entry.path())));
    }
    links
}

/// A node that is a CPU has no location. A partition puts its number where the function belongs.
fn address(node: &Path) -> Option<PciAddress> {
    let location = property(node, "location_id").filter(|&location| location != 0)?;
    let domain = property(node, "domain").unwrap_or(0);
    Some(PciAddress::new(domain, location >> 8, (location >> 3) & 0x1f, 0))
}

fn property(folder: &Path, name: &str) -> Option<u32> {
    let text = std::fs::read_to_string(folder.join("properties")).ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.trim().parse().ok())
}
