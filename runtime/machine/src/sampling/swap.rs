//! Puts a host's files in place without a moment of damage.

use std::io;

use super::publish::Files;
use super::{Location, lock};
use crate::files::{self, NewOwner, Replacement};
use crate::os::SignalsHeldBack;
use crate::threads::side_by_side;

pub(super) fn is_on_disk(location: &Location, (extension, text): &(&str, String)) -> bool {
    lock::read_shared(&location.file(extension)).is_ok_and(|bytes| bytes == text.as_bytes())
}

/// Writes every file beside its place first, so that a full disk changes nothing, and then renames
/// them in one burst. `is_alone` says that the host's lock keeps other writers out.
pub(super) fn replace(location: &Location, files: &Files, is_alone: bool) -> io::Result<()> {
    let counts_change = files.iter().any(|file| file.0 == "config" && !is_on_disk(location, file));
    // Waiting for StarPU comes first, because it can be long and signals must still work then.
    let starpu_locks = files.iter().map(|(extension, _)| lock::hold(&location.file(extension)));
    let _starpu_locks = starpu_locks.collect::<io::Result<Vec<_>>>()?;

    let _signals = SignalsHeldBack::new();
    let stage = |(extension, text): &(&str, String)| {
        let path = location.file(extension);
        if is_alone {
            files::remove_leftovers(&path);
        }
        Replacement::stage(&path, text.as_bytes(), NewOwner::FolderOwner).map_err(|error| {
            io::Error::new(error.kind(), format!("{}.{extension}: {error}", location.host))
        })
    };
    let staged = side_by_side(files, stage).into_iter().collect::<io::Result<Vec<_>>>()?;
    // Should this be killed halfway, StarPU must not pair the old counts with new matrices. The
    // config is the last file.
    if counts_change && let Some(config) = staged.last() {
        config.remove_old_file();
    }
    staged.into_iter().try_for_each(Replacement::commit)
}

/// Copies one of the host's files to a name with `suffix` added, before it is replaced.
pub(super) fn keep_copy(location: &Location, extension: &str, suffix: &str) -> io::Result<()> {
    let bytes = lock::read_shared(&location.file(extension))?;
    let copy = location.file(&format!("{extension}.{suffix}"));
    Replacement::stage(&copy, &bytes, NewOwner::FolderOwner)?.commit()
}
