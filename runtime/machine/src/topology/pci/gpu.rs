//! Finds the GPUs and accelerators on the PCI bus, whether or not a driver reaches them.

use std::fmt;
use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::address::{DEVICES_FOLDER, PciAddress, read_attribute, read_hex};
use super::ids::{PciId, Vendor};
use super::quirks;
use crate::topology::sysroot::Sysroot;

/// The high byte of the class of every display controller.
const DISPLAY_BASE_CLASS: u8 = 0x03;
/// The class of a card that can drive a screen. Cards that only compute have others.
const VGA_CLASS: u16 = 0x0300;
const ACCELERATOR_CLASS: u16 = 0x1200;
/// The vendor ID of AMD's processors, whose other parts share a device with their GPU.
const AMD_PROCESSOR_VENDOR: u16 = 0x1022;

/// A GPU that works for less than this share of the time is only driving a screen.
pub const MIN_BUSY_PERCENT: u32 = 20;

/// A GPU or accelerator on the bus.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gpu {
    pub address: PciAddress,
    pub vendor: Vendor,
    /// The vendor's and the device's IDs, as `lspci -n` shows them.
    #[schemars(with = "String")]
    pub id: PciId,
    pub kernel_driver: Option<String>,
    #[serde(skip)]
    pub form: Form,
}

/// What kind of hardware a GPU is, which hints at whether it is there to compute.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    ComputeCard,
    GraphicsCard,
    /// It is part of the processor.
    Integrated,
    /// It is a share of another GPU, made by SR-IOV for a virtual machine.
    VirtualFunction,
}

impl Gpu {
    /// Returns the GPU, with no kernel driver, if a PCI device with these IDs can compute.
    pub(in crate::topology) fn recognise(
        address: PciAddress,
        class: u16,
        id: PciId,
    ) -> Option<Self> {
        let vendor = id.vendor();
        let computes = if is_display(class) {
            // Other vendors' display chips are servers' management chips, or virtual screens.
            vendor != Vendor::Other && !quirks::is_console_chip(id)
        } else {
            // Intel's devices of this class are neural units, which no device API here reaches.
            class == ACCELERATOR_CLASS && vendor != Vendor::Intel
        };
        let has_intels_fixed_address = vendor == Vendor::Intel && address.in_domain() == "00:02.0";
        let form = if has_intels_fixed_address || quirks::is_integrated_gpu(id) {
            Form::Integrated
        } else if class == VGA_CLASS {
            Form::GraphicsCard
        } else {
            Form::ComputeCard
        };
        computes.then_some(Self { address, vendor, id, kernel_driver: None, form })
    }

    fn read(folder: &Path, root: &Sysroot) -> Option<Self> {
        // The lowest byte in the file is the programming interface, which does not matter here.
        let class = (read_hex(folder, "class")? >> 8) as u16;
        // A server has hundreds of other devices, whose remaining files are not worth reading.
        if !is_display(class) && class != ACCELERATOR_CLASS {
            return None;
        }
        let mut gpu = Self::recognise(PciAddress::of_folder(folder), class, PciId::read(folder)?)?;
        let driver = std::fs::read_link(folder.join("driver")).ok();
        gpu.kernel_driver =
            driver.and_then(|link| Some(link.file_name()?.to_string_lossy().into()));
        if folder.join("physfn").symlink_metadata().is_ok() {
            gpu.form = Form::VirtualFunction;
        } else if gpu.form == Form::GraphicsCard && gpu.is_beside_an_amd_processor_part(root) {
            gpu.form = Form::Integrated;
        }
        Some(gpu)
    }

    /// Recognises the integrated GPUs that are newer than the table of them. Their third function
    /// is the processor's security chip.
    fn is_beside_an_amd_processor_part(&self, root: &Sysroot) -> bool {
        let sibling = PciId::read(&self.address.with_function(2).folder(root));
        self.vendor == Vendor::Amd && sibling.is_some_and(|id| id.vendor == AMD_PROCESSOR_VENDOR)
    }

    /// Whether its kernel driver holds it for a virtual machine.
    pub fn is_reserved(&self) -> bool {
        self.kernel_driver.as_deref().is_some_and(quirks::reserves_for_a_guest)
    }

    /// The name of what carries its data, if its PCIe link is only a placeholder.
    pub fn other_interconnect(&self) -> Option<&'static str> {
        quirks::other_interconnect(self.id)
    }

    /// Whether it has stopped answering. The kernel goes on listing such a card, and every read
    /// from it gives ones. Asking wakes a card that is asleep.
    pub fn is_unresponsive(&self, root: &Sysroot) -> bool {
        let mut vendor_id = [0; 2];
        let read = std::fs::File::open(self.address.folder(root).join("config"))
            .and_then(|mut config| config.read_exact(&mut vendor_id));
        read.is_ok() && vendor_id == [0xff; 2] && self.form != Form::VirtualFunction
    }

    /// Whether programs are at work on it or have filled it, which only AMD's driver tells. A GPU
    /// that only drives a screen stays below these shares.
    pub fn is_busy(&self, root: &Sysroot) -> Option<bool> {
        const MIN_MEMORY_PERCENT: u64 = 50;
        let read = |name| read_attribute(&self.address.folder(root), name)?.parse::<u64>().ok();
        let filled = || {
            read("mem_info_vram_used")?
                .saturating_mul(100)
                .checked_div(read("mem_info_vram_total")?)
        };
        let is_working = read("gpu_busy_percent").map(|percent| percent >= MIN_BUSY_PERCENT.into());
        is_working.max(filled().map(|percent| percent >= MIN_MEMORY_PERCENT))
    }

    /// `NVIDIA GPU`, or `accelerator` for another maker's device.
    pub fn noun(&self) -> &'static str {
        match self.vendor {
            Vendor::Nvidia => "NVIDIA GPU",
            Vendor::Amd => "AMD GPU",
            Vendor::Intel => "Intel GPU",
            Vendor::Other => "accelerator",
        }
    }
}

fn is_display(class: u16) -> bool {
    let [base_class, _subclass] = class.to_be_bytes();
    base_class == DISPLAY_BASE_CLASS
}

impl fmt::Display for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} [{}] at {}", self.noun(), self.id, self.address)
    }
}

/// The GPUs and accelerators on the bus, in the order of their addresses.
pub fn gpus(root: &Sysroot) -> Vec<Gpu> {
    root.list(DEVICES_FOLDER).iter().filter_map(|folder| Gpu::read(folder, root)).collect()
}

/// Whether NVIDIA's GPUs are joined by NVSwitches, and so work only while a service manages those.
pub fn has_nvswitch(root: &Sysroot) -> bool {
    root.list(DEVICES_FOLDER).iter().any(|folder| is_nvswitch(folder))
}

pub(in crate::topology) fn is_nvswitch(folder: &Path) -> bool {
    let class = read_hex(folder, "class").map(|class| (class >> 8) as u16);
    class.zip(PciId::read(folder)).is_some_and(|(class, id)| quirks::is_nvswitch(class, id))
}

/// Whether sysfs shows the PCI bus at all. Some sandboxes leave it out.
pub fn is_visible(root: &Sysroot) -> bool {
    root.join(DEVICES_FOLDER).is_dir()
}
