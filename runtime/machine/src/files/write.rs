//! Writing to a path, whatever it leads to, and creating folders.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, lchown};
use std::path::Path;

use rustix::fs::{Access, access, statvfs};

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

/// Why no file can be made in a folder. The text follows the folder's name.
#[derive(Debug, thiserror::Error)]
pub enum WriteObstacle {
    #[error("cannot be written")]
    Closed,
    #[error("cannot be written, because {} is a file", .0.display())]
    FileInTheWay(std::path::PathBuf),
    #[error("is on a full file system")]
    Full,
}

/// Finds out without writing whether a file could be made in `folder`. A folder that does not exist
/// yet is judged by its nearest ancestor that does.
pub fn obstacle_to_writing_in(folder: &Path) -> Option<WriteObstacle> {
    let nearest = folder.components().as_path().ancestors().find(|ancestor| ancestor.exists());
    let nearest = nearest.unwrap_or(Path::new("."));
    if !nearest.is_dir() {
        Some(WriteObstacle::FileInTheWay(nearest.into()))
    } else if access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_err() {
        Some(WriteObstacle::Closed)
    } else if statvfs(nearest).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bfree == 0) {
        Some(WriteObstacle::Full)
    } else {
        None
    }
}
