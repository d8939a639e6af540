//! Finds libraries on disk, without loading them.

use std::path::{Path, PathBuf};

use super::sysroot::Sysroot;
use crate::files;
use crate::settings::Settings;

/// The folders where the dynamic linker looks for libraries, or a vendor's installer puts them.
pub struct LibraryFolders(Vec<PathBuf>);

impl LibraryFolders {
    pub fn new(settings: &Settings) -> Self {
        let root = Sysroot::new(settings);
        let mut folders = Vec::new();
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
        let mut all = root.search_path(settings, "LD_LIBRARY_PATH");
        all.extend(folders.iter().map(|folder| root.join(folder)));
        Self(all)
    }

    /// The folders, in the order in which they are searched.
    pub fn iter(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// The first file of this name in the folders.
    pub fn find(&self, library: &Path) -> Option<PathBuf> {
        self.iter().map(|folder| folder.join(library)).find(|path| path.is_file())
    }
}
