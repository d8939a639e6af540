//! The few system calls that have no safe wrapper: NUMA placement, signals, C's streams and
//! the dynamic linker.

use std::ffi::{OsStr, c_int, c_ulong};
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::{AtomicI32, Ordering};
use std::{io, mem, ptr};

use parking_lot::Mutex;
use rustix::process::Signal;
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

/// The signals that people and batch systems end a process with.
const ENDING_SIGNALS: [c_int; 9] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
    libc::SIGXFSZ,
];
/// How many [`SignalsHeldBack`] are alive, and the signals that the first of them took over.
static HOLDERS: Mutex<(usize, Vec<c_int>)> = Mutex::new((0, Vec::new()));
static HELD_SIGNAL: AtomicI32 = AtomicI32::new(0);

/// While any of these lives, a signal that would end the process waits, whichever thread it reaches.
/// A signal that the program handles or ignores is left alone.
pub struct SignalsHeldBack(());

impl SignalsHeldBack {
    pub fn new() -> Self {
        extern "C" fn remember(signal: c_int) {
            HELD_SIGNAL.store(signal, Ordering::SeqCst);
        }
        let (holders, taken_over) = &mut *HOLDERS.lock();
        *holders += 1;
        if *holders == 1 {
            // SAFETY: a sigaction is plain data, and the handler only stores to an atomic.
            taken_over.extend(ENDING_SIGNALS.into_iter().filter(|&signal| unsafe {
                let mut current: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut current) == 0
                    && current.sa_sigaction == libc::SIG_DFL
                    && libc::signal(signal, remember as *const () as usize) != libc::SIG_ERR
            }));
        }
        Self(())
    }
}

impl Drop for SignalsHeldBack {
    fn drop(&mut self) {
        let (holders, taken_over) = &mut *HOLDERS.lock();
        *holders -= 1;
        if *holders > 0 {
            return;
        }
        for signal in taken_over.drain(..) {
            // SAFETY: this restores the action that the signal had.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        if let Some(signal) = Signal::from_named_raw(HELD_SIGNAL.swap(0, Ordering::SeqCst)) {
            _ = rustix::process::kill_process(rustix::process::getpid(), signal);
        }
    }
}

/// A second descriptor for the same open file, which shares its position.
pub fn duplicate_descriptor(number: RawFd) -> io::Result<File> {
    // SAFETY: the kernel checks the number, and the first descriptor is not disturbed.
    match unsafe { libc::fcntl(number, libc::F_DUPFD_CLOEXEC, 3) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor has just been made, so nothing else owns it.
        duplicate => Ok(unsafe { File::from_raw_fd(duplicate) }),
    }
}

/// Gives freed memory back to the system. glibc would keep it in pieces that the next large aligned
/// buffer does not fit in.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0)
    };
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
