//! The platforms and devices that a driver says it has.

use serde::{Deserialize, Serialize};

use super::{DeviceInfo, PlatformInfo};

/// A device's place in its driver's [`Listing`]. Jobs name a device by it, because a helper that is
/// started again for the same driver lists the same devices in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot(pub(crate) usize);

impl Slot {
    pub const FIRST: Self = Self(0);
}

/// A driver that was loaded again has no device in a slot where it had one before.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the driver no longer lists this device")]
pub struct DeviceGone;

/// The platforms and devices of the drivers that one process has loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub platforms: Vec<ListedPlatform>,
    /// The first call that failed. What could still be listed is in `platforms`.
    pub error: Option<String>,
    /// The API's number for that failure, where the back end has a use for it.
    pub error_code: Option<i32>,
    /// Why a driver that shows no platform did not load, in the dynamic linker's words.
    pub load_error: Option<String>,
    /// Why the API's loader did not load.
    pub loader_error: Option<String>,
    /// Whether the driver has platforms of its own that the loader did not pass on.
    pub is_hidden_by_loader: bool,
}

/// A group of devices that a driver presents together. An API without platforms lists one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedPlatform {
    pub info: PlatformInfo,
    pub devices: Vec<ListedDevice>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedDevice {
    pub slot: Slot,
    pub info: DeviceInfo,
    /// Whether the driver cannot tell the domain of the PCI address, which is then given as 0.
    pub lacks_pci_domain: bool,
}

impl Listing {
    /// The devices of every platform.
    pub fn devices(&self) -> impl Iterator<Item = &ListedDevice> {
        self.platforms.iter().flat_map(|platform| &platform.devices)
    }
}
