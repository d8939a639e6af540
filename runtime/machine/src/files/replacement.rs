//! Replaces a regular file in one step, so that it keeps its owner and its mode.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::destination::Destination;
use super::read::not_a_regular_file;
use crate::os::SignalsHeldBack;

/// New contents wait beside their file as `NAME.RANDOM.new`.
const STAGED_SUFFIX: &str = ".new";
const RANDOM_LENGTH: usize = 6;
/// NAME is cut to this many bytes, so that the staged name stays within the file system's limit.
const MAX_NAME_BYTES: usize = 200;
/// The mode that any new file has before the umask is applied.
const NEW_FILE_MODE: u32 = 0o666;

/// Who a file belongs to if there is none to replace.
#[derive(Clone, Copy, PartialEq)]
pub enum NewOwner {
    ThisUser,
    /// The owner of its folder, if this process is root's and so can give it away.
    FolderOwner,
}

/// How staged contents take the place of the old ones.
#[derive(PartialEq)]
enum Commit {
    Rename,
    /// They are copied into the old file. That is not one step, but it is the only way for the
    /// file to keep an owner to whom this process cannot give the staged one.
    Overwrite,
}

/// New contents that are safely on the disk, and not yet in their place. Dropping this changes
/// nothing, and signals that would end the process wait until it is gone.
pub struct Replacement {
    staged: NamedTempFile,
    path: PathBuf,
    commit: Commit,
    // The last field is dropped last, after the staged file has been removed.
    _signals: SignalsHeldBack,
}

impl Replacement {
    pub fn stage(path: &Path, bytes: &[u8], new_owner: NewOwner) -> io::Result<Self> {
        Self::stage_with(path, new_owner, |file| file.write_all(bytes))
    }

    pub(super) fn stage_with(
        path: &Path,
        new_owner: NewOwner,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<Self> {
        let destination = Destination::of(path)?;
        destination.check_writable()?;
        let Destination::File(path) = destination else { return Err(not_a_regular_file()) };
        let folder = path.parent().unwrap_or(&path);

        let signals = SignalsHeldBack::new();
        let staged = create_staged_file(&path, folder)?;
        let file = staged.as_file();
        let mut commit = Commit::Rename;
        if let Ok(old) = fs::metadata(&path) {
            commit = inherit_owner_and_mode(file, &old)?;
        } else if new_owner == NewOwner::FolderOwner {
            let folder = fs::metadata(folder)?;
            _ = fchown(file, Some(folder.uid()), Some(folder.gid()));
        }
        write_buffered(file, write)?;
        file.sync_data()?;
        Ok(Self { staged, path, commit, _signals: signals })
    }

    /// Makes the file absent until the commit, unless the commit has to write into it.
    pub fn remove_old_file(&self) {
        if self.commit == Commit::Rename {
            _ = fs::remove_file(&self.path);
        }
    }

    pub fn commit(mut self) -> io::Result<()> {
        match self.commit {
            Commit::Rename => {
                self.staged.persist(&self.path).map_err(|failure| failure.error)?;
                Ok(())
            }
            Commit::Overwrite => {
                let mut old = File::options().write(true).open(&self.path)?;
                self.staged.rewind()?;
                let length = io::copy(self.staged.as_file_mut(), &mut old)?;
                old.set_len(length)?;
                old.sync_data()
            }
        }
    }
}

/// Removes what a process had staged beside `path` when it was killed outright. The caller must
/// know that no other process is replacing that file now.
pub fn remove_leftovers(path: &Path) {
    let Ok(Destination::File(path)) = Destination::of(path) else { return };
    let Some(Ok(entries)) = path.parent().map(fs::read_dir) else { return };
    let prefix = staged_prefix(&path);
    for entry in entries.flatten() {
        let name = entry.file_name();
        let random_part =
            name.to_str().and_then(|name| name.strip_prefix(&prefix)?.strip_suffix(STAGED_SUFFIX));
        if random_part.is_some_and(|random| random.len() == RANDOM_LENGTH) {
            _ = fs::remove_file(entry.path());
        }
    }
}

pub(super) fn write_buffered(
    file: &File,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut writer = BufWriter::new(file);
    write(&mut writer)?;
    writer.flush()
}

fn create_staged_file(path: &Path, folder: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new()
        .prefix(&staged_prefix(path))
        .rand_bytes(RANDOM_LENGTH)
        .suffix(STAGED_SUFFIX)
        .permissions(Permissions::from_mode(NEW_FILE_MODE))
        .tempfile_in(folder)
        // The error's text names the staged file, which means nothing to the user.
        .map_err(|error| error.kind().into())
}

fn staged_prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    format!("{}.", &name[..name.floor_char_boundary(MAX_NAME_BYTES)])
}

/// Makes the staged file like the old one, as far as this process may. The result says how to
/// commit it so that the owner stays.
fn inherit_owner_and_mode(staged: &File, old: &Metadata) -> io::Result<Commit> {
    let was_given_away = fchown(staged, Some(old.uid()), Some(old.gid())).is_ok();
    let new = staged.metadata()?;
    let has_same_owner = new.uid() == old.uid() && new.gid() == old.gid();
    // This may fail harmlessly, since some file systems have one mode for all their files.
    _ = staged.set_permissions(old.permissions());
    Ok(if was_given_away || has_same_owner { Commit::Rename } else { Commit::Overwrite })
}
