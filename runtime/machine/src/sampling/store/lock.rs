//! Locks a host against a second calibration, and single files against StarPU.
//!
//! These are `fcntl` locks, because those work on NFS, end with the process that holds them, and
//! are the kind that StarPU takes.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::time::Duration;

use rustix::fs::FlockOperation::{self, NonBlockingLockExclusive, NonBlockingLockShared};
use rustix::fs::fcntl_lock;
use rustix::io::Errno;

use super::extension;
use super::location::Location;
use crate::files;
use crate::stopwatch::{POLL_INTERVAL, Stopwatch};

/// StarPU holds a file's lock only while it reads or writes a few lines.
const FILE_TIMEOUT: Duration = Duration::from_secs(10);
/// This is long enough for a thorough calibration of a large node.
const HOST_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Whoever may enter the folder may take the host's lock.
const LOCK_FILE_MODE: u32 = 0o666;

/// The right to calibrate one host, which lasts until this is dropped.
pub struct HostLock {
    _file: File,
    state: LockState,
}

#[derive(PartialEq)]
enum LockState {
    Held,
    /// The file system has no locks, so work goes on without one.
    Unsupported,
}

impl HostLock {
    /// Waits for the lock, and calls `on_wait` once if another process has it.
    ///
    /// The folder is created if need be. The lock file is left there afterwards, because removing
    /// it would let two processes lock two different files of that name.
    pub fn acquire(location: &Location, on_wait: impl FnOnce()) -> io::Result<Self> {
        files::create_folders(&location.folder)?;
        let file = open_lock_file(&location.file(extension::LOCK))?;
        let state = wait_for_lock(&file, NonBlockingLockExclusive, HOST_TIMEOUT, on_wait)?;
        Ok(Self { _file: file, state })
    }

    /// Whether other processes are really kept out. On a file system without locks they are not.
    pub fn is_effective(&self) -> bool {
        self.state == LockState::Held
    }
}

/// Reads a file that StarPU may be rewriting in place.
pub fn read_under_lock(path: &Path) -> io::Result<Vec<u8>> {
    let file = files::open_regular(path)?;
    wait_for_lock(&file, NonBlockingLockShared, FILE_TIMEOUT, || {})?;
    files::read_limited(file, files::TEXT_LIMIT)
}

/// Waits until StarPU is done with a file, and keeps it out until the result is dropped. The result
/// is `None` for a file that is absent or cannot be opened.
pub(super) fn keep_starpu_out(path: &Path) -> io::Result<Option<File>> {
    let Ok(file) = open_for_locking(path) else { return Ok(None) };
    wait_for_lock(&file, NonBlockingLockExclusive, FILE_TIMEOUT, || {})?;
    Ok(Some(file))
}

fn open_lock_file(path: &Path) -> io::Result<File> {
    match File::create_new(path) {
        Ok(file) => {
            _ = file.set_permissions(Permissions::from_mode(LOCK_FILE_MODE));
            Ok(file)
        }
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            open_for_locking(path).or_else(|refusal| recreate_lock_file(path, refusal))
        }
        Err(error) => Err(error),
    }
}

/// Replaces a lock file that another user left and that this user may not write. If the other user
/// is calibrating, it waits for that to end.
fn recreate_lock_file(path: &Path, refusal: io::Error) -> io::Result<File> {
    if let Ok(leftover) = files::open_regular(path) {
        wait_for_lock(&leftover, NonBlockingLockShared, HOST_TIMEOUT, || {})?;
    }
    std::fs::remove_file(path).map_err(|_| refusal)?;
    File::create_new(path)
}

/// An exclusive lock needs a descriptor that may write. `O_NONBLOCK` keeps the call from waiting
/// for a reader if the path turns out to be a pipe.
fn open_for_locking(path: &Path) -> io::Result<File> {
    File::options().append(true).custom_flags(libc::O_NONBLOCK).open(path)
}

/// Tries a lock that does not block until it is granted or the time is up.
fn wait_for_lock(
    file: &File,
    operation: FlockOperation,
    timeout: Duration,
    on_wait: impl FnOnce(),
) -> io::Result<LockState> {
    let mut stopwatch = Stopwatch::start();
    let mut on_first_wait = Some(on_wait);
    loop {
        match fcntl_lock(file, operation) {
            Ok(()) => return Ok(LockState::Held),
            Err(Errno::AGAIN | Errno::ACCESS) if stopwatch.elapsed() > timeout => {
                let message = format!(
                    "another process has held its lock for {} s; `lslocks` shows which",
                    timeout.as_secs()
                );
                return Err(io::Error::new(io::ErrorKind::TimedOut, message));
            }
            Err(Errno::AGAIN | Errno::ACCESS | Errno::INTR) => {}
            Err(_) => return Ok(LockState::Unsupported),
        }
        if let Some(on_wait) = on_first_wait.take() {
            on_wait();
        }
        // A process that waits must leave the cores to the one that is measuring.
        std::thread::sleep(POLL_INTERVAL);
    }
}
