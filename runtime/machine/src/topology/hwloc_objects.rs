//! Reads single facts off hwloc's objects.

use hwlocality::object::TopologyObject;
use hwlocality::object::attributes::PCIDeviceAttributes;

use super::pci::{PciAddress, PciId};

pub(super) fn info(object: &TopologyObject, name: &str) -> Option<String> {
    Some(object.info(name)?.to_string_lossy().into())
}

pub(super) fn os_index(object: &TopologyObject) -> usize {
    object.os_index().unwrap_or(object.logical_index())
}

pub(super) fn pci_address(pci: &PCIDeviceAttributes) -> PciAddress {
    PciAddress::new(
        pci.domain().into(),
        pci.bus_id().into(),
        pci.bus_device().into(),
        pci.function().into(),
    )
}

pub(super) fn pci_id(pci: &PCIDeviceAttributes) -> PciId {
    PciId { vendor: pci.vendor_id(), device: pci.device_id() }
}
