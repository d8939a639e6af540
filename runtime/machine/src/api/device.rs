//! What a driver says about a platform or a device, in terms that every API can fill in.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::topology::pci::PciAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    Gpu,
    Accelerator,
    Cpu,
    /// A device that claims to be of every type at once, as Oclgrind does.
    Simulator,
    /// A device that runs only the kernels built into it.
    Custom,
}

impl DeviceKind {
    /// Whether a device of this kind is hardware of its own, which can be absent or broken.
    pub fn is_card(self) -> bool {
        matches!(self, Self::Gpu | Self::Accelerator)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeviceInfo {
    pub name: String,
    /// The card's trade name, where the driver's `name` gives only the kind of chip.
    pub product: Option<String>,
    #[serde(rename = "type")]
    pub kind: DeviceKind,
    pub vendor: String,
    pub vendor_id: u32,
    pub version: String,
    pub language_version: String,
    pub driver_version: String,
    pub available: bool,
    /// Whether it can compile kernels, which a device of the embedded profile need not.
    pub compiler: bool,
    pub compute_units: u64,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    pub local_memory_bytes: u64,
    pub constant_memory_bytes: u64,
    pub alignment_bytes: u64,
    pub max_work_group: u64,
    pub images: bool,
    /// Whether its memory is the host's, as for a CPU or an integrated GPU.
    pub shares_host_memory: bool,
    pub pci_address: Option<PciAddress>,
    pub uuid: Option<String>,
    pub extensions: Vec<String>,
}

impl DeviceInfo {
    /// Its name, after that of the product if the driver gives both.
    pub fn full_name(&self) -> String {
        match &self.product {
            Some(product) if *product != self.name => format!("{product}, {}", self.name),
            _ => self.name.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PlatformInfo {
    pub name: String,
    pub version: String,
    pub extensions: Vec<String>,
}

#[cfg(test)]
impl DeviceInfo {
    /// A small, sound GPU for tests to vary.
    pub(crate) fn example() -> Self {
        Self {
            name: "Example".into(),
            product: None,
            kind: DeviceKind::Gpu,
            vendor: String::new(),
            vendor_id: 0,
            version: String::new(),
            language_version: String::new(),
            driver_version: String::new(),
            available: true,
            compiler: true,
            compute_units: 1,
            memory_bytes: 8 << 20,
            max_allocation_bytes: 4 << 20,
            local_memory_bytes: 0,
            constant_memory_bytes: 0,
            alignment_bytes: 1,
            max_work_group: 1,
            images: false,
            shares_host_memory: false,
            pci_address: None,
            uuid: None,
            extensions: Vec::new(),
        }
    }
}
