//! The devices that this process sees through CUDA.

use std::sync::OnceLock;

use super::calls::{Calls, Device};
use super::error::{NO_DEVICE, Result};
use super::{describe, loader};
use crate::api::{DeviceGone, DeviceInfo, ListedPlatform, Listing, Slot};
use crate::os;

/// A driver that counts more devices than this is broken, and is not asked for them all.
const MAX_DEVICES: i32 = 1024;

/// A device of the library that this process has loaded.
#[derive(Clone, Copy)]
pub(super) struct LoadedDevice {
    pub calls: &'static Calls,
    pub id: Device,
    pub info: &'static DeviceInfo,
}

pub(super) fn device(slot: Slot) -> std::result::Result<LoadedDevice, DeviceGone> {
    let loaded = LoadedDriver::get();
    let listed = loaded.listing.devices().find(|device| device.slot == slot).ok_or(DeviceGone)?;
    let calls = loaded.calls.as_ref().ok_or(DeviceGone)?;
    Ok(LoadedDevice { calls, id: loaded.ids[slot.0], info: &listed.info })
}

/// Lists the devices in CUDA's own order, which is StarPU's too. It opens none of them.
pub(super) fn list() -> Listing {
    LoadedDriver::get().listing.clone()
}

#[derive(Default)]
struct LoadedDriver {
    calls: Option<Calls>,
    listing: Listing,
    /// The handle of each listed device, in the order of their slots.
    ids: Vec<Device>,
}

impl LoadedDriver {
    /// The first call loads the library into this process.
    fn get() -> &'static Self {
        static LOADED: OnceLock<LoadedDriver> = OnceLock::new();
        LOADED.get_or_init(Self::load)
    }

    fn load() -> Self {
        let mut loaded = Self::default();
        match os::load_for_good(&loader::library_to_load()).map(Calls::of) {
            Ok(calls) => {
                if let Err(error) = loaded.add_devices(&calls) {
                    loaded.listing.error_code = error.code;
                    loaded.listing.error =
                        (error.code != Some(NO_DEVICE)).then(|| error.to_string());
                }
                loaded.calls = Some(calls);
            }
            Err(error) => loaded.listing.load_error = Some(error.to_string()),
        }
        loaded
    }

    /// If a call fails, the devices described before it stay listed.
    fn add_devices(&mut self, calls: &Calls) -> Result<()> {
        let mut count = 0;
        // SAFETY: the flags must be 0, and the second call only writes the count.
        unsafe {
            calls.cuInit(0)?;
            calls.cuDeviceGetCount(&mut count)?;
        }
        let info = describe::platform(calls);
        let release = describe::release().unwrap_or(info.version.clone());
        let listed = self.listing.platforms.push_mut(ListedPlatform { info, devices: Vec::new() });
        for ordinal in 0..count.min(MAX_DEVICES) {
            let mut id = 0;
            // SAFETY: the library checks the ordinal, and only writes the handle.
            unsafe { calls.cuDeviceGet(&mut id, ordinal) }?;
            let slot = Slot(self.ids.len());
            listed.devices.push(describe::device(calls, id, slot, &listed.info, &release)?);
            self.ids.push(id);
        }
        Ok(())
    }
}
