//! What a driver says it has, and the job that asks it in a helper.

use std::convert::Infallible;
use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use super::{Api, DeviceInfo, PlatformInfo};
use crate::helper::{Job, State};

/// A device's place in its driver's [`Listing`]. Jobs name a device by it, because a helper that is
/// started again for the same driver lists the same devices in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot(pub(crate) usize);

/// A driver that was loaded again has no device in a slot where it had one before.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("the driver no longer lists this device")]
pub struct DeviceGone;

/// The platforms and devices of the drivers that one process has loaded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub platforms: Vec<PlatformInfo>,
    /// In the order of their slots.
    pub devices: Vec<ListedDevice>,
    /// The first call that failed.
    pub error: Option<String>,
    /// Why a driver with no platform did not load.
    pub load_error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListedDevice {
    /// The index of its platform in [`Listing::platforms`].
    pub platform: usize,
    pub info: DeviceInfo,
}

/// The job that lists the devices of the drivers that a helper was started for.
#[derive(Serialize, Deserialize)]
pub struct List {
    pub api: Api,
    /// The driver's library, if there is only one, so that its failure to load can be explained.
    pub library: Option<OsString>,
}

impl Job for List {
    type Error = Infallible;
    type Event = ();
    type Output = Listing;

    fn run(self, _: &mut State, _: &mut dyn FnMut(())) -> Result<Listing, Infallible> {
        Ok(super::opencl::list(self.library.as_deref()))
    }
}
