//! Delays the signals that would end the process, so that a file is never left half replaced.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI32, Ordering};
use std::{mem, ptr};

use parking_lot::Mutex;
use rustix::process::{Signal, getpid, kill_process};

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

const NO_SIGNAL: c_int = 0;

/// What all the guards share, since a signal has one handler for the whole process.
struct Guards {
    alive: usize,
    /// The signals whose default action the first guard replaced.
    intercepted: Vec<c_int>,
}

static GUARDS: Mutex<Guards> = Mutex::new(Guards { alive: 0, intercepted: Vec::new() });

/// The last signal that arrived while it was held back.
static PENDING: AtomicI32 = AtomicI32::new(NO_SIGNAL);

/// While any of these guards lives, a signal that would end the process waits, whichever thread it
/// reaches. A signal that the program handles or ignores is left alone.
pub(crate) struct SignalsHeldBack(());

impl SignalsHeldBack {
    pub(crate) fn new() -> Self {
        let mut guards = GUARDS.lock();
        guards.alive += 1;
        if guards.alive == 1 {
            for signal in ENDING_SIGNALS {
                if has_default_action(signal) && intercept(signal) {
                    guards.intercepted.push(signal);
                }
            }
        }
        Self(())
    }
}

impl Drop for SignalsHeldBack {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock();
        guards.alive -= 1;
        if guards.alive > 0 {
            return;
        }
        for signal in guards.intercepted.drain(..) {
            // SAFETY: the default action is what the signal had before it was intercepted.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        if let Some(signal) = Signal::from_named_raw(PENDING.swap(NO_SIGNAL, Ordering::SeqCst)) {
            _ = kill_process(getpid(), signal);
        }
    }
}

fn has_default_action(signal: c_int) -> bool {
    // SAFETY: a sigaction is plain data, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_DFL
    }
}

/// Has the signal do nothing but be remembered, and returns whether that worked.
fn intercept(signal: c_int) -> bool {
    extern "C" fn remember(signal: c_int) {
        PENDING.store(signal, Ordering::SeqCst);
    }
    // SAFETY: the handler only stores to an atomic, which is allowed at any point of any thread.
    unsafe { libc::signal(signal, remember as *const () as usize) != libc::SIG_ERR }
}
