//! The platforms and devices that this process sees through the OpenCL loader.

use std::ffi::{OsStr, c_char};
use std::sync::OnceLock;

use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CUSTOM};
use opencl3::error_codes::{
    CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, CL_SUCCESS, DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::types::{cl_device_id, cl_platform_id};

use super::describe;
use super::error::{Result, during};
use crate::api::{DeviceGone, DeviceInfo, ListedPlatform, Listing, Slot};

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
    if let Err(error) = cl3::load_library() {
        listing.loader_error = Some(error.to_string());
    } else if let Some(library) = library
        && listing.platforms.is_empty()
    {
        // A loader silently drops a driver that it cannot use, so the driver is asked directly.
        match count_platforms_directly(library) {
            Ok(count) => listing.is_hidden_by_loader = count > 0,
            Err(error) => listing.load_error = Some(error),
        }
    }
    listing
}

/// Asks a driver for the number of its platforms, as a loader does. The error says why it cannot be
/// asked.
fn count_platforms_directly(library: &OsStr) -> std::result::Result<u32, String> {
    type FindFunction = unsafe extern "C" fn(*const c_char) -> Option<ListPlatforms>;
    type ListPlatforms = unsafe extern "C" fn(u32, *mut cl_platform_id, *mut u32) -> i32;
    const NOT_A_DRIVER: &str = "it is not an OpenCL driver";

    let library = crate::os::load_for_good(library).map_err(|error| error.to_string())?;
    let mut count = 0;
    // SAFETY: the `cl_khr_icd` extension gives both functions these signatures. With room for no
    // platform, the second writes only the count.
    let status = unsafe {
        let find = library.get::<FindFunction>(DRIVER_ENTRY_POINT).map_err(|_| NOT_A_DRIVER)?;
        let list = find(c"clIcdGetPlatformIDsKHR".as_ptr()).ok_or(NOT_A_DRIVER)?;
        list(0, std::ptr::null_mut(), &raw mut count)
    };
    Ok(if status == CL_SUCCESS { count } else { 0 })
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
            listed.devices.push(describe::device(id, Slot(self.ids.len()))?);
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
