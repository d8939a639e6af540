//! What the dynamic linker knows about shared libraries.

use std::error::Error;
use std::ffi::OsStr;

use libloading::Library;

/// Why the dynamic linker could not load a library, in the linker's own words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct LinkerError(String);

impl From<libloading::Error> for LinkerError {
    fn from(error: libloading::Error) -> Self {
        // The error itself says only that `dlopen` failed.
        Self(error.source().unwrap_or(&error).to_string())
    }
}

/// Loads a driver's library. Its initialisers run, so this belongs in a helper process that was
/// started to load that driver.
pub(crate) fn load_for_good(library: &OsStr) -> Result<&'static Library, LinkerError> {
    // SAFETY: a driver's initialisers are meant to run in any program, and if they misbehave they
    // end only the helper.
    let loaded = unsafe { Library::new(library) }?;
    // Unloading would pull the code from under any thread that the driver has started.
    Ok(Box::leak(Box::new(loaded)))
}

/// Returns the path of the library in this process whose file name starts with `prefix`.
pub(crate) fn loaded_library(prefix: &str) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    paths
        .find(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with(prefix)))
        .map(Into::into)
}
