//! Reads which of AMD's GPUs are joined by xGMI, from the files of their kernel driver.

use std::path::Path;

use super::{FarEnd, GpuLink};
use crate::topology::Sysroot;
use crate::topology::pci::PciAddress;

const NODES_FOLDER: &str = "/sys/class/kfd/kfd/topology/nodes";
const XGMI_LINK_TYPE: u32 = 11;

pub(super) fn links(root: &Sysroot) -> Vec<GpuLink> {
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
