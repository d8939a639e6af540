//! The address of a PCI device, and its folder in sysfs.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topology::sysroot::Sysroot;

pub(super) const DEVICES_FOLDER: &str = "/sys/bus/pci/devices";

/// A PCI address as sysfs writes it, such as `0000:3b:00.0`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PciAddress(String);

impl PciAddress {
    pub fn new(domain: u32, bus: u32, device: u32, function: u32) -> Self {
        Self(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
    }

    /// Takes an address back from a file that it was written to.
    pub(crate) fn from_stored(text: String) -> Self {
        Self(text)
    }

    /// sysfs names a device's folder by its address.
    pub(super) fn of_folder(folder: &Path) -> Self {
        Self(folder.file_name().unwrap_or_default().to_string_lossy().into())
    }

    pub fn folder(&self, root: &Sysroot) -> PathBuf {
        root.join(DEVICES_FOLDER).join(&self.0)
    }

    /// The OS index of the NUMA node that the device is attached to, where the firmware says.
    pub fn numa_node(&self, root: &Sysroot) -> Option<usize> {
        read_attribute(&self.folder(root), "numa_node")?.parse().ok()
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Reads one of the one-line files in a device's folder.
pub(super) fn read_attribute(folder: &Path, name: &str) -> Option<String> {
    std::fs::read_to_string(folder.join(name)).ok().map(|text| text.trim().into())
}
