//! GPUs and accelerators on the PCI bus, and the links that lead to them, from sysfs.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Sysroot;

const DEVICES: &str = "/sys/bus/pci/devices";

/// As sysfs writes it: `0000:3b:00.0`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PciAddress(String);

impl PciAddress {
    pub fn new(domain: u32, bus: u32, device: u32, function: u32) -> Self {
        Self(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
    }

    fn of_folder(folder: &Path) -> Self {
        Self(folder.file_name().unwrap_or_default().to_string_lossy().into())
    }

    pub fn folder(&self, root: &Sysroot) -> PathBuf {
        root.join(DEVICES).join(&self.0)
    }

    /// The OS index of the NUMA node it is attached to, where the firmware says.
    pub fn numa_node(&self, root: &Sysroot) -> Option<usize> {
        attribute(&self.folder(root), "numa_node")?.parse().ok()
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
    Amd,
    Intel,
    Other,
}

impl Vendor {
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
    /// Vendor and device, as `lspci -n` shows them.
    pub id: String,
    pub kernel_driver: Option<String>,
}

impl Gpu {
    /// Only three vendors' display chips compute. The others are servers' management chips
    /// (ASPEED, Matrox, ATI's ES1000 and Rage XL) and virtual screens.
    pub(super) fn recognise(
        address: PciAddress,
        class: u16,
        vendor_id: u16,
        device_id: u16,
    ) -> Option<Self> {
        let vendor = Vendor::from_id(vendor_id.into());
        let management = vendor == Vendor::Other
            || (vendor == Vendor::Amd && matches!(device_id, 0x515e | 0x4752));
        let id = format!("{vendor_id:04x}:{device_id:04x}");
        // Intel's accelerators of this class are neural units, which have no OpenCL driver.
        let accelerator = class == 0x1200 && vendor != Vendor::Intel;
        ((class >> 8 == 0x03 && !management) || accelerator).then_some(Self {
            address,
            vendor,
            id,
            kernel_driver: None,
        })
    }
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

fn attribute(folder: &Path, name: &str) -> Option<String> {
    std::fs::read_to_string(folder.join(name)).ok().map(|text| text.trim().into())
}

pub fn gpus(root: &Sysroot) -> Vec<Gpu> {
    let read = |folder: PathBuf| {
        let hex =
            |name| u32::from_str_radix(attribute(&folder, name)?.strip_prefix("0x")?, 16).ok();
        let class = hex("class")
            .map(|class| (class >> 8) as u16)
            .filter(|c| matches!(c >> 8, 0x03 | 0x12))?;
        let address = PciAddress::of_folder(&folder);
        let gpu = Gpu::recognise(address, class, hex("vendor")? as u16, hex("device")? as u16)?;
        let driver = std::fs::read_link(folder.join("driver")).ok();
        let kernel_driver =
            driver.and_then(|link| Some(link.file_name()?.to_string_lossy().into()));
        Some(Gpu { kernel_driver, ..gpu })
    };
    root.list(DEVICES).into_iter().filter_map(read).collect()
}

/// The speed and width of a PCI Express link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pcie {
    pub generation: u8,
    pub lanes: u8,
}

impl Pcie {
    /// Each generation's transfers per nanosecond, and the share of them that is data.
    const GENERATIONS: [(f64, f64); 7] = {
        let (dense, flits) = (128.0 / 130.0, 242.0 / 256.0);
        [
            (2.5, 0.8),
            (5.0, 0.8),
            (8.0, dense),
            (16.0, dense),
            (32.0, dense),
            (64.0, flits),
            (128.0, flits),
        ]
    };

    fn read(folder: &Path, which: &str) -> Option<Self> {
        let speed = attribute(folder, &format!("{which}_link_speed"))?;
        let speed: f64 = speed.split(' ').next()?.parse().ok()?;
        let generation = Self::GENERATIONS.iter().position(|known| known.0 == speed)? as u8 + 1;
        let lanes = attribute(folder, &format!("{which}_link_width"))?.parse().ok()?;
        (1..=32).contains(&lanes).then_some(Self { generation, lanes })
    }

    /// What one direction carries on paper, before packet headers.
    pub fn capacity_mb_s(self) -> f64 {
        let known = Self::GENERATIONS.get(usize::from(self.generation).wrapping_sub(1));
        known.map_or(f64::NAN, |(speed, data)| speed * data * 125.0 * f64::from(self.lanes))
    }

    fn within(self, other: Self) -> Self {
        Self {
            generation: self.generation.min(other.generation),
            lanes: self.lanes.min(other.lanes),
        }
    }
}

impl fmt::Display for Pcie {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PCIe {} x{}", self.generation, self.lanes)
    }
}

/// One link on the way from a device to the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    /// Its end on the device's side.
    pub address: PciAddress,
    pub current: Pcie,
    /// The best that this end can do.
    pub maximum: Pcie,
    /// The best that both ends can do. A virtual machine often hides the far end.
    pub shared_maximum: Option<Pcie>,
}

/// The links from a device up to the host. A switch shows as two bridges, of which only the
/// upper has a link of its own above it.
pub fn path(folder: &Path) -> Vec<Hop> {
    let Ok(folder) = folder.canonicalize() else { return Vec::new() };
    let hop = |lower: &Path| {
        let maximum = Pcie::read(lower, "max")?;
        Some(Hop {
            address: PciAddress::of_folder(lower),
            current: Pcie::read(lower, "current")?,
            maximum,
            shared_maximum: Pcie::read(lower.parent()?, "max").map(|port| port.within(maximum)),
        })
    };
    folder.ancestors().step_by(2).map_while(hop).collect()
}

/// The hop that limits a path.
pub fn narrowest(path: &[Hop]) -> Option<&Hop> {
    path.iter().min_by(|a, b| a.current.capacity_mb_s().total_cmp(&b.current.capacity_mb_s()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn capacities_match_the_standard() {
        let capacity = |generation, lanes| Pcie { generation, lanes }.capacity_mb_s().round();
        assert_eq!([capacity(1, 1), capacity(3, 16), capacity(5, 16)], [250.0, 15_754.0, 63_015.0]);
    }
}
