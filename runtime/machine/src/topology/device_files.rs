//! The files in `/dev` through which a program reaches a GPU, and whether this process may.

use std::path::PathBuf;

use rustix::fs::{Access, access};
use rustix::io::Errno;

use super::pci::{Gpu, Vendor};
use super::sysroot::Sysroot;

/// A device file, as this process finds it.
pub struct DeviceFile {
    pub path: PathBuf,
    pub state: FileState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileState {
    Open,
    Absent,
    /// A device cgroup forbids it, whatever its mode says.
    Denied,
    /// Its owner and mode shut this user out.
    Closed,
}

impl DeviceFile {
    /// Asks the kernel without opening the file, which would wake the GPU.
    pub fn at(path: PathBuf) -> Self {
        let state = match access(&path, Access::READ_OK | Access::WRITE_OK) {
            Ok(()) => FileState::Open,
            Err(Errno::PERM) => FileState::Denied,
            Err(Errno::NOENT | Errno::NOTDIR) => FileState::Absent,
            Err(_) => FileState::Closed,
        };
        Self { path, state }
    }

    pub fn is_open(&self) -> bool {
        self.state == FileState::Open
    }
}

/// The file of this one GPU, if the kernel tells which it is.
pub fn own_file(gpu: &Gpu, root: &Sysroot) -> Option<DeviceFile> {
    let path = if gpu.kernel_driver.as_deref()? == "nvidia" {
        let about = format!("/proc/driver/nvidia/gpus/{}/information", gpu.address);
        let about = std::fs::read_to_string(root.join(about)).ok()?;
        let minor = about.lines().find_map(|line| line.strip_prefix("Device Minor:"))?;
        root.join(format!("/dev/nvidia{}", minor.trim().parse::<u32>().ok()?))
    } else {
        let nodes = std::fs::read_dir(gpu.address.folder(root).join("drm")).ok()?.flatten();
        let mut names = nodes.map(|node| node.file_name());
        root.join("/dev/dri")
            .join(names.find(|name| name.as_encoded_bytes().starts_with(b"renderD"))?)
    };
    Some(DeviceFile::at(path))
}

/// The files of which each of a vendor's GPUs has one. If there is none, it gives their pattern as
/// an absent file.
pub fn numbered_files(vendor: Vendor, root: &Sysroot) -> Vec<DeviceFile> {
    let (folder, prefix) =
        if vendor == Vendor::Nvidia { ("/dev", "nvidia") } else { ("/dev/dri", "renderD") };
    let is_numbered = |path: &PathBuf| {
        let suffix = path.file_name().and_then(|name| name.to_str()?.strip_prefix(prefix));
        suffix.is_some_and(|suffix| suffix.parse::<u32>().is_ok())
    };
    let mut paths: Vec<_> = root.list(folder).into_iter().filter(is_numbered).collect();
    if paths.is_empty() {
        paths.push(root.join(folder).join(format!("{prefix}*")));
    }
    paths.into_iter().map(DeviceFile::at).collect()
}

/// The files that a vendor's own driver needs for any of its GPUs.
pub fn shared_files(vendor: Vendor, root: &Sysroot) -> Vec<DeviceFile> {
    let paths: &[&str] = match vendor {
        Vendor::Nvidia => &["/dev/nvidiactl", "/dev/nvidia-uvm"],
        Vendor::Amd => &["/dev/kfd"],
        Vendor::Intel | Vendor::Other => &[],
    };
    paths.iter().map(|path| DeviceFile::at(root.join(path))).collect()
}
