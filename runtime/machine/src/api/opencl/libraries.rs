//! Finds driver libraries on disk, without loading them.

use std::path::{Path, PathBuf};

use crate::api::{Api, Driver, Unregistered};
use crate::files;
use crate::settings::Settings;
use crate::topology::Sysroot;
use crate::topology::pci::Vendor;

/// A driver that is worth pointing out when it is installed but not registered.
struct KnownDriver {
    library: &'static str,
    icd_name: &'static str,
    /// The vendor whose GPUs need it. A driver for CPUs has none.
    vendor: Option<Vendor>,
}

const KNOWN_DRIVERS: [KnownDriver; 5] = [
    KnownDriver {
        library: "libnvidia-opencl.so.1",
        icd_name: "nvidia",
        vendor: Some(Vendor::Nvidia),
    },
    KnownDriver { library: "libamdocl64.so", icd_name: "amdocl64", vendor: Some(Vendor::Amd) },
    KnownDriver { library: "libigdrcl.so", icd_name: "intel", vendor: Some(Vendor::Intel) },
    KnownDriver { library: "libintelocl.so", icd_name: "intel64", vendor: None },
    KnownDriver { library: "libpocl.so.2", icd_name: "pocl", vendor: None },
];

/// The folders where the dynamic linker looks for libraries, or a vendor's installer puts them.
pub struct LibraryFolders(Vec<PathBuf>);

impl LibraryFolders {
    pub fn new(settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        let mut folders = Vec::new();
        if let Some(list) = settings.environment.get("LD_LIBRARY_PATH") {
            folders.extend(std::env::split_paths(list));
        }
        for file in root.list("/etc/ld.so.conf.d") {
            let text = files::read_found_text(&file).unwrap_or_default();
            folders.extend(text.lines().filter(|line| line.starts_with('/')).map(PathBuf::from));
        }
        let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        folders.extend([&multiarch, "/usr/lib64", "/usr/lib"].map(PathBuf::from));
        folders.extend(["/usr/local/nvidia/lib64", "/opt/rocm/lib"].map(PathBuf::from));
        for parent in [&multiarch, "/usr/lib64", "/usr/local/lib"] {
            folders.push(Path::new(parent).join("intel-opencl"));
        }
        Self(folders.iter().map(|folder| root.join(folder)).collect())
    }

    /// The first file of this name in the folders.
    pub fn find(&self, library: &Path) -> Option<PathBuf> {
        self.0.iter().map(|folder| folder.join(library)).find(|path| path.is_file())
    }

    /// The known drivers that are installed here, and are not among the `registered` ones.
    pub(super) fn unregistered(&self, registered: &[Driver]) -> Vec<Unregistered> {
        let mut unregistered = Vec::new();
        for &KnownDriver { library, icd_name, vendor } in &KNOWN_DRIVERS {
            let library = Path::new(library);
            // A registration may name the library with another version after `.so`.
            let is_registered =
                registered.iter().any(|driver| driver.path.file_prefix() == library.file_prefix());
            if !is_registered && let Some(path) = self.find(library) {
                let path = path.display().to_string();
                unregistered.push(Unregistered { api: Api::OpenCl, path, icd_name, vendor });
            }
        }
        unregistered
    }
}
