//! The address of a PCI device, and its folder in sysfs.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topology::sysroot::Sysroot;

pub(in crate::topology) const DEVICES_FOLDER: &str = "/sys/bus/pci/devices";

/// A PCI address as sysfs writes it, such as `0000:3b:00.0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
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
    pub(crate) fn of_folder(folder: &Path) -> Self {
        Self(folder.file_name().unwrap_or_default().to_string_lossy().into())
    }

    /// The bus, the device and the function, as in `3b:00.0`.
    pub fn in_domain(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, rest)| rest)
    }

    /// The address of another function of the same device.
    pub fn with_function(&self, function: u32) -> Self {
        let device = self.0.rsplit_once('.').map_or(self.0.as_str(), |(device, _)| device);
        Self(format!("{device}.{function:x}"))
    }

    /// The same bus, device and function in the domain of `other`.
    pub(crate) fn in_domain_of(&self, other: &Self) -> Self {
        let (domain, _) = other.0.split_once(':').unwrap_or_default();
        Self(format!("{domain}:{}", self.in_domain()))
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
pub(in crate::topology) fn read_attribute(folder: &Path, name: &str) -> Option<String> {
    std::fs::read_to_string(folder.join(name)).ok().map(|text| text.trim().into())
}

/// Reads a file that holds a number such as `0x10de`.
pub(in crate::topology) fn read_hex(folder: &Path, name: &str) -> Option<u32> {
    u32::from_str_radix(read_attribute(folder, name)?.strip_prefix("0x")?, 16).ok()
}
