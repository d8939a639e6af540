//! Asks the library for the properties of a device. Only its name and memory are required.

use std::ffi::c_int;

use super::calls::{Calls, Device};
use super::error::Result;
use crate::api::{Chip, DeviceInfo, DeviceKind, ListedDevice, PlatformInfo, Slot, nvidia};
use crate::os;
use crate::topology::pci::PciAddress;

const NVIDIA_VENDOR_ID: u32 = 0x10de;
const MAX_NAME_BYTES: usize = 200;

// These are values of `CUdevice_attribute`.
const MAX_THREADS_PER_BLOCK: c_int = 1;
const MAX_SHARED_MEMORY_PER_BLOCK: c_int = 8;
const TOTAL_CONSTANT_MEMORY: c_int = 9;
const CLOCK_KHZ: c_int = 13;
const TEXTURE_ALIGNMENT: c_int = 14;
const MULTIPROCESSOR_COUNT: c_int = 16;
const INTEGRATED: c_int = 18;
const COMPUTE_MODE: c_int = 20;
const PCI_BUS_ID: c_int = 33;
const PCI_DEVICE_ID: c_int = 34;
const MEMORY_CLOCK_KHZ: c_int = 36;
const MEMORY_BUS_BITS: c_int = 37;
const PCI_DOMAIN_ID: c_int = 50;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;
const USES_HOST_PAGE_TABLES: c_int = 100;

/// The compute mode in which no process may open the device.
const PROHIBITED: u32 = 2;

pub(super) fn platform(calls: &Calls) -> PlatformInfo {
    let mut version = 0;
    // SAFETY: the call only writes the version.
    _ = unsafe { calls.cuDriverGetVersion(&mut version) };
    PlatformInfo {
        name: "NVIDIA CUDA".into(),
        version: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
        extensions: Vec::new(),
    }
}

/// The release of the driver, such as `580.95.05`. Only the name of the library's file tells it.
pub(super) fn release() -> Option<String> {
    nvidia::release_of(os::loaded_library("libcuda.so")?.as_ref())
}

pub(super) fn device(
    calls: &Calls,
    id: Device,
    slot: Slot,
    platform: &PlatformInfo,
    release: &str,
) -> Result<ListedDevice> {
    let ask = |which| attribute(calls, id, which);
    let number = |attribute| ask(attribute).map_or(0, u64::from);
    let address =
        || Some(PciAddress::new(ask(PCI_DOMAIN_ID)?, ask(PCI_BUS_ID)?, ask(PCI_DEVICE_ID)?, 0));
    let memory_bytes = memory_bytes(calls, id)?;
    let [major, minor] = [COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR].map(number);
    let info = DeviceInfo {
        name: name(calls, id)?,
        product: None,
        kind: DeviceKind::Gpu,
        vendor: "NVIDIA Corporation".into(),
        vendor_id: NVIDIA_VENDOR_ID,
        version: platform.version.clone(),
        language_version: format!("compute capability {major}.{minor}"),
        driver_version: release.into(),
        available: ask(COMPUTE_MODE) != Some(PROHIBITED),
        compiler: true,
        compute_units: number(MULTIPROCESSOR_COUNT),
        memory_bytes,
        max_allocation_bytes: memory_bytes,
        local_memory_bytes: number(MAX_SHARED_MEMORY_PER_BLOCK),
        constant_memory_bytes: number(TOTAL_CONSTANT_MEMORY),
        alignment_bytes: number(TEXTURE_ALIGNMENT),
        max_work_group: number(MAX_THREADS_PER_BLOCK),
        images: false,
        shares_host_memory: number(INTEGRATED) != 0,
        pci_address: address(),
        uuid: uuid(calls, id),
        extensions: Vec::new(),
    };
    Ok(ListedDevice { slot, info, lacks_pci_domain: false })
}

fn attribute(calls: &Calls, id: Device, which: c_int) -> Option<u32> {
    let mut value = 0;
    // SAFETY: the library checks the attribute and the device, and only writes the value.
    unsafe { calls.cuDeviceGetAttribute(&mut value, which, id) }.ok()?;
    u32::try_from(value).ok()
}

/// Whether it reaches the host's memory through the CPU's own page tables, as on Grace.
pub(super) fn uses_host_page_tables(calls: &Calls, id: Device) -> bool {
    attribute(calls, id, USES_HOST_PAGE_TABLES) == Some(1)
}

pub(super) fn chip(calls: &Calls, id: Device) -> Chip {
    let ask = |which| attribute(calls, id, which);
    let hertz = |which| ask(which).filter(|&khz| khz > 0).map(|khz| 1e3 * f64::from(khz));
    // Memory moves data on both edges of its clock.
    let bytes_per_clock = ask(MEMORY_BUS_BITS).map(|bits| 2.0 * f64::from(bits) / 8.0);
    Chip {
        capability: Some((
            ask(COMPUTE_CAPABILITY_MAJOR).unwrap_or(0),
            ask(COMPUTE_CAPABILITY_MINOR).unwrap_or(0),
        )),
        highest_clock_hz: hertz(CLOCK_KHZ),
        memory_bytes_per_s: hertz(MEMORY_CLOCK_KHZ)
            .zip(bytes_per_clock)
            .map(|(hz, bytes)| hz * bytes),
    }
}

fn name(calls: &Calls, id: Device) -> Result<String> {
    let mut name = [0; MAX_NAME_BYTES];
    // SAFETY: the library writes no more bytes than it is told that there is room for.
    unsafe { calls.cuDeviceGetName(name.as_mut_ptr(), MAX_NAME_BYTES as c_int, id) }?;
    let text = name.split(|&byte| byte == 0).next().unwrap_or_default();
    Ok(String::from_utf8_lossy(text).trim().into())
}

fn memory_bytes(calls: &Calls, id: Device) -> Result<u64> {
    let mut bytes = 0;
    // SAFETY: the call only writes the size.
    unsafe { calls.cuDeviceTotalMem_v2(&mut bytes, id) }?;
    // This size is stored in TOML, whose integers are signed.
    Ok((bytes as u64).min(i64::MAX as u64))
}

/// The newer call tells the partitions of a card apart. Drivers that lack it have no partitions.
fn uuid(calls: &Calls, id: Device) -> Option<String> {
    let mut bytes = [0; 16];
    // SAFETY: each call writes 16 bytes.
    unsafe {
        calls.cuDeviceGetUuid_v2(&mut bytes, id).or_else(|_| calls.cuDeviceGetUuid(&mut bytes, id))
    }
    .ok()?;
    let uuid = u128::from_be_bytes(bytes);
    (uuid != 0).then(|| format!("{uuid:032x}"))
}
