//! What is known about particular chips, as tables. To teach `starpu` a new chip, add a row here.

use super::ids::{PciId, Vendor};

/// ATI's ES1000 and Rage XL, which old servers have only to drive a console.
const AMD_CONSOLE_CHIPS: &[u16] = &[0x515e, 0x4752];

/// The graphics parts of AMD's laptop and desktop processors, from Carrizo to Strix.
const AMD_INTEGRATED_GPUS: &[u16] = &[
    0x1114, 0x13c0, 0x1506, 0x150e, 0x1586, 0x15bf, 0x15c8, 0x15d8, 0x15dd, 0x15e7, 0x1636, 0x1638,
    0x163f, 0x164c, 0x164d, 0x164e, 0x1681, 0x1900, 0x1901, 0x9874, 0x98e4,
];

/// NVIDIA's GH200, GB200, GB10 and GB300. Their data moves over NVLink-C2C, and the PCIe link that
/// they show only carries their configuration.
const NVIDIA_GRACE_GPUS: &[u16] = &[0x2342, 0x2343, 0x2345, 0x2348, 0x2941, 0x2e12, 0x31c2];

/// The lower bridges of the switches within Intel's DG1, Alchemist and Battlemage cards.
const INTEL_INNER_BRIDGES: &[u16] = &[0x490f, 0x4fa4, 0xe2f0, 0xe2f1];

/// Kernel drivers that hold a device for a virtual machine. Part of a name is enough, so `vfio`
/// covers `vfio-pci` and `nvgrace_gpu_vfio_pci`.
const RESERVING_DRIVERS: &[&str] = &["vfio", "pci-stub", "pciback", "gim"];

pub(super) fn is_console_chip(id: PciId) -> bool {
    id.vendor() == Vendor::Amd && AMD_CONSOLE_CHIPS.contains(&id.device)
}

pub(super) fn is_integrated_gpu(id: PciId) -> bool {
    id.vendor() == Vendor::Amd && AMD_INTEGRATED_GPUS.contains(&id.device)
}

/// The name of what carries this GPU's data, if its PCIe link does not.
pub(super) fn other_interconnect(id: PciId) -> Option<&'static str> {
    (id.vendor() == Vendor::Nvidia && NVIDIA_GRACE_GPUS.contains(&id.device))
        .then_some("NVLink-C2C")
}

/// Whether a bridge is part of a card, so that the link below it says nothing about the slot.
pub(in crate::topology) fn is_inner_bridge(id: PciId) -> bool {
    match id.vendor() {
        // AMD's processors and chipsets have another vendor ID, so any bridge with this one is.
        Vendor::Amd => true,
        Vendor::Intel => INTEL_INNER_BRIDGES.contains(&id.device),
        Vendor::Nvidia | Vendor::Other => false,
    }
}

pub(in crate::topology) fn is_nvswitch(class: u16, id: PciId) -> bool {
    const OTHER_BRIDGE_CLASS: u16 = 0x0680;
    class == OTHER_BRIDGE_CLASS && id.vendor() == Vendor::Nvidia
}

/// What one of this GPU's NVLinks carries one way: those of Pascal and Blackwell differ.
pub(in crate::topology) fn nvlink_mb_s(id: PciId) -> f64 {
    match id.device {
        0x15f0..=0x15ff => 20e3,
        0x2900.. => 50e3,
        _ => 25e3,
    }
}

pub(super) fn reserves_for_a_guest(kernel_driver: &str) -> bool {
    RESERVING_DRIVERS.iter().any(|part| kernel_driver.contains(part))
}
