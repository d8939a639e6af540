//! Follows a path to what a write to it would reach.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};

use crate::os;

/// Linux itself follows this many symbolic links before it gives up.
const MAX_LINKS: usize = 40;

/// What a write to a path would reach.
#[derive(Debug, PartialEq)]
pub enum Destination {
    /// A descriptor of this process, such as `/dev/stdout` names. The file behind it may be a
    /// job's log, so it must not be replaced.
    Descriptor(RawFd),
    /// A pipe, a device, or another process's descriptor.
    Stream(PathBuf),
    /// A regular file, or the place for a new one, with no symbolic link left in its path.
    File(PathBuf),
}

impl Destination {
    /// Follows symbolic links one at a time, since each may be a descriptor's or a trap for root.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return Err(ErrorKind::IsADirectory.into());
            };
            let folder = resolve_folder(folder)?;
            path = folder.join(name);
            if folder.starts_with("/proc") && folder.ends_with("fd") {
                return Self::of_descriptor_link(path);
            }
            let found = match fs::symlink_metadata(&path) {
                Ok(found) => found,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::File(path)),
                Err(error) => return Err(error),
            };
            if !found.is_symlink() {
                return Self::of_existing(path, &found);
            }
            path = folder.join(fs::read_link(&path)?);
            refuse_trap_for_root(&found, &path)?;
        }
        Err(io::Error::from_raw_os_error(libc::ELOOP))
    }

    /// `path` is of the form `/proc/PID/fd/NUMBER`.
    fn of_descriptor_link(path: PathBuf) -> io::Result<Self> {
        let is_ours = path.starts_with(fs::canonicalize("/proc/self")?);
        match path.file_name().and_then(|name| name.to_str()?.parse().ok()) {
            Some(number) if is_ours => Ok(Self::Descriptor(number)),
            _ => Ok(Self::Stream(path)),
        }
    }

    fn of_existing(path: PathBuf, found: &Metadata) -> io::Result<Self> {
        if found.is_dir() {
            Err(ErrorKind::IsADirectory.into())
        } else if found.is_file() {
            Ok(standard_stream_to(found).map_or(Self::File(path), Self::Descriptor))
        } else {
            Ok(Self::Stream(path))
        }
    }

    /// Refuses a file that is read-only. Root could write to it, but its mode says not to.
    pub fn check_writable(&self) -> io::Result<()> {
        if let Self::File(path) = self
            && let Ok(file) = fs::metadata(path)
            && (file.permissions().readonly() || access(path, Access::WRITE_OK).is_err())
        {
            return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
        }
        Ok(())
    }
}

fn resolve_folder(folder: &Path) -> io::Result<PathBuf> {
    folder.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        _ => error,
    })
}

/// Returns the standard output or standard error, if it is redirected to this file.
fn standard_stream_to(file: &Metadata) -> Option<RawFd> {
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().find(|&descriptor| {
        let stream = os::duplicate_descriptor(descriptor).and_then(|stream| stream.metadata());
        stream.is_ok_and(|stream| stream.dev() == file.dev() && stream.ino() == file.ino())
    })
}

/// When root works in a user's folder, that user's link must not lead it to another's file.
fn refuse_trap_for_root(link: &Metadata, target: &Path) -> io::Result<()> {
    let root_follows_a_users_link = rustix::process::geteuid().is_root() && link.uid() != 0;
    // A target that does not exist yet is judged by the nearest folder above it that does.
    let nearest = target.ancestors().find_map(|path| fs::metadata(path).ok());
    if root_follows_a_users_link && nearest.is_some_and(|nearest| nearest.uid() != link.uid()) {
        let message = format!("it is one user's link to another's {}", target.display());
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(())
}
