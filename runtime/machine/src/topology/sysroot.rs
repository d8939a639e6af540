//! The tree that `/sys`, `/dev`, `/etc` and the library folders are looked up in.

use std::path::{Path, PathBuf};

use crate::settings::Settings;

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

    /// The sorted entries of a folder. One that cannot be read has none.
    pub fn list(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.join(folder)).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }
}
