//! Finds the folder and the name of a host's files, by StarPU 1.4's rules.

use std::path::{Path, PathBuf};

use super::extension;
use crate::settings::Settings;

/// StarPU cuts a host name that a variable gives to this length.
const HOST_NAME_LIMIT_BYTES: usize = 63;

/// Where one host's files are.
#[derive(Clone, Debug)]
pub struct Location {
    /// The `bus` folder.
    pub folder: PathBuf,
    /// The name that the files have, before their extensions.
    pub host: String,
    /// The name that the system gives this host, which a variable may override in `host`.
    pub real_host: String,
}

impl Location {
    /// The first candidate that holds this host's files, or else the first candidate.
    pub fn find(settings: &Settings) -> Self {
        let mut candidates = Self::candidates(settings);
        let first_with =
            |extension| candidates.iter().position(|location| location.file(extension).exists());
        let chosen = first_with(extension::CONFIG).or_else(|| first_with(extension::RECORD));
        candidates.swap_remove(chosen.unwrap_or(0))
    }

    /// The places that StarPU tries, in its order. There is always at least one.
    pub fn candidates(settings: &Settings) -> Vec<Self> {
        let real_host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let host = host_name(settings, &real_host);
        let in_home = home_folder(settings).join(".starpu/sampling");
        let folders = settings.model_dir.iter().chain([&in_home]).chain(&settings.model_path);
        folders
            .map(|folder| Self {
                folder: folder.join("bus"),
                host: host.into(),
                real_host: real_host.clone(),
            })
            .collect()
    }

    /// The files of any host in any folder.
    pub fn at(folder: &Path, host: &str) -> Self {
        Self { folder: folder.into(), host: host.into(), real_host: host.into() }
    }

    /// The paths of the record, the lock and StarPU's six files.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let extensions = [extension::RECORD, extension::LOCK].into_iter();
        extensions.chain(extension::STARPU_SET).map(|extension| self.file(extension))
    }

    /// The path of the record.
    pub fn record_file(&self) -> PathBuf {
        self.file(extension::RECORD)
    }

    /// The path of the host's file that has this extension.
    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.host))
    }
}

/// The folder in which StarPU keeps `.starpu`.
fn home_folder(settings: &Settings) -> PathBuf {
    let variable = |name| settings.environment.get(name).map(PathBuf::from);
    variable("XDG_CACHE_HOME")
        .or_else(|| settings.home.clone())
        .or_else(|| ["HOME", "TMPDIR", "TEMP", "TMP"].into_iter().find_map(variable))
        .unwrap_or_else(|| "/tmp".into())
}

/// The name that the settings give this rank or this host, or else the real one without its domain.
fn host_name<'a>(settings: &'a Settings, real_host: &'a str) -> &'a str {
    let rank = settings.environment.rank().unwrap_or(0);
    match settings.mpi_hostnames.get(rank).or(settings.hostname.as_ref()) {
        Some(name) => &name[..name.floor_char_boundary(HOST_NAME_LIMIT_BYTES)],
        None => real_host.split('.').next().unwrap_or_default(),
    }
}
