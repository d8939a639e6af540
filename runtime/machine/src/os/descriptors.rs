//! Access to a file descriptor that is known only by its number.

use std::fs::File;
use std::io;
use std::os::fd::{FromRawFd, RawFd};

/// A duplicate must not take the place of a standard stream that happens to be closed.
const FIRST_NON_STANDARD: RawFd = 3;

/// Returns a second descriptor for the same open file, which shares its position.
pub fn duplicate_descriptor(number: RawFd) -> io::Result<File> {
    // SAFETY: the kernel checks the number, and does not disturb the first descriptor.
    let duplicate = unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, FIRST_NON_STANDARD) };
    if duplicate < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor has just been made, so nothing else owns it.
    Ok(unsafe { File::from_raw_fd(duplicate) })
}
