//! The names of PCI devices, from the list that the PCI ID Project keeps.

use pci_ids::FromId;

use crate::topology::pci::{PciId, Vendor};

/// A company's name is cut at the first of these.
const COMPANY_SUFFIXES: [&str; 7] =
    [",", " Inc", " Corp", " Co.", " Ltd", " Technolog", " Semiconductor"];

/// The maker and the model. `other_model` stands in for a device that is newer than the list.
pub(super) fn product(id: PciId, other_model: Option<String>) -> Option<String> {
    let listed = pci_ids::Device::from_vid_pid(id.vendor, id.device);
    let model = listed.map(|device| device.name().to_owned()).or(other_model)?;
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
    let name = pci_ids::Vendor::from_id(id.vendor)?.name();
    let end = COMPANY_SUFFIXES.iter().filter_map(|suffix| name.find(suffix)).min();
    Some(&name[..end.unwrap_or(name.len())])
}
