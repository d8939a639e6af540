//! Puts a host's files in place without a moment of damage.

use std::fs::{self, File};
use std::io::{self, Write};

use super::publish::Files;
use super::{Location, lock};
use crate::threads::side_by_side;

pub(super) fn is_on_disk(location: &Location, (extension, text): &(&str, String)) -> bool {
    lock::read_shared(&location.file(extension)).is_ok_and(|bytes| bytes == text.as_bytes())
}

/// Writes every file beside its place first, so that a full disk changes nothing, then renames
/// them in one burst. With `locked`, the host's lock is held and leftovers can be written over.
pub(super) fn replace(location: &Location, files: &Files, locked: bool) -> io::Result<()> {
    let suffix = if locked { "new".into() } else { format!("new-{}", std::process::id()) };
    let staged = |extension: &str| location.file(&format!("{extension}.{suffix}"));
    let stage = |(extension, text): &(&str, String)| {
        let mut file = File::create(staged(extension))?;
        // A set that was opened to a group stays so.
        _ = location.file(extension).metadata().and_then(|old| {
            file.metadata().and_then(|new| {
                if new.is_file() { file.set_permissions(old.permissions()) } else { Ok(()) }
            })
        });
        file.write_all(text.as_bytes())?;
        file.sync_data()
    };
    let result =
        side_by_side(files, stage).into_iter().collect::<io::Result<()>>().and_then(|()| {
            let reshaped =
                files.iter().any(|file| file.0 == "config" && !is_on_disk(location, file));
            let held = files.iter().map(|(extension, _)| lock::hold(&location.file(extension)));
            let _held = held.collect::<io::Result<Vec<_>>>()?;
            crate::os::uninterrupted(|| {
                // Should this be killed halfway, StarPU must not pair the old counts with new matrices.
                if reshaped {
                    _ = fs::remove_file(location.file("config"));
                }
                files.iter().try_for_each(|(extension, _)| {
                    fs::rename(staged(extension), location.file(extension))
                })
            })
        });
    if result.is_err() {
        files.iter().for_each(|(extension, _)| _ = fs::remove_file(staged(extension)));
    }
    result
}
