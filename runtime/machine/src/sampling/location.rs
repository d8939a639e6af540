//! Where StarPU 1.4 looks for a host's files.

use std::path::{Path, PathBuf};

use crate::settings::Settings;

#[derive(Clone, Debug)]
pub struct Location {
    /// The `bus` folder.
    pub folder: PathBuf,
    pub host: String,
    /// The system's own name, which `host` may override.
    pub real_host: String,
}

impl Location {
    /// The first candidate that holds this host's files, or else the first candidate.
    pub fn find(settings: &Settings) -> Self {
        let mut all = Self::candidates(settings);
        let holding = |extension| all.iter().position(|location| location.file(extension).exists());
        let chosen = holding("config").or_else(|| holding("toml")).unwrap_or(0);
        all.swap_remove(chosen)
    }

    /// In the order StarPU tries them; never none.
    pub fn candidates(settings: &Settings) -> Vec<Self> {
        let variable = |name| settings.environment.get(name).map(PathBuf::from);
        let base = variable("XDG_CACHE_HOME").or(settings.home.clone());
        let base =
            base.or_else(|| ["HOME", "TMPDIR", "TEMP", "TMP"].into_iter().find_map(variable));
        let home = base.unwrap_or("/tmp".into()).join(".starpu/sampling");

        let real_host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let ranked = settings.mpi_hostnames.get(settings.environment.rank().unwrap_or(0));
        let named =
            ranked.or(settings.hostname.as_ref()).map(|name| &name[..name.floor_char_boundary(63)]);
        let host = named.or(real_host.split('.').next()).unwrap_or_default();
        let folders = settings.model_dir.iter().chain([&home]).chain(&settings.model_path);
        folders
            .map(|folder| Self {
                folder: folder.join("bus"),
                host: host.into(),
                real_host: real_host.clone(),
            })
            .collect()
    }

    /// The files of `host` in any folder.
    pub fn at(folder: &Path, host: &str) -> Self {
        Self { folder: folder.into(), host: host.into(), real_host: host.into() }
    }

    /// The record, the lock and StarPU's six files.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        ["toml", "lock"]
            .into_iter()
            .chain(super::set::EXTENSIONS)
            .map(|extension| self.file(extension))
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.host))
    }
}
