//! Asks a driver for the properties of a platform or a device.
//!
//! Only a name and a device's type are required. Any other property that the driver refuses to give
//! is left empty or zero, so that a half-working device is still shown.

use cl3::platform::{CL_PLATFORM_EXTENSIONS, CL_PLATFORM_NAME, CL_PLATFORM_VERSION};
use opencl3::device::*;
use opencl3::types::{cl_device_id, cl_device_info, cl_device_type, cl_platform_id};

use super::error::Result;
use super::query::{Reply, query};
use crate::api::{DeviceInfo, DeviceKind, ListedDevice, PlatformInfo, Slot};
use crate::topology::pci::PciAddress;

/// A device's name or version is cut to this length, so that a broken driver cannot flood a report.
const MAX_TEXT_CHARS: usize = 200;
const AMD_EXTENSION: &str = "cl_amd_device_attribute_query";
const NVIDIA_EXTENSION: &str = "cl_nv_device_attribute_query";
/// The first byte of AMD's topology structure, when the structure holds a PCI address.
const AMD_TOPOLOGY_IS_PCI: u8 = 1;
const AMD_TOPOLOGY_BYTES: usize = 24;
/// NVIDIA's query for the PCI domain, which the Khronos headers lack.
const CL_DEVICE_PCI_DOMAIN_ID_NV: cl_device_info = 0x400A;

pub(super) fn platform(id: cl_platform_id) -> Result<PlatformInfo> {
    let text = |name| query!(clGetPlatformInfo(id, name)).map(Reply::text);
    Ok(PlatformInfo {
        name: text(CL_PLATFORM_NAME)?,
        version: text(CL_PLATFORM_VERSION).unwrap_or_default(),
        extensions: words(text(CL_PLATFORM_EXTENSIONS)),
    })
}

pub(super) fn device(id: cl_device_id, slot: Slot) -> Result<ListedDevice> {
    let ask = |name| query!(clGetDeviceInfo(id, name));
    let text = |name| ask(name).map(|reply| reply.text().chars().take(MAX_TEXT_CHARS).collect());
    let number = |name| ask(name).map_or(0, Reply::number);

    let kind = kind_of(ask(CL_DEVICE_TYPE)?.number());
    let extensions = Extensions { id, names: words(ask(CL_DEVICE_EXTENSIONS).map(Reply::text)) };
    let full_address = extensions.full_pci_address();
    let lacks_pci_domain = full_address.is_none();
    let has_board_name = extensions.has(AMD_EXTENSION);
    let product = has_board_name.then(|| text(CL_DEVICE_BOARD_NAME_AMD).ok()).flatten();
    let info = DeviceInfo {
        name: text(CL_DEVICE_NAME)?,
        product: product.filter(|product: &String| !product.is_empty()),
        kind,
        vendor: text(CL_DEVICE_VENDOR).unwrap_or_default(),
        vendor_id: number(CL_DEVICE_VENDOR_ID) as u32,
        version: text(CL_DEVICE_VERSION).unwrap_or_default(),
        language_version: text(CL_DEVICE_OPENCL_C_VERSION).unwrap_or_default(),
        driver_version: text(CL_DRIVER_VERSION).unwrap_or_default(),
        available: number(CL_DEVICE_AVAILABLE) != 0,
        compiler: ask(CL_DEVICE_COMPILER_AVAILABLE).map_or(true, |reply| reply.number() != 0),
        compute_units: number(CL_DEVICE_MAX_COMPUTE_UNITS),
        // This size is stored in TOML, whose integers are signed.
        memory_bytes: number(CL_DEVICE_GLOBAL_MEM_SIZE).min(i64::MAX as u64),
        max_allocation_bytes: number(CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        local_memory_bytes: number(CL_DEVICE_LOCAL_MEM_SIZE),
        constant_memory_bytes: number(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE),
        alignment_bytes: number(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / u64::from(u8::BITS),
        max_work_group: number(CL_DEVICE_MAX_WORK_GROUP_SIZE),
        images: number(CL_DEVICE_IMAGE_SUPPORT) != 0,
        shares_host_memory: matches!(kind, DeviceKind::Cpu | DeviceKind::Simulator)
            || number(CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
        pci_address: full_address.or_else(|| extensions.pci_address_without_domain()),
        uuid: extensions.uuid(),
        extensions: extensions.names,
    };
    Ok(ListedDevice { slot, info, lacks_pci_domain })
}

fn words(text: Result<String>) -> Vec<String> {
    text.unwrap_or_default().split_whitespace().map(Into::into).collect()
}

fn kind_of(types: cl_device_type) -> DeviceKind {
    let is = |bit| types & bit != 0;
    if is(CL_DEVICE_TYPE_CPU) && is(CL_DEVICE_TYPE_GPU) {
        DeviceKind::Simulator
    } else if is(CL_DEVICE_TYPE_CPU) {
        DeviceKind::Cpu
    } else if is(CL_DEVICE_TYPE_GPU) {
        DeviceKind::Gpu
    } else if is(CL_DEVICE_TYPE_ACCELERATOR) {
        DeviceKind::Accelerator
    } else {
        DeviceKind::Custom
    }
}

/// The properties that a device has only if it announces the right extension.
struct Extensions {
    id: cl_device_id,
    names: Vec<String>,
}

impl Extensions {
    fn has(&self, extension: &str) -> bool {
        self.names.iter().any(|name| name == extension)
    }

    fn ask<T: bytemuck::Pod>(&self, extension: &str, property: cl_device_info) -> Option<T> {
        if !self.has(extension) {
            return None;
        }
        query!(clGetDeviceInfo(self.id, property)).ok()?.array()
    }

    /// Some drivers announce the extension and answer with zeros, which identify nothing.
    fn uuid(&self) -> Option<String> {
        let uuid = u128::from_be_bytes(self.ask("cl_khr_device_uuid", CL_DEVICE_UUID_KHR)?);
        (uuid != 0).then(|| format!("{uuid:032x}"))
    }

    /// Older drivers lack the standard extension, and have only their vendor's.
    fn full_pci_address(&self) -> Option<PciAddress> {
        self.standard_pci_address().or_else(|| {
            self.nvidia_pci_address(self.ask(NVIDIA_EXTENSION, CL_DEVICE_PCI_DOMAIN_ID_NV)?)
        })
    }

    fn pci_address_without_domain(&self) -> Option<PciAddress> {
        self.nvidia_pci_address(0).or_else(|| self.amd_pci_address())
    }

    fn standard_pci_address(&self) -> Option<PciAddress> {
        let [domain, bus, device, function] =
            self.ask("cl_khr_pci_bus_info", CL_DEVICE_PCI_BUS_INFO_KHR)?;
        Some(PciAddress::new(domain, bus, device, function))
    }

    fn nvidia_pci_address(&self, domain: u32) -> Option<PciAddress> {
        let ask = |property| self.ask::<u32>(NVIDIA_EXTENSION, property);
        let bus = ask(CL_DEVICE_PCI_BUS_ID_NV)? & 0xff;
        // The slot has the function in its three lowest bits, and the device above them.
        let slot = ask(CL_DEVICE_PCI_SLOT_ID_NV)?;
        Some(PciAddress::new(domain, bus, slot >> 3, slot & 0b111))
    }

    fn amd_pci_address(&self) -> Option<PciAddress> {
        let topology: [u8; AMD_TOPOLOGY_BYTES] = self.ask(AMD_EXTENSION, CL_DEVICE_TOPOLOGY_AMD)?;
        let [AMD_TOPOLOGY_IS_PCI, .., bus, device, function] = topology else { return None };
        Some(PciAddress::new(0, bus.into(), device.into(), function.into()))
    }
}
