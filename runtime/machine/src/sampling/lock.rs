//! `fcntl` locks: the kind that works on NFS, that StarPU takes, and that dies with its holder.

use std::fs::File;
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::Location;
use crate::files;
use crate::stopwatch::{POLL_INTERVAL, Stopwatch};

/// StarPU holds a file's lock only while it reads or writes a few lines.
const FILE_PATIENCE: Duration = Duration::from_secs(10);
/// Long enough for a thorough calibration of a large node.
const HOST_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// Returns false on a file system without locks.
fn lock(
    file: &File,
    operation: FlockOperation,
    patience: Duration,
    mut on_wait: Option<&mut dyn FnMut()>,
) -> io::Result<bool> {
    let mut stopwatch = Stopwatch::start();
    loop {
        match fcntl_lock(file, operation) {
            Ok(()) => return Ok(true),
            Err(Errno::AGAIN | Errno::ACCESS) if stopwatch.elapsed() > patience => {
                let message = format!(
                    "another process has held its lock for {} s; `lslocks` shows which",
                    patience.as_secs()
                );
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            Err(Errno::AGAIN | Errno::ACCESS | Errno::INTR) => {
                on_wait.take().into_iter().for_each(|tell| tell())
            }
            Err(_) => return Ok(false),
        }
        // Waiters must leave the cores to the process that is measuring.
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// The right to calibrate one host.
pub(super) struct HostLock {
    _file: File,
    /// False on a file system without locks.
    pub effective: bool,
}

impl HostLock {
    /// Creates the folder if need be. The lock file stays, since removing it would race.
    pub fn acquire(location: &Location, on_wait: &mut dyn FnMut()) -> io::Result<Self> {
        files::create_folders(&location.folder)?;
        let path = location.file("lock");
        let file = match File::create_new(&path) {
            // Whoever may enter the folder may take the lock.
            Ok(file) => {
                _ = file.set_permissions(PermissionsExt::from_mode(0o666));
                file
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => reopen(&path)?,
            Err(error) => return Err(error),
        };
        let effective =
            lock(&file, FlockOperation::NonBlockingLockExclusive, HOST_PATIENCE, Some(on_wait))?;
        Ok(Self { _file: file, effective })
    }
}

/// Opens a lock file that is there already. One that is closed to this user is another's leftover,
/// and is made anew unless that user holds it now.
fn reopen(path: &Path) -> io::Result<File> {
    open_to_lock(path).or_else(|refusal| {
        if let Ok(leftover) = files::open_regular(path) {
            lock(&leftover, FlockOperation::NonBlockingLockShared, HOST_PATIENCE, None)?;
        }
        std::fs::remove_file(path).map_err(|_| refusal)?;
        File::create_new(path)
    })
}

/// An exclusive lock needs a descriptor that may write. Opening a pipe so must not wait.
fn open_to_lock(path: &Path) -> io::Result<File> {
    File::options().append(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Reads a file that StarPU may be rewriting in place.
pub(super) fn read_shared(path: &Path) -> io::Result<Vec<u8>> {
    let file = files::open_regular(path)?;
    lock(&file, FlockOperation::NonBlockingLockShared, FILE_PATIENCE, None)?;
    files::read_limited(file, files::TEXT_LIMIT)
}

/// Waits until StarPU is done with a file, and keeps it out while the result lives.
pub(super) fn hold(path: &Path) -> io::Result<Option<File>> {
    let Ok(file) = open_to_lock(path) else { return Ok(None) };
    lock(&file, FlockOperation::NonBlockingLockExclusive, FILE_PATIENCE, None).map(|_| Some(file))
}
