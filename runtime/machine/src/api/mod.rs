//! The device APIs, behind a seam that hides which of them is in use.
//!
//! A back end is a folder, [`opencl`] or [`cuda`], that implements three traits: [`Discovery`]
//! finds drivers and devices and explains why one is missing, [`Transfers`] moves bytes, and
//! [`Kernels`] runs kernels. A back end does only what cannot be done portably. Numbering the
//! cards, timing the copies and checking the data are done once, in `inventory` and `bus`, which
//! reach a back end only through the table in `backends`.
//!
//! `known_messages`, `device_name` and `nvidia` hold what is known about drivers of any API. The
//! other files here hold the types that cross the seam. `docs/device-apis.md` says how to add a
//! back end.

mod backends;
mod cause;
pub mod cuda;
mod device;
mod device_name;
mod discovery;
mod driver_health;
mod exclusion;
mod kernels;
mod known_messages;
mod listing;
mod memory;
mod nvidia;
pub mod opencl;
mod pinned;
mod region;
mod transfers;
mod worker_kind;

pub(crate) use backends::{BACKENDS, Backend};
pub use backends::{DeviceAddress, List};
pub use cause::{Cause, Reach, Shown};
pub use device::{DeviceInfo, DeviceKind, PlatformInfo};
pub use device_name::{is_partition_name, model_name, stable_name};
pub use discovery::{CoreSharing, Discovery, ListAgain, Survey, WorkerLimits};
pub use driver_health::{Driver, DriverProblem, DriverStatus, Unregistered};
pub use exclusion::Exclusion;
pub use kernels::{Chip, KernelQueue, Kernels, Launch, Module};
pub use known_messages::{KnownMessage, known_message};
pub use listing::{DeviceGone, ListedDevice, ListedPlatform, Listing, Slot};
pub use memory::Memory;
pub use nvidia::variables_for_many_queues;
pub use pinned::{HugePages, PinnedMemory};
pub use region::Region;
pub use transfers::{DeviceBuffer, DeviceError, PeerPath, Transfers};
pub use worker_kind::WorkerKind;

pub use crate::api_name::Api;
