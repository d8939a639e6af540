//! The device APIs, and the types that describe their drivers and devices.

mod device;
mod driver;
mod exclusion;
mod listing;
mod memory;
mod name;
pub mod opencl;

pub use device::{DeviceInfo, DeviceKind, PlatformInfo};
pub(crate) use driver::from_registrations;
pub use driver::{Driver, DriverStatus, Unregistered};
pub use exclusion::Exclusion;
pub use listing::{DeviceGone, List, ListedDevice, Listing, Slot};
pub use memory::Memory;
pub use name::Api;
