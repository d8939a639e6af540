//! The PCI bus, as sysfs shows it: a device's `address`, the `gpu`s that are on the bus, and each
//! `link` on the way from a device to the host.

mod address;
mod gpu;
mod link;

pub use address::PciAddress;
pub use gpu::{Gpu, Vendor, gpus};
pub use link::{Hop, Pcie, narrowest, path};
