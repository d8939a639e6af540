//! What the dynamic linker knows about shared libraries.

use std::error::Error;
use std::ffi::OsStr;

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

/// Loads a driver's library for good, and tells whether it exports `symbol`. The library's
/// initialisers run, so this belongs in a helper process that was started to load that driver.
pub(crate) fn library_exports(library: &OsStr, symbol: &str) -> Result<bool, LinkerError> {
    // SAFETY: the API's loader has been asked to run this library's initialisers already.
    let loaded = unsafe { libloading::Library::new(library) }?;
    // SAFETY: the symbol is looked up and never used, so its type does not matter.
    let is_exported = unsafe { loaded.get::<*const ()>(symbol) }.is_ok();
    // Unloading would pull the code from under any thread that the driver has started.
    std::mem::forget(loaded);
    Ok(is_exported)
}

/// Returns the path of the library in this process whose file name starts with `prefix`.
pub(crate) fn loaded_library(prefix: &str) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    paths
        .find(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with(prefix)))
        .map(Into::into)
}
