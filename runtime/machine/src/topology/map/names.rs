//! The names of PCI devices, from the list that the PCI ID Project keeps.

use crate::topology::pci::{PciId, Vendor};

const PCI_IDS: &str = include_str!(concat!(env!("OUT_DIR"), "/pci_ids.txt"));
/// A company's name is cut at the first of these.
const COMPANY_SUFFIXES: [&str; 7] =
    [",", " Inc", " Corp", " Co.", " Ltd", " Technolog", " Semiconductor"];

/// The maker and the model. `other_model` stands in for a device that is newer than the list.
pub(super) fn product(id: PciId, other_model: Option<String>) -> Option<String> {
    let model = listed(&format!("{:04x}:{:04x}", id.vendor, id.device))
        .map(str::to_owned)
        .or(other_model)?;
    Some(match maker(id) {
        Some(maker) if !model.starts_with(maker) => format!("{maker} {model}"),
        _ => model,
    })
}

pub(super) fn by_ids(id: PciId) -> String {
    format!("{} device [{id}]", maker(id).unwrap_or("Unknown"))
}

fn maker(id: PciId) -> Option<&'static str> {
    if id.vendor() == Vendor::Amd {
        return Some("AMD");
    }
    let name = listed(&format!("{:04x}", id.vendor))?;
    let end = COMPANY_SUFFIXES.iter().filter_map(|suffix| name.find(suffix)).min();
    Some(&name[..end.unwrap_or(name.len())])
}

fn listed(ids: &str) -> Option<&'static str> {
    let start = format!("\n{ids} ");
    let found = memchr::memmem::find(PCI_IDS.as_bytes(), start.as_bytes())?;
    PCI_IDS[found + start.len()..].lines().next()
}
