//! A library for `LD_PRELOAD` that makes `starpu` measure the same times on every machine.
//!
//! In a helper process, each thread's monotonic clock stands still until the fake driver calls
//! [`known_clock_advance`] or the thread copies one host buffer to another. The command's process
//! keeps the real monotonic clock, so its deadlines still expire.
//!
//! In both processes the date is fixed, and the host's load comes from the file that
//! `KNOWN_CLOCK_LOADAVG` names. With `KNOWN_CLOCK_IS_REAL` set, helpers keep the real clock too.
//!
//! It also notes the NUMA node that each thread asks for, which need not exist, so that the fake
//! driver can be slower from some nodes.

#![allow(clippy::missing_safety_doc, reason = "each function has the C library's contract")]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

const HELPER_ARGUMENT: &CStr = c"--opencl-helper";
/// This is 15 January 2027, in seconds since 1970.
const DATE: libc::time_t = 1_800_000_000;
const HOST_LATENCY_NS: u64 = 100;
const HOST_BYTES_PER_NS: u64 = 8;
const NS_PER_SECOND: u64 = 1_000_000_000;
const PAGE_BYTES: usize = 4096;

/// The real monotonic time at which this helper started. Other processes leave it unset.
static HELPER_START: OnceLock<libc::time_t> = OnceLock::new();

thread_local! {
    static ELAPSED_NS: Cell<u64> = const { Cell::new(0) };
    static NUMA_NODE: Cell<usize> = const { Cell::new(0) };
}

/// glibc calls this with the program's arguments, before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn(c_int, *const *const c_char) = on_load;

unsafe extern "C" fn on_load(count: c_int, arguments: *const *const c_char) {
    let is_real = !unsafe { libc::getenv(c"KNOWN_CLOCK_IS_REAL".as_ptr()) }.is_null();
    if !is_real && count > 1 && unsafe { CStr::from_ptr(*arguments.add(1)) } == HELPER_ARGUMENT {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        unsafe { real_time(libc::CLOCK_MONOTONIC, &mut now) };
        HELPER_START.get_or_init(|| now.tv_sec);
    }
}

unsafe fn real_time(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    unsafe { libc::syscall(libc::SYS_clock_gettime, clock, time) as c_int }
}

/// Moves the calling thread's clock on. Returns false in a process that keeps the real clock.
#[unsafe(no_mangle)]
pub extern "C" fn known_clock_advance(nanoseconds: u64) -> bool {
    let is_helper = HELPER_START.get().is_some();
    if is_helper {
        ELAPSED_NS.set(ELAPSED_NS.get() + nanoseconds);
    }
    is_helper
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn clock_gettime(clock: libc::clockid_t, time: *mut libc::timespec) -> c_int {
    let known = match (clock, HELPER_START.get()) {
        (libc::CLOCK_REALTIME, _) => libc::timespec { tv_sec: DATE, tv_nsec: 0 },
        (libc::CLOCK_MONOTONIC, Some(start)) => libc::timespec {
            tv_sec: start + (ELAPSED_NS.get() / NS_PER_SECOND) as libc::time_t,
            tv_nsec: (ELAPSED_NS.get() % NS_PER_SECOND) as _,
        },
        _ => return unsafe { real_time(clock, time) },
    };
    unsafe { time.write(known) };
    0
}

/// A copy takes time only if both ends start a page, as the buffers that `starpu` measures do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn memcpy(to: *mut c_void, from: *const c_void, bytes: usize) -> *mut c_void {
    if (to.addr() | from.addr()).is_multiple_of(PAGE_BYTES) {
        known_clock_advance(HOST_LATENCY_NS + bytes as u64 / HOST_BYTES_PER_NS);
    }
    // The compiler could turn a direct call of `memmove` back into a call of this function.
    let memmove: unsafe extern "C" fn(_, _, _) -> _ = libc::memmove;
    unsafe { std::hint::black_box(memmove)(to, from, bytes) }
}

/// Rust's standard library opens files with this function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
    unsafe {
        let is_load = CStr::from_ptr(path) == c"/proc/loadavg";
        let path = if is_load { libc::getenv(c"KNOWN_CLOCK_LOADAVG".as_ptr()) } else { path };
        libc::openat64(libc::AT_FDCWD, path, flags, mode)
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn known_numa_node() -> usize {
    NUMA_NODE.get()
}

/// The C library's function is variadic, and takes up to six arguments in the same registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    type Syscall = unsafe extern "C" fn(c_long, ...) -> c_long;
    static REAL: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
    unsafe {
        if number == libc::SYS_set_mempolicy {
            NUMA_NODE.set((b as *const u64).read().trailing_zeros() as usize);
        }
        // A `OnceLock` could wait, and would call this function to do so.
        if REAL.load(Ordering::Relaxed).is_null() {
            REAL.store(libc::dlsym(libc::RTLD_NEXT, c"syscall".as_ptr()), Ordering::Relaxed);
        }
        std::mem::transmute::<*mut c_void, Syscall>(REAL.load(Ordering::Relaxed))(
            number, a, b, c, d, e, f,
        )
    }
}
