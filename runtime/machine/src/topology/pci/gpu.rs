//! Finds the GPUs and accelerators on the PCI bus, whether or not a driver reaches them.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::address::{DEVICES_FOLDER, PciAddress, read_attribute};
use crate::topology::sysroot::Sysroot;

/// The high byte of the class of every display controller.
const DISPLAY_BASE_CLASS: u8 = 0x03;
const ACCELERATOR_CLASS: u16 = 0x1200;
/// ATI's ES1000 and Rage XL, which old servers have only to drive a console.
const AMD_CONSOLE_CHIPS: [u16; 2] = [0x515e, 0x4752];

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

/// A GPU or accelerator on the bus.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gpu {
    pub address: PciAddress,
    pub vendor: Vendor,
    /// The vendor's and the device's IDs, as `lspci -n` shows them.
    pub id: String,
    pub kernel_driver: Option<String>,
}

impl Gpu {
    /// Returns the GPU, with no kernel driver, if a PCI device with these IDs can compute.
    pub(in crate::topology) fn recognise(
        address: PciAddress,
        class: u16,
        vendor_id: u16,
        device_id: u16,
    ) -> Option<Self> {
        let vendor = Vendor::from_id(vendor_id.into());
        let computes = if is_display(class) {
            // Other vendors' display chips are servers' management chips, or virtual screens.
            let is_console_chip = vendor == Vendor::Amd && AMD_CONSOLE_CHIPS.contains(&device_id);
            vendor != Vendor::Other && !is_console_chip
        } else {
            // Intel's devices of this class are neural units, which no device API here reaches.
            class == ACCELERATOR_CLASS && vendor != Vendor::Intel
        };
        let id = format!("{vendor_id:04x}:{device_id:04x}");
        computes.then_some(Self { address, vendor, id, kernel_driver: None })
    }

    fn read(folder: &Path) -> Option<Self> {
        let read_hex =
            |name| u32::from_str_radix(read_attribute(folder, name)?.strip_prefix("0x")?, 16).ok();
        // The lowest byte in the file is the programming interface, which does not matter here.
        let class = (read_hex("class")? >> 8) as u16;
        // A server has hundreds of other devices, whose remaining files are not worth reading.
        if !is_display(class) && class != ACCELERATOR_CLASS {
            return None;
        }
        let address = PciAddress::of_folder(folder);
        let vendor_id = read_hex("vendor")? as u16;
        let device_id = read_hex("device")? as u16;
        let gpu = Self::recognise(address, class, vendor_id, device_id)?;
        let driver = std::fs::read_link(folder.join("driver")).ok();
        let kernel_driver =
            driver.and_then(|link| Some(link.file_name()?.to_string_lossy().into()));
        Some(Self { kernel_driver, ..gpu })
    }
}

fn is_display(class: u16) -> bool {
    let [base_class, _subclass] = class.to_be_bytes();
    base_class == DISPLAY_BASE_CLASS
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.vendor {
            Vendor::Nvidia => "NVIDIA GPU",
            Vendor::Amd => "AMD GPU",
            Vendor::Intel => "Intel GPU",
            Vendor::Other => "accelerator",
        };
        write!(formatter, "{kind} [{}] at {}", self.id, self.address)
    }
}

/// The GPUs and accelerators on the bus, in the order of their addresses.
pub fn gpus(root: &Sysroot) -> Vec<Gpu> {
    root.list(DEVICES_FOLDER).iter().filter_map(|folder| Gpu::read(folder)).collect()
}
