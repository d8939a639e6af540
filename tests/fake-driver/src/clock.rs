//! How a command comes to take its set time.

use std::ffi::c_void;
use std::sync::LazyLock;
use std::time::Instant;

type Advance = extern "C" fn(nanoseconds: u64) -> bool;

/// The function that moves the known clock on, if that library is preloaded.
static ADVANCE: LazyLock<Option<Advance>> = LazyLock::new(|| unsafe {
    let found = libc::dlsym(libc::RTLD_DEFAULT, c"known_clock_advance".as_ptr());
    std::mem::transmute::<*mut c_void, Option<Advance>>(found)
});

/// Ends a command that began at `start`. The known clock moves on by exactly `takes_us`, and the
/// real one is waited for.
pub fn spend(start: Instant, takes_us: f64) {
    if !ADVANCE.is_some_and(|advance| advance((takes_us * 1e3).round() as u64)) {
        while start.elapsed().as_secs_f64() * 1e6 < takes_us {}
    }
}

/// The NUMA node that the calling thread has last asked for, if the known clock is there to tell.
pub fn preferred_numa_node() -> Option<usize> {
    let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"known_numa_node".as_ptr()) };
    let ask =
        unsafe { std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> usize>>(found) };
    ask.map(|ask| ask())
}
