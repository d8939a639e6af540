//! The platforms and devices that this process sees.

use std::ffi::OsStr;
use std::sync::OnceLock;

use cl3::error_codes::DLOPEN_RUNTIME_LOAD_FAILED;
use opencl_sys::*;

use super::query::{Reply, query};
use super::{ClError, Result, during};
use crate::api::{DeviceGone, DeviceInfo, DeviceKind, ListedDevice, Listing, PlatformInfo, Slot};
use crate::topology::pci::PciAddress;

#[derive(Clone, Copy)]
pub struct DeviceId(pub(super) cl_device_id);

// SAFETY: a root device's handle is valid in every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// What the loader shows this process.
#[derive(Default)]
struct Loaded {
    listing: Listing,
    /// The handle of each device in the listing.
    ids: Vec<DeviceId>,
}

/// The device in `slot`, among those of the drivers that this process has loaded.
pub fn device(slot: Slot) -> std::result::Result<(DeviceId, &'static DeviceInfo), DeviceGone> {
    let Loaded { listing, ids } = loaded();
    let listed = listing.devices.get(slot.0).ok_or(DeviceGone)?;
    Ok((ids[slot.0], &listed.info))
}

impl Loaded {
    fn add(&mut self, platform: cl_platform_id) -> Result<()> {
        let text = |name| query!(clGetPlatformInfo(platform, name)).map(Reply::text);
        self.listing.platforms.push(PlatformInfo {
            name: text(CL_PLATFORM_NAME)?,
            version: text(CL_PLATFORM_VERSION).unwrap_or_default(),
            extensions: words(text(CL_PLATFORM_EXTENSIONS)),
        });
        let mut ids = match cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_ALL) {
            Err(CL_DEVICE_NOT_FOUND) => Vec::new(),
            ids => ids.map_err(during("clGetDeviceIDs"))?,
        };
        // "All" leaves out custom devices, though not in every driver.
        let mut custom =
            cl3::device::get_device_ids(platform, CL_DEVICE_TYPE_CUSTOM).unwrap_or_default();
        custom.retain(|id| !ids.contains(id));
        ids.extend(custom);
        for id in ids {
            let platform = self.listing.platforms.len() - 1;
            self.listing.devices.push(ListedDevice { platform, info: describe(id)? });
            self.ids.push(DeviceId(id));
        }
        Ok(())
    }
}

/// Loads the drivers into this process, once.
fn loaded() -> &'static Loaded {
    static LOADED: OnceLock<Loaded> = OnceLock::new();
    LOADED.get_or_init(|| {
        let mut loaded = Loaded::default();
        let errors: Vec<ClError> = match cl3::platform::get_platform_ids() {
            Err(DLOPEN_RUNTIME_LOAD_FAILED | CL_PLATFORM_NOT_FOUND_KHR) => Vec::new(),
            Err(code) => vec![during("clGetPlatformIDs")(code)],
            Ok(platforms) => platforms.into_iter().filter_map(|id| loaded.add(id).err()).collect(),
        };
        loaded.listing.error = errors.first().map(ToString::to_string);
        loaded
    })
}

/// Lists the devices of the drivers that the loader gives this process.
pub(crate) fn list(library: Option<&OsStr>) -> Listing {
    let mut listing = loaded().listing.clone();
    // Loaders drop a driver without a word; the dynamic linker knows why.
    if let Some(library) = library.filter(|_| listing.platforms.is_empty()) {
        listing.load_error = match crate::os::load_driver(library) {
            Ok(is_driver) => (!is_driver).then(|| "it is not an OpenCL driver".into()),
            Err(error) => Some(error),
        };
    }
    listing
}

fn words(text: Result<String>) -> Vec<String> {
    text.unwrap_or_default().split_whitespace().map(Into::into).collect()
}

fn describe(id: cl_device_id) -> Result<DeviceInfo> {
    let ask = |name| query!(clGetDeviceInfo(id, name));
    let text = |name| ask(name).map(|reply| reply.text().chars().take(200).collect::<String>());
    let number = |name| ask(name).map_or(0, Reply::number);
    let types = ask(CL_DEVICE_TYPE)?.number();
    let kind = match [CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR]
        .map(|bit| types & bit != 0)
    {
        [true, true, _] => DeviceKind::Simulator,
        [true, ..] => DeviceKind::Cpu,
        [_, true, _] => DeviceKind::Gpu,
        [.., true] => DeviceKind::Accelerator,
        _ => DeviceKind::Custom,
    };
    let extensions = words(ask(CL_DEVICE_EXTENSIONS).map(Reply::text));
    let extension =
        |name: &str, query| extensions.iter().any(|own| own == name).then(|| ask(query).ok())?;
    let standard = || {
        let [domain, bus, device, function] =
            extension("cl_khr_pci_bus_info", CL_DEVICE_PCI_BUS_INFO_KHR)?.array()?;
        Some(PciAddress::new(domain, bus, device, function))
    };
    let nvidia = || {
        let [bus, slot, domain] = [0x4008, 0x4009, 0x400A].map(|query| {
            extension("cl_nv_device_attribute_query", query).and_then(Reply::array::<u32>)
        });
        Some(PciAddress::new(domain.unwrap_or(0), bus? & 0xff, slot? >> 3, slot? & 7))
    };
    let amd = || {
        let [1, .., bus, device, function]: [u8; 24] =
            extension("cl_amd_device_attribute_query", 0x4037)?.array()?
        else {
            return None;
        };
        Some(PciAddress::new(0, bus.into(), device.into(), function.into()))
    };
    let uuid = extension("cl_khr_device_uuid", CL_DEVICE_UUID_KHR).and_then(Reply::array);
    Ok(DeviceInfo {
        name: text(CL_DEVICE_NAME)?,
        kind,
        vendor: text(CL_DEVICE_VENDOR).unwrap_or_default(),
        vendor_id: number(CL_DEVICE_VENDOR_ID) as u32,
        version: text(CL_DEVICE_VERSION).unwrap_or_default(),
        language_version: text(CL_DEVICE_OPENCL_C_VERSION).unwrap_or_default(),
        driver_version: text(CL_DRIVER_VERSION).unwrap_or_default(),
        available: number(CL_DEVICE_AVAILABLE) != 0,
        compiler: ask(CL_DEVICE_COMPILER_AVAILABLE).map_or(1, Reply::number) != 0,
        compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS),
        // TOML's integers are signed.
        memory_bytes: number(CL_DEVICE_GLOBAL_MEM_SIZE).min(i64::MAX as u64),
        max_allocation_bytes: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        local_memory_bytes: number(CL_DEVICE_LOCAL_MEM_SIZE),
        constant_memory_bytes: number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
        alignment_bytes: number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8,
        max_work_group: number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
        images: number(CL_DEVICE_IMAGE_SUPPORT) != 0,
        shares_host_memory: matches!(kind, DeviceKind::Cpu | DeviceKind::Simulator)
            || number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
        pci_address: standard().or_else(nvidia).or_else(amd),
        uuid: uuid
            .map(u128::from_be_bytes)
            .filter(|&uuid| uuid != 0)
            .map(|uuid| format!("{uuid:032x}")),
        extensions,
    })
}
