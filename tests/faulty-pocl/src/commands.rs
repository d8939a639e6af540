//! The launches of `burn-in`'s kernels, with their set times and their faults.

use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::{POCL, number_of};

const ROUND_TIME: Duration = Duration::from_millis(2);
const MEMORY_BYTES_PER_S: f64 = 1e8;
/// A fault that comes after a while comes this long after the first launch.
const A_WHILE: Duration = Duration::from_secs(5);
/// The words of memory that are faulty, in the first buffer.
const BAD_WORDS: [usize; 2] = [0x40, 0x440];
/// Where the tally of the second group lies among the reports, in words.
const SECOND_TALLY: usize = 8 + 2;
const SWEEP_PARAMETERS: usize = 13;

thread_local! {
    /// The arguments that this thread has set last, all of which have 64 bits.
    static ARGUMENTS: RefCell<Vec<u64>> = const { RefCell::new(Vec::new()) };
}

pub fn replace_in(table: &mut cl_icd_dispatch) {
    table.clSetKernelArg = Some(set_argument);
    table.clEnqueueNDRangeKernel = Some(launch);
}

unsafe extern "C" fn set_argument(
    kernel: cl_kernel,
    index: u32,
    size: usize,
    value: *const c_void,
) -> cl_int {
    ARGUMENTS.with_borrow_mut(|arguments| {
        arguments.truncate(index as usize);
        arguments.push(if size == 8 && !value.is_null() {
            unsafe { value.cast::<u64>().read_unaligned() }
        } else {
            0
        });
    });
    unsafe { POCL.real.clSetKernelArg.unwrap()(kernel, index, size, value) }
}

/// The fault of the card that a queue belongs to.
fn fault(queue: cl_command_queue) -> String {
    let mut device: cl_device_id = null_mut();
    unsafe {
        POCL.real.clGetCommandQueueInfo.unwrap()(
            queue,
            CL_QUEUE_DEVICE,
            8,
            (&raw mut device).cast(),
            null_mut(),
        )
    };
    let setting = std::env::var("FAULTY_POCL").unwrap_or_default();
    setting.strip_prefix(&format!("{}:", number_of(device))).unwrap_or_default().into()
}

/// Reads one word of a buffer, and writes another from it.
fn rewrite(
    queue: cl_command_queue,
    buffer: u64,
    [from, to]: [usize; 2],
    change: impl Fn(u64) -> u64,
) {
    let (buffer, mut word) = (buffer as cl_mem, 0);
    unsafe {
        POCL.real.clEnqueueReadBuffer.unwrap()(
            queue,
            buffer,
            CL_TRUE,
            8 * from,
            8,
            (&raw mut word).cast(),
            0,
            null(),
            null_mut(),
        );
        word = change(word);
        POCL.real.clEnqueueWriteBuffer.unwrap()(
            queue,
            buffer,
            CL_TRUE,
            8 * to,
            8,
            (&raw const word).cast(),
            0,
            null(),
            null_mut(),
        );
    }
}

unsafe extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    waits: u32,
    wait_for: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    static FIRST_LAUNCH: OnceLock<Instant> = OnceLock::new();
    static HAS_FLIPPED: AtomicBool = AtomicBool::new(false);
    let (fault, start, arguments) = (fault(queue), Instant::now(), ARGUMENTS.take());
    if fault == "idle" {
        return unsafe {
            POCL.real.clEnqueueMarkerWithWaitList.unwrap()(queue, waits, wait_for, event)
        };
    }
    let status = unsafe {
        POCL.real.clEnqueueNDRangeKernel.unwrap()(
            queue, kernel, dimensions, offset, global, local, waits, wait_for, event,
        )
    };
    unsafe { POCL.real.clFinish.unwrap()(queue) };
    // `amount` is the number of a sweep's vectors, or of another kernel's rounds.
    let [data, reports, _nonce, amount, base, ..] = arguments[..] else { return status };
    let is_late = FIRST_LAUNCH.get_or_init(Instant::now).elapsed() > A_WHILE;
    let is_sweep = arguments.len() == SWEEP_PARAMETERS;
    match fault.as_str() {
        "stuck-bit" if is_sweep && base == 0 => {
            rewrite(queue, data, [BAD_WORDS[0]; 2], |word| word | 1 << 37)
        }
        "alias" if is_sweep && base == 0 => rewrite(queue, data, BAD_WORDS, |word| word),
        "bad-unit" if !is_sweep => rewrite(queue, reports, [SECOND_TALLY; 2], |tally| tally ^ 1),
        "flip-once" if !is_sweep && is_late && !HAS_FLIPPED.swap(true, Ordering::Relaxed) => {
            rewrite(queue, reports, [SECOND_TALLY; 2], |tally| tally ^ 1);
        }
        "hang" if is_late => loop {
            std::thread::park();
        },
        "says-late" if is_late => std::fs::write("late", std::process::id().to_string()).unwrap(),
        "crash" if is_late => std::process::abort(),
        _ => {}
    }
    let time = if is_sweep {
        Duration::from_secs_f64(16.0 * amount as f64 / MEMORY_BYTES_PER_S)
    } else {
        ROUND_TIME * amount as u32
    };
    let factor = if fault == "slow" || (fault == "slows" && is_late) { 6 } else { 1 };
    std::thread::sleep((time * factor).saturating_sub(start.elapsed()));
    status
}
