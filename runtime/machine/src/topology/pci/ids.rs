//! The numbers by which a PCI device says who made it and what it is.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::address::read_hex;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Other,
}

impl Vendor {
    /// The vendor that has this PCI vendor ID.
    pub fn from_id(id: u32) -> Self {
        match id {
            0x10de => Self::Nvidia,
            0x1002 => Self::Amd,
            0x8086 => Self::Intel,
            _ => Self::Other,
        }
    }
}

/// A vendor's ID with the ID of one of its devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PciId {
    pub vendor: u16,
    pub device: u16,
}

impl PciId {
    /// Reads the IDs of the device that has this folder in sysfs.
    pub(in crate::topology) fn read(folder: &Path) -> Option<Self> {
        let vendor = read_hex(folder, "vendor")? as u16;
        Some(Self { vendor, device: read_hex(folder, "device")? as u16 })
    }

    pub fn vendor(self) -> Vendor {
        Vendor::from_id(self.vendor.into())
    }
}

/// As `lspci -n` shows them.
impl fmt::Display for PciId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:04x}:{:04x}", self.vendor, self.device)
    }
}

impl Serialize for PciId {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
