//! A made-up PCI bus in the lab's system tree.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::Lab;

pub const NVIDIA: u32 = 0x10de;
pub const AMD: u32 = 0x1002;
pub const INTEL: u32 = 0x8086;

/// A device's folder in the lab's sysfs.
pub struct PciDevice(pub PathBuf);

impl Lab {
    /// Adds a compute card. `path` has the addresses of the bridges above it and then its own, with
    /// slashes between them.
    pub fn pci(&self, path: &str, vendor: u32, device: u32) -> PciDevice {
        let folder = self.path("root/sys/devices/pci").join(path);
        let index = self.path("root/sys/bus/pci/devices");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::create_dir_all(&index).unwrap();
        symlink(&folder, index.join(folder.file_name().unwrap())).unwrap();
        PciDevice(folder)
            .with("class", "0x030200")
            .with("vendor", format!("{vendor:#06x}"))
            .with("device", format!("{device:#06x}"))
    }

    /// Takes a device off the bus.
    pub fn unplug(&self, address: &str) {
        std::fs::remove_file(self.path("root/sys/bus/pci/devices").join(address)).unwrap();
    }

    /// Makes empty files in the lab's `/dev`, whose names are separated by blanks.
    pub fn device_files(&self, names: &str) {
        for name in names.split(' ') {
            self.write(&format!("root/dev/{name}"), "");
        }
    }
}

impl PciDevice {
    pub fn with(self, attribute: &str, value: impl AsRef<[u8]>) -> Self {
        let file = self.0.join(attribute);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, value).unwrap();
        self
    }

    pub fn bridge(self) -> Self {
        self.with("class", "0x060400")
    }

    pub fn bound_to(self, kernel_driver: &str) -> Self {
        symlink(format!("../drivers/{kernel_driver}"), self.0.join("driver")).unwrap();
        self
    }

    /// Sets the best and the current link, each as gigatransfers a second and lanes.
    pub fn link(mut self, best: (f32, u8), current: (f32, u8)) -> Self {
        for (which, (speed, lanes)) in [("max", best), ("current", current)] {
            self = self
                .with(&format!("{which}_link_speed"), format!("{speed:.1} GT/s PCIe\n"))
                .with(&format!("{which}_link_width"), lanes.to_string());
        }
        self
    }
}
