//! The platforms and devices that this process sees through the OpenCL loader.

use std::ffi::OsStr;
use std::sync::OnceLock;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CUSTOM};
use opencl3::error_codes::{
    CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::types::{cl_device_id, cl_platform_id};

use super::describe;
use super::error::{Result, during};
use crate::api::{DeviceGone, DeviceInfo, ListedDevice, ListedPlatform, Listing, Slot};

/// The one function that every driver exports, and through which a loader finds the others.
const DRIVER_ENTRY_POINT: &str = "clGetExtensionFunctionAddress";

/// A driver's handle for one of its devices.
#[derive(Clone, Copy)]
pub struct DeviceId(pub(super) cl_device_id);

// SAFETY: a root device's handle is valid in every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: the handle never changes, and OpenCL lets several threads use a device at once.
unsafe impl Sync for DeviceId {}

/// The device in `slot`, among those of the drivers that this process has loaded.
pub fn device(slot: Slot) -> std::result::Result<(DeviceId, &'static DeviceInfo), DeviceGone> {
    let loaded = LoadedDrivers::get();
    let listed = loaded.listing.devices().find(|device| device.slot == slot).ok_or(DeviceGone)?;
    Ok((loaded.ids[slot.0], &listed.info))
}

/// Lists the devices of the drivers that the loader gives this process.
pub(super) fn list(library: Option<&OsStr>) -> Listing {
    let mut listing = LoadedDrivers::get().listing.clone();
    // A loader silently drops a driver that does not load, so the dynamic linker is asked why.
    if let Some(library) = library
        && listing.platforms.is_empty()
    {
        listing.load_error = match crate::os::library_exports(library, DRIVER_ENTRY_POINT) {
            Ok(true) => None,
            Ok(false) => Some("it is not an OpenCL driver".into()),
            Err(error) => Some(error.to_string()),
        };
    }
    listing
}

#[derive(Default)]
struct LoadedDrivers {
    listing: Listing,
    /// The handle of each listed device, in the order of their slots.
    ids: Vec<DeviceId>,
}

impl LoadedDrivers {
    /// The first call loads the drivers into this process.
    fn get() -> &'static Self {
        static LOADED: OnceLock<LoadedDrivers> = OnceLock::new();
        LOADED.get_or_init(Self::load)
    }

    fn load() -> Self {
        let mut loaded = Self::default();
        match platform_ids() {
            Ok(platforms) => {
                for platform in platforms {
                    if let Err(error) = loaded.add_platform(platform) {
                        loaded.listing.error.get_or_insert(error.to_string());
                    }
                }
            }
            Err(error) => loaded.listing.error = Some(error.to_string()),
        }
        loaded
    }

    /// If a call fails, the platform stays listed with the devices described before that call.
    fn add_platform(&mut self, platform: cl_platform_id) -> Result<()> {
        let info = describe::platform(platform)?;
        let listed = self.listing.platforms.push_mut(ListedPlatform { info, devices: Vec::new() });
        for id in device_ids(platform)? {
            let slot = Slot(self.ids.len());
            listed.devices.push(ListedDevice { slot, info: describe::device(id)? });
            self.ids.push(DeviceId(id));
        }
        Ok(())
    }
}

fn platform_ids() -> Result<Vec<cl_platform_id>> {
    match cl3::platform::get_platform_ids() {
        Err(DLOPEN_RUNTIME_LOAD_FAILED | CL_PLATFORM_NOT_FOUND_KHR) => Ok(Vec::new()),
        ids => ids.map_err(during("clGetPlatformIDs")),
    }
}

fn device_ids(platform: cl_platform_id) -> Result<Vec<cl_device_id>> {
    let mut ids = match cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_ALL) {
        Err(CL_DEVICE_NOT_FOUND) => Vec::new(),
        ids => ids.map_err(during("clGetDeviceIDs"))?,
    };
    // The standard leaves custom devices out of "all", but some drivers include them.
    let mut custom =
        cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_CUSTOM).unwrap_or_default();
    custom.retain(|id| !ids.contains(id));
    ids.extend(custom);
    Ok(ids)
}
