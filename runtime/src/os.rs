//! The few system calls that have no safe wrapper: NUMA placement, signal masks, C's streams and
//! the dynamic linker.

use std::ffi::{OsStr, c_ulong};
use std::{mem, ptr};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// Binds the calling thread to the CPUs with these OS indexes, and says whether that took.
pub fn bind_thread(cpus: &[usize]) -> bool {
    let mut set = CpuSet::new();
    cpus.iter().filter(|&&cpu| cpu < CpuSet::MAX_CPU).for_each(|&cpu| set.set(cpu));
    sched_setaffinity(None, &set).is_ok() && sched_getaffinity(None).is_ok_and(|now| now == set)
}

/// Has the calling thread take new pages from this NUMA node while it has any. A strict policy
/// would get the process killed on a full node; [`node_of`] tells where the pages went.
pub fn prefer_node(node: usize) {
    const MPOL_PREFERRED: libc::c_long = 1;
    let bits = c_ulong::BITS as usize;
    let mut mask: Vec<c_ulong> = vec![0; node / bits + 2];
    mask[node / bits] = 1 << (node % bits);
    // SAFETY: the kernel reads no more bits from `mask` than the count given, which it holds.
    unsafe {
        libc::syscall(libc::SYS_set_mempolicy, MPOL_PREFERRED, mask.as_ptr(), mask.len() * bits)
    };
}

/// The NUMA node that holds `byte`, where the kernel will tell.
pub fn node_of(byte: &u8) -> Option<usize> {
    const NODE_OF_ADDRESS: libc::c_long = 1 | 2; // MPOL_F_NODE | MPOL_F_ADDR
    let mut node: libc::c_int = -1;
    let (no_mask, address) = (ptr::null_mut::<c_ulong>(), ptr::from_ref(byte));
    // SAFETY: the kernel writes one int to `node` and only looks `address` up.
    let status = unsafe {
        libc::syscall(
            libc::SYS_get_mempolicy,
            &raw mut node,
            no_mask,
            0usize,
            address,
            NODE_OF_ADDRESS,
        )
    };
    usize::try_from(node).ok().filter(|_| status == 0)
}

/// Runs `work` with this thread's signals held back, so that Ctrl-C lands before it or after it.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: a sigset_t is plain data, and both sets outlive the calls.
    let previous = unsafe {
        let (mut all, mut previous) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut previous);
        previous
    };
    let result = work();
    // SAFETY: `previous` is the mask that the call above returned.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &previous, ptr::null_mut()) };
    result
}

/// Flushes C's output streams, where drivers leave a kernel's `printf`.
pub fn flush_c_streams() {
    // SAFETY: a null stream means every open stream.
    unsafe { libc::fflush(ptr::null_mut()) };
}

/// Loads a library for good, and says whether it has the entry point of an OpenCL driver. The
/// error is the dynamic linker's own. For helper processes only: the library's code runs.
pub fn load_driver(library: &OsStr) -> Result<bool, String> {
    // SAFETY: the OpenCL loader has been asked to run this library's initialisers already.
    let loaded = unsafe { libloading::Library::new(library) }.map_err(|error| {
        std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
    })?;
    // SAFETY: the symbol is looked up, never used.
    let found = unsafe { loaded.get::<*const ()>("clGetExtensionFunctionAddress") }.is_ok();
    mem::forget(loaded);
    Ok(found)
}

/// The file that the loaded library whose name starts with `prefix` came from.
pub fn loaded_library(prefix: &str) -> Option<String> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| line.find('/').map(|start| &line[start..]));
    paths
        .find(|path| path.rsplit('/').next().is_some_and(|name| name.starts_with(prefix)))
        .map(Into::into)
}
