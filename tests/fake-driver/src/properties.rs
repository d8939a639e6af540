//! What a device says about itself.

use opencl_sys::*;

use crate::{Fault, Gpu, Spec};

pub fn reply(name: u32, gpu: &Gpu, spec: &Spec) -> Vec<u8> {
    let absurd = gpu.fault == Some(Fault::Absurd);
    let text = |text: &str| format!("{text}\0").into_bytes();
    let word = |word: u32| word.to_ne_bytes().to_vec();
    let long = |long: u64| long.to_ne_bytes().to_vec();
    let bus = gpu.pci_bus.unwrap_or(0);
    match name {
        CL_DEVICE_NAME if absurd => b"\x1b[2J\xff\xfe no terminator".to_vec(),
        CL_DEVICE_PCI_BUS_INFO_KHR | CL_DEVICE_MEM_BASE_ADDR_ALIGN if absurd => vec![7; 3],
        CL_DEVICE_GLOBAL_MEM_SIZE | CL_DEVICE_MAX_MEM_ALLOC_SIZE if absurd => long(u64::MAX),
        CL_DEVICE_NAME => text(&gpu.name),
        CL_DEVICE_BOARD_NAME_AMD => text(gpu.board_name.as_deref().unwrap_or_default()),
        CL_DEVICE_VENDOR => text("Fake"),
        CL_DEVICE_VERSION | CL_DEVICE_OPENCL_C_VERSION => text("OpenCL 1.2"),
        CL_DRIVER_VERSION => text(&spec.driver_version),
        CL_DEVICE_EXTENSIONS => text(&extensions(gpu).join(" ")),
        CL_DEVICE_UUID_KHR => gpu.uuid.unwrap_or(0).to_be_bytes().into(),
        CL_DEVICE_PCI_BUS_INFO_KHR => [gpu.pci_domain, bus, 0, gpu.pci_function].map(word).concat(),
        CL_DEVICE_TOPOLOGY_AMD => {
            [&[1][..], &[0; 20], &[bus as u8, 0, gpu.pci_function as u8]].concat()
        }
        CL_DEVICE_TYPE => long(CL_DEVICE_TYPE_GPU),
        CL_DEVICE_VENDOR_ID => word(gpu.vendor_id),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE => word(1),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => word(4096),
        CL_DEVICE_GLOBAL_MEM_SIZE => long(gpu.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => long(gpu.memory_bytes / 4),
        _ => long(0),
    }
}

fn extensions(gpu: &Gpu) -> Vec<&'static str> {
    let address = match (&gpu.board_name, gpu.pci_bus) {
        (Some(_), _) => Some("cl_amd_device_attribute_query"),
        (None, bus) => bus.map(|_| "cl_khr_pci_bus_info"),
    };
    address.into_iter().chain(gpu.uuid.map(|_| "cl_khr_device_uuid")).collect()
}
