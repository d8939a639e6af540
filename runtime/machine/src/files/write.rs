//! Writing to a path, whatever it leads to, and creating folders.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::Path;

use super::destination::Destination;
use super::replacement::{NewOwner, Replacement, write_buffered};
use crate::os;

const PRIVATE_FOLDER_MODE: u32 = 0o700;

/// Makes `bytes` the whole contents of a regular file in one step, or appends them to a stream.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes))
}

/// Does what [`replace`] does, for contents that are made while they are written.
pub fn replace_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    match Destination::of(path)? {
        Destination::Descriptor(number) => {
            write_buffered(&os::duplicate_descriptor(number)?, write)
        }
        Destination::Stream(path) => {
            write_buffered(&File::options().append(true).open(path)?, write)
        }
        Destination::File(path) => {
            Replacement::stage_with(&path, NewOwner::ThisUser, write)?.commit()
        }
    }
}

/// Creates a private folder and those above it. If root does so within a user's folder, the new
/// folders are that user's.
pub fn create_folders(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER_MODE).create(&path)?;
    if let Some(above) = missing.last().and_then(|highest| highest.parent()?.metadata().ok()) {
        for folder in missing {
            // Only root can give a folder away, and for anyone else it is right as it is.
            _ = lchown(folder, Some(above.uid()), Some(above.gid()));
        }
    }
    Ok(())
}
