//! Replaces several of a host's files so that no reader ever finds a damaged one.

use std::io;
use std::path::PathBuf;

use super::extension;
use super::location::Location;
use super::lock::{HostLock, keep_starpu_out, read_under_lock};
use crate::files::{self, NewOwner, Replacement};
use crate::os::SignalsHeldBack;
use crate::threads::side_by_side;

/// What one of a host's files should hold.
pub struct NewFile {
    pub extension: &'static str,
    pub text: String,
}

impl NewFile {
    /// Whether the stored file already holds exactly this.
    pub fn is_stored(&self, location: &Location) -> bool {
        let stored = read_under_lock(&location.file(self.extension));
        stored.is_ok_and(|bytes| bytes == self.text.as_bytes())
    }

    /// Writes the text to a temporary file beside its place.
    fn stage(&self, location: &Location, lock: &HostLock) -> io::Result<Replacement> {
        let path = location.file(self.extension);
        // Without a lock, a temporary file may belong to a process that is still writing it.
        if lock.is_effective() {
            files::remove_leftovers(&path);
        }
        Replacement::stage(&path, self.text.as_bytes(), NewOwner::FolderOwner).map_err(|error| {
            io::Error::new(error.kind(), format!("{}.{}: {error}", location.host, self.extension))
        })
    }
}

/// Writes all the files beside their places, so that a full disk changes nothing, and then renames
/// them in order. If StarPU's config is among them it must be the last, because StarPU trusts the
/// other files once it finds that one.
pub fn replace_files(location: &Location, files: &[NewFile], lock: &HostLock) -> io::Result<()> {
    let config_changes =
        files.iter().any(|file| file.extension == extension::CONFIG && !file.is_stored(location));
    // The wait for StarPU can be long, so it comes while signals can still end this process.
    let _file_locks = files
        .iter()
        .map(|file| keep_starpu_out(&location.file(file.extension)))
        .collect::<io::Result<Vec<_>>>()?;

    let _signals = SignalsHeldBack::new();
    let staged = side_by_side(files, |file| file.stage(location, lock));
    let staged = staged.into_iter().collect::<io::Result<Vec<_>>>()?;
    // If this process is killed halfway, StarPU must not read new matrices with the old counts.
    if config_changes && let Some(config) = staged.last() {
        config.remove_old_file();
    }
    for replacement in staged {
        replacement.commit()?;
    }
    Ok(())
}

/// Copies one of the host's files to its name with `.SUFFIX` added, and returns the copy's path.
pub fn back_up(location: &Location, extension: &str, suffix: &str) -> io::Result<PathBuf> {
    let bytes = read_under_lock(&location.file(extension))?;
    let copy = location.file(&format!("{extension}.{suffix}"));
    Replacement::stage(&copy, &bytes, NewOwner::FolderOwner)?.commit()?;
    Ok(copy)
}
