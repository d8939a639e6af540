//! CUDA's streams and events. A command returns at once, and happens only when it is waited for, so
//! whoever forgets to wait sees stale data.

use std::collections::VecDeque;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::Gpu;
use crate::cuda::{CURRENT, Context, SUCCESS, entry_points, gpu_of};
use crate::objects::{misbehave, put};

const INVALID_CONTEXT: c_int = 201;
const INVALID_HANDLE: c_int = 400;
const ILLEGAL_ADDRESS: c_int = 700;
const LAUNCH_FAILED: c_int = 719;

type Command = Box<dyn FnOnce() -> c_int>;

pub struct Stream {
    context: Context,
    commands: Mutex<VecDeque<Command>>,
    /// Whoever performs commands holds this, so that they stay in order.
    performing: Mutex<()>,
}

/// Its stream, and the moment at which that has reached it.
#[derive(Default)]
struct Event(Option<(*const Stream, Arc<OnceLock<Instant>>)>);

/// A bit for each context in which a kernel has faulted. Every later call there fails.
static POISONED: AtomicUsize = AtomicUsize::new(0);

pub fn poison(context: Context) {
    POISONED.fetch_or(1 << (context % 64), Ordering::Relaxed);
}

fn status_of(context: Context) -> c_int {
    if POISONED.load(Ordering::Relaxed) & 1 << (context % 64) == 0 {
        SUCCESS
    } else {
        ILLEGAL_ADDRESS
    }
}

impl Stream {
    fn push(&self, command: Command) -> c_int {
        match CURRENT.get() {
            0 => return INVALID_CONTEXT,
            other if other != self.context => return INVALID_HANDLE,
            _ => self.commands.lock().unwrap().push_back(command),
        }
        status_of(self.context)
    }

    fn perform_until(&self, is_done: impl Fn() -> bool) -> c_int {
        let (_performing, mut status) = (self.performing.lock().unwrap(), SUCCESS);
        while !is_done() && status_of(self.context) == SUCCESS {
            let Some(command) = self.commands.lock().unwrap().pop_front() else { break };
            status = status.max(command());
        }
        status.max(status_of(self.context))
    }
}

/// Queues a command, which fails if its GPU has a fault.
pub unsafe fn enqueue(stream: *mut Stream, command: impl FnOnce(&'static Gpu) + 'static) -> c_int {
    let stream = unsafe { &*stream };
    let gpu = gpu_of(stream.context);
    stream.push(Box::new(move || {
        misbehave(gpu.fault).map_or_else(|| (command(gpu), SUCCESS).1, |_| LAUNCH_FAILED)
    }))
}

entry_points! {
    fn cuStreamCreate(into: *mut *mut Stream, _: u32) {
        let stream = Stream { context: CURRENT.get(), commands: Mutex::default(), performing: Mutex::default() };
        put(into, Box::into_raw(Box::new(stream)))
    }
    fn cuStreamDestroy_v2(stream: *mut Stream) { drop(Box::from_raw(stream)); SUCCESS }
    fn cuStreamSynchronize(stream: *mut Stream) { (*stream).perform_until(|| false) }
    fn cuLaunchHostFunc(stream: *mut Stream, function: extern "C" fn(*mut c_void), data: *mut c_void) {
        enqueue(stream, move |_| function(data))
    }

    fn cuEventCreate(event: *mut *mut Event, _: u32) { put(event, Box::into_raw(Box::default())) }
    fn cuEventDestroy_v2(event: *mut Event) { drop(Box::from_raw(event)); SUCCESS }
    fn cuEventRecord(event: *mut Event, stream: *mut Stream) {
        let moment = Arc::new(OnceLock::new());
        (*event).0 = Some((stream, moment.clone()));
        (*stream).push(Box::new(move || { moment.get_or_init(Instant::now); SUCCESS }))
    }
    fn cuEventSynchronize(event: *mut Event) {
        let (stream, moment) = (*event).0.as_ref().unwrap();
        (**stream).perform_until(|| moment.get().is_some())
    }
    fn cuEventElapsedTime(milliseconds: *mut f32, start: *mut Event, end: *mut Event) {
        let [start, end] = [start, end].map(|event| *(*event).0.as_ref().unwrap().1.get().unwrap());
        put(milliseconds, (end - start).as_secs_f32() * 1e3)
    }
}
