//! Writing to a path. A regular file is replaced in one step, and stays its owner's. A stream, a
//! pipe or a device is written to.

use std::fs::{self, DirBuilder, File, Metadata, Permissions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::fd::RawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown, lchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use tempfile::NamedTempFile;

use crate::os::{self, SignalsHeldBack};

/// As many as Linux itself follows.
const LINK_LIMIT: usize = 40;
/// New contents wait beside their file as `NAME.RANDOM.new`.
const STAGED_SUFFIX: &str = ".new";
const RANDOM_LENGTH: usize = 6;

/// What writing to a path would write to.
#[derive(Debug, PartialEq)]
pub enum Destination {
    /// A descriptor of this process, as `/dev/stdout` names one. A job's log may be behind it.
    Descriptor(RawFd),
    /// A pipe, a device, or another process's descriptor.
    Stream(PathBuf),
    /// A regular file, or the place for a new one, with no symbolic link left in its path.
    File(PathBuf),
}

impl Destination {
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..LINK_LIMIT {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return Err(ErrorKind::IsADirectory.into());
            };
            let folder = folder.canonicalize().map_err(|error| match error.kind() {
                ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
                _ => error,
            })?;
            path = folder.join(name);
            if folder.starts_with("/proc") && folder.ends_with("fd") {
                let is_ours = folder.starts_with(fs::canonicalize("/proc/self")?);
                let descriptor = path.file_name().and_then(|name| name.to_str()?.parse().ok());
                return Ok(descriptor
                    .filter(|_| is_ours)
                    .map_or(Self::Stream(path), Self::Descriptor));
            }
            match fs::symlink_metadata(&path) {
                Ok(link) if link.is_symlink() => {
                    path = folder.join(fs::read_link(&path)?);
                    refuse_trap_for_root(&link, &path)?;
                }
                Ok(found) if found.is_dir() => return Err(ErrorKind::IsADirectory.into()),
                Ok(found) if !found.is_file() => return Ok(Self::Stream(path)),
                Ok(file) => {
                    return Ok(standard_stream_to(&file).map_or(Self::File(path), Self::Descriptor));
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::File(path)),
                Err(error) => return Err(error),
            }
        }
        Err(io::Error::from_raw_os_error(libc::ELOOP))
    }

    /// Refuses a file that is read-only. Root could write to it, but its mode says not to.
    pub fn check_writable(&self) -> io::Result<()> {
        let Self::File(path) = self else { return Ok(()) };
        match fs::metadata(path) {
            Ok(file)
                if file.permissions().readonly() || access(path, Access::WRITE_OK).is_err() =>
            {
                Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"))
            }
            _ => Ok(()),
        }
    }
}

/// The standard output or standard error that is redirected to this file.
fn standard_stream_to(file: &Metadata) -> Option<RawFd> {
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().find(|&descriptor| {
        let stream = os::duplicate_descriptor(descriptor).and_then(|stream| stream.metadata());
        stream.is_ok_and(|stream| (stream.dev(), stream.ino()) == (file.dev(), file.ino()))
    })
}

/// When root works in a user's folder, that user's link must not lead it to another's file.
fn refuse_trap_for_root(link: &Metadata, target: &Path) -> io::Result<()> {
    let is_foreign_link = rustix::process::geteuid().is_root() && link.uid() != 0;
    let nearest = target.ancestors().find_map(|path| fs::metadata(path).ok());
    if is_foreign_link && nearest.is_some_and(|nearest| nearest.uid() != link.uid()) {
        let message = format!("it is one user's link to another's {}", target.display());
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

/// Who a file belongs to if there is none to replace.
#[derive(Clone, Copy, PartialEq)]
pub enum NewOwner {
    ThisUser,
    /// The owner of its folder, if this process is root's and so can give it away.
    FolderOwner,
}

/// New contents that are safely on the disk, and not yet in their place. Dropping it changes
/// nothing, and signals wait until it is gone.
pub struct Replacement {
    staged: NamedTempFile,
    path: PathBuf,
    /// False if only writing into the old file lets it keep its owner.
    can_rename: bool,
    // The last field is dropped last, after the staged file has been removed.
    _signals: SignalsHeldBack,
}

impl Replacement {
    pub fn stage(path: &Path, bytes: &[u8], new_owner: NewOwner) -> io::Result<Self> {
        Self::stage_with(path, new_owner, |file| file.write_all(bytes))
    }

    fn stage_with(
        path: &Path,
        new_owner: NewOwner,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let destination = Destination::of(path)?;
        destination.check_writable()?;
        let Destination::File(path) = destination else {
            return Err(io::Error::other("it is a pipe or a device, not a regular file"));
        };
        let folder = path.parent().unwrap_or(&path);
        let signals = SignalsHeldBack::new();
        let mut staged = tempfile::Builder::new()
            .prefix(&staged_prefix(&path))
            .rand_bytes(RANDOM_LENGTH)
            .suffix(STAGED_SUFFIX)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            // The error's own text names the staged file, which means nothing to the user.
            .map_err(|error| error.kind())?;
        let file = staged.as_file_mut();
        let mut can_rename = true;
        if let Ok(old) = fs::metadata(&path) {
            let is_given = fchown(&*file, Some(old.uid()), Some(old.gid())).is_ok();
            let new = file.metadata()?;
            can_rename = is_given || (new.uid(), new.gid()) == (old.uid(), old.gid());
            // Some file systems have one mode for all their files.
            _ = file.set_permissions(old.permissions());
        } else if new_owner == NewOwner::FolderOwner {
            let folder = fs::metadata(folder)?;
            _ = fchown(&*file, Some(folder.uid()), Some(folder.gid()));
        }
        write_buffered(file, write)?;
        file.sync_data()?;
        Ok(Self { staged, path, can_rename, _signals: signals })
    }

    /// Makes the file absent until the commit, where it would be replaced anyway.
    pub fn remove_old_file(&self) {
        if self.can_rename {
            _ = fs::remove_file(&self.path);
        }
    }

    pub fn commit(mut self) -> io::Result<()> {
        if self.can_rename {
            return self.staged.persist(&self.path).map(drop).map_err(|failure| failure.error);
        }
        let mut old = File::options().write(true).open(&self.path)?;
        self.staged.rewind()?;
        let length = io::copy(self.staged.as_file_mut(), &mut old)?;
        old.set_len(length)?;
        old.sync_data()
    }
}

/// Cut so that the staged name stays within the file system's limit.
fn staged_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    format!("{}.", &name[..name.floor_char_boundary(200)])
}

/// Removes what a process left beside `path` when it was killed outright. The caller must know
/// that no other process is replacing that file now.
pub fn remove_leftovers(path: &Path) {
    let Ok(Destination::File(path)) = Destination::of(path) else { return };
    let prefix = staged_prefix(&path);
    for entry in path.parent().into_iter().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name();
        let middle = name.to_str().and_then(|name| name.strip_prefix(&prefix));
        let random = middle.and_then(|middle| middle.strip_suffix(STAGED_SUFFIX));
        if random.is_some_and(|random| random.len() == RANDOM_LENGTH) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// Writes `bytes` to a stream, or makes them a file's whole contents in one step.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with(path, |file| file.write_all(bytes))
}

/// As [`replace`], for contents that are made while they are written.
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

fn write_buffered(
    file: &File,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    write(&mut writer)?;
    writer.flush()
}

/// Creates a private folder and those above it. If root does so within a user's folder, they are
/// that user's.
pub fn create_folders(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    if let Some(above) = missing.last().and_then(|highest| highest.parent()?.metadata().ok()) {
        for folder in missing {
            _ = lchown(folder, Some(above.uid()), Some(above.gid()));
        }
    }
    Ok(())
}
