//! The tree that `/sys`, `/dev`, `/etc` and the library folders are looked up in.

use std::path::{Path, PathBuf};

use crate::settings::Settings;

/// The folders at the top of a system that hold its programs and libraries.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt"];

/// `/`, or the copy of a machine's files that `STARPU_SYSROOT` names.
#[derive(Clone, Debug)]
pub struct Sysroot(PathBuf);

impl Sysroot {
    pub fn new(settings: &Settings) -> Self {
        Self(settings.sysroot.clone().unwrap_or("/".into()))
    }

    /// Where an absolute path of the machine lies within this tree.
    pub fn join(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The reverse of [`Self::join`].
    pub(super) fn path_on_machine(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(&self.0).unwrap_or(path))
    }

    /// The folders that a variable such as `PATH` lists. The tree stands in for the system's
    /// folders, while the user's own are also searched where they really are.
    pub fn search_path(&self, settings: &Settings, variable: &str) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for folder in settings.environment.get(variable).into_iter().flat_map(std::env::split_paths)
        {
            let in_tree = self.join(&folder);
            if in_tree != folder && !SYSTEM_FOLDERS.iter().any(|top| folder.starts_with(top)) {
                folders.push(folder);
            }
            folders.push(in_tree);
        }
        folders
    }

    /// The sorted entries of a folder. One that cannot be read has none.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.join(folder)).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }
}
