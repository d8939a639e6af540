//! The PCI bus, as sysfs shows it: a device's `address` and `ids`, the `gpu`s that are on the bus,
//! and each `link` on the way from a device to the host. `quirks` has the tables of particular
//! chips.

mod address;
mod gpu;
mod ids;
mod link;
pub(super) mod quirks;

pub use address::PciAddress;
pub(super) use address::{DEVICES_FOLDER, read_attribute, read_hex};
pub(super) use gpu::is_nvswitch;
pub use gpu::{Form, Gpu, MIN_BUSY_PERCENT, gpus, has_nvswitch, is_visible};
pub use ids::{PciId, Vendor};
pub(super) use link::bridges_above;
pub use link::{Hop, Pcie, narrowest, path};
