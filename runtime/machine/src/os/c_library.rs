//! The C library's allocator and output streams, which drivers share with us.

/// Gives freed memory back to the system. glibc would keep it in pieces that the next large aligned
/// buffer does not fit in.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// Flushes C's output streams, where drivers leave what a kernel printed.
pub(crate) fn flush_c_streams() {
    // SAFETY: `fflush` takes a null stream to mean every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
