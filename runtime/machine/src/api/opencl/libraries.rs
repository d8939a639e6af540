//! Finds driver libraries on disk, without loading them.

use std::path::{Path, PathBuf};

use super::families::{FAMILIES, Family};
use crate::api::{Api, Driver, Unregistered};
use crate::files;
use crate::settings::Settings;
use crate::topology::Sysroot;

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
        for family in FAMILIES.iter().filter(|family| family.is_looked_for) {
            let is_registered = registered.iter().any(|driver| family.has_library(&driver.path));
            if !is_registered && let Some(path) = self.find(family.library.as_ref()) {
                let &Family { icd_name, vendor, .. } = family;
                let path = path.display().to_string();
                unregistered.push(Unregistered { api: Api::OpenCl, path, icd_name, vendor });
            }
        }
        unregistered
    }
}
