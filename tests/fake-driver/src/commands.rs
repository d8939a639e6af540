//! What the driver's queues do, and how long that takes.

use std::ffi::c_void;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use opencl_sys::*;

use crate::clock::{preferred_numa_node, spend};
use crate::objects::{Handle, SPEC, allocate, gpu, make, misbehave, object, put};
use crate::{Fault, Gpu};

/// The host memory that is mapped or registered, and so counts as pinned.
pub static PINNED: Mutex<Vec<std::ops::Range<usize>>> = Mutex::new(Vec::new());
static COPIES: AtomicU64 = AtomicU64::new(1);
static IS_LOST: AtomicBool = AtomicBool::new(false);

unsafe fn done(event: *mut Handle, pending: bool) -> cl_int {
    if !event.is_null() {
        unsafe {
            *event = make(0, Vec::new());
            object(*event).pending = pending;
        }
    }
    CL_SUCCESS
}

/// Copies between the host and a device. How many concurrent copies a run makes depends on its
/// threads, so those neither get jitter nor shift that of the others.
pub unsafe fn move_bytes(
    gpu: &Gpu,
    up: bool,
    device: *mut u8,
    host: *mut u8,
    size: usize,
    is_concurrent: bool,
) {
    let start = Instant::now();
    let _alone = SPEC.forbids_overlap.then(lock_out_other_processes);
    let count = COPIES.fetch_add((!is_concurrent).into(), Ordering::Relaxed);
    let share = if up && is_concurrent { gpu.concurrent_upload_share } else { 1.0 };
    if let Some((path, text)) = gpu.on_load.as_ref().filter(|_| count == 1) {
        std::fs::write(path, text).unwrap();
    }
    match (gpu.fault, up) {
        (Some(Fault::Idle), _) => return,
        (_, true) => unsafe { device.copy_from(host, size) },
        (_, false) => unsafe { host.copy_from(device, size) },
    }
    if gpu.fault == Some(Fault::Corrupt) && !up && size > 1000 {
        unsafe { *host.add(size / 3) ^= 0x10 };
    }
    let pinned = PINNED.lock().unwrap().iter().any(|range| range.contains(&host.addr()));
    let far = gpu.far_nodes.iter().find(|(node, _)| Some(*node) == preferred_numa_node());
    let moving_us = gpu.copy_us(size as u64, up, pinned) - gpu.latency_us;
    let set_us = gpu.latency_us + moving_us / share / far.map_or(1.0, |(_, share)| *share);
    let turn = if is_concurrent { 0 } else { count as usize % 5 };
    let jitter = gpu.jitter * [0.0, 1.0, -0.5, 0.5, -1.0][turn];
    let stall_us = if count.is_multiple_of(gpu.stall.0) { gpu.stall.1 } else { 0.0 };
    spend(start, set_us * (1.0 + jitter) + stall_us);
}

/// A lock of this kind belongs to the process, so its own threads may still copy side by side.
fn lock_out_other_processes() -> File {
    let file = File::create("copy.lock").unwrap();
    assert_eq!(unsafe { libc::lockf(file.as_raw_fd(), libc::F_TLOCK, 0) }, 0, "copies overlap");
    file
}

unsafe fn transfer(
    queue: Handle,
    blocking: u32,
    up: bool,
    device: &mut [u8],
    host: *mut u8,
    event: *mut Handle,
) -> cl_int {
    let (gpu, size, device) = (unsafe { gpu(queue) }, device.len(), device.as_mut_ptr());
    if let Some(error) = misbehave(gpu.fault) {
        return error;
    }
    let copy = move || unsafe { move_bytes(gpu, up, device, host, size, blocking == CL_FALSE) };
    let lazy = blocking == CL_FALSE
        && matches!(gpu.fault, Some(Fault::LazyCopies | Fault::CopiesNeedFlush));
    unsafe {
        if lazy {
            object(queue).deferred.push(Box::new(copy))
        } else {
            copy()
        }
        done(event, lazy && gpu.fault == Some(Fault::LazyCopies));
        if lazy && !event.is_null() && gpu.fault == Some(Fault::CopiesNeedFlush) {
            object(*event).waits_for = Some(queue);
        }
        CL_SUCCESS
    }
}

unsafe fn range<'a>(buffer: Handle, offset: usize, size: usize) -> &'a mut [u8] {
    &mut unsafe { object(buffer) }.bytes[offset..offset + size]
}

pub unsafe extern "C" fn read(
    queue: Handle,
    buffer: Handle,
    blocking: u32,
    offset: usize,
    size: usize,
    host: *mut c_void,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
) -> cl_int {
    unsafe { transfer(queue, blocking, false, range(buffer, offset, size), host.cast(), event) }
}

pub unsafe extern "C" fn write(
    queue: Handle,
    buffer: Handle,
    blocking: u32,
    offset: usize,
    size: usize,
    host: *const c_void,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
) -> cl_int {
    unsafe {
        if !allocate(buffer) {
            return CL_MEM_OBJECT_ALLOCATION_FAILURE;
        }
        transfer(queue, blocking, true, range(buffer, offset, size), host.cast_mut().cast(), event)
    }
}

pub unsafe extern "C" fn copy(
    queue: Handle,
    from: Handle,
    to: Handle,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
) -> cl_int {
    let start = Instant::now();
    unsafe {
        // This is a `memmove`. The known clock could take a `memcpy` for a copy on the host.
        let source = range(from, from_offset, size).as_ptr();
        range(to, to_offset, size).as_mut_ptr().copy_from(source, size);
        spend(start, gpu(queue).copy_within_us(size));
        done(event, false)
    }
}

pub unsafe extern "C" fn map(
    _: Handle,
    buffer: Handle,
    _: u32,
    _: u64,
    offset: usize,
    size: usize,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
    status: *mut cl_int,
) -> *mut c_void {
    unsafe {
        let host = range(buffer, offset, size).as_mut_ptr();
        PINNED.lock().unwrap().push(host.addr()..host.addr() + size);
        put(status, done(event, false));
        host.cast()
    }
}

pub unsafe extern "C" fn unmap(
    _: Handle,
    _: Handle,
    host: *mut c_void,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
) -> cl_int {
    PINNED.lock().unwrap().retain(|range| range.start != host.addr());
    unsafe { done(event, false) }
}

pub unsafe extern "C" fn launch(
    queue: Handle,
    kernel: Handle,
    _: u32,
    _: *const usize,
    global: *const usize,
    _: *const usize,
    _: u32,
    _: *const Handle,
    event: *mut Handle,
) -> cl_int {
    unsafe {
        spend(Instant::now(), gpu(queue).launch_us);
        if let (b"affine", &[buffer, offset, factor, term]) =
            (&object(kernel).bytes[..], &object(kernel).arguments[..])
        {
            if !allocate(buffer as Handle) {
                return CL_MEM_OBJECT_ALLOCATION_FAILURE;
            }
            if gpu(queue).fault == Some(Fault::LostInKernel) {
                object(buffer as Handle).is_in_use = true;
                IS_LOST.store(true, Ordering::Relaxed);
            }
            let offset =
                if gpu(queue).fault == Some(Fault::DropOffset) { 0 } else { offset as usize };
            for word in range(buffer as Handle, offset * 4, *global * 4).as_chunks_mut().0 {
                *word = u32::from_ne_bytes(*word)
                    .wrapping_mul(factor as u32)
                    .wrapping_add(term as u32)
                    .to_ne_bytes();
            }
        }
        done(event, false)
    }
}

pub unsafe extern "C" fn flush(queue: Handle) -> cl_int {
    match unsafe { gpu(queue) }.fault {
        Some(Fault::CopiesNeedFlush) => unsafe { finish(queue) },
        _ => CL_SUCCESS,
    }
}

pub unsafe extern "C" fn finish(queue: Handle) -> cl_int {
    std::mem::take(&mut unsafe { object(queue) }.deferred).into_iter().for_each(|copy| copy());
    if IS_LOST.load(Ordering::Relaxed) { CL_OUT_OF_RESOURCES } else { CL_SUCCESS }
}
