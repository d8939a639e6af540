//! The driver's objects, and the calls that make, describe and release them.

use std::ffi::{CStr, c_char, c_void};
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::{Fault, Gpu, Spec, clock, commands, properties};

pub type Handle = *mut c_void;

/// Every kind of object. Loaders need the table first.
#[repr(C)]
pub struct Object {
    table: &'static cl_icd_dispatch,
    pub gpu: usize,
    /// A buffer's contents, or a kernel's name.
    pub bytes: Vec<u8>,
    pub arguments: Vec<u64>,
    /// A queue's copies that wait for it to be finished.
    pub deferred: Vec<Box<dyn FnOnce()>>,
    pub pending: bool,
    /// The queue whose deferred copies an event waits for.
    pub waits_for: Option<Handle>,
    /// What a buffer takes of its device's memory, once it has been used.
    allocated_bytes: usize,
    /// Whether a kernel that never ends is using this buffer.
    pub is_in_use: bool,
    /// The lock that the context of an exclusive device holds.
    lock: Option<File>,
}

pub fn make(gpu: usize, bytes: Vec<u8>) -> Handle {
    Box::into_raw(Box::new(Object {
        table: &TABLE,
        gpu,
        bytes,
        arguments: vec![0; 4],
        deferred: Vec::new(),
        pending: false,
        waits_for: None,
        allocated_bytes: 0,
        is_in_use: false,
        lock: None,
    }))
    .cast()
}

pub unsafe fn object<'a>(handle: Handle) -> &'a mut Object {
    unsafe { &mut *handle.cast() }
}

pub unsafe fn gpu(handle: Handle) -> &'static Gpu {
    &SPEC.devices[unsafe { object(handle) }.gpu]
}

pub unsafe fn put<T>(target: *mut T, value: T) -> cl_int {
    if !target.is_null() {
        unsafe { target.write_unaligned(value) };
    }
    CL_SUCCESS
}

/// The memory of the used buffers, on all devices together.
static ALLOCATED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// Finds memory for a buffer that is about to be used, and tells whether there is any.
pub unsafe fn allocate(handle: Handle) -> bool {
    let (free_bytes, buffer) = unsafe { (gpu(handle).free_bytes, object(handle)) };
    let more = buffer.bytes.len() - buffer.allocated_bytes;
    let fits = ALLOCATED_BYTES.load(Ordering::Relaxed) + more <= free_bytes;
    if fits && more > 0 {
        ALLOCATED_BYTES.fetch_add(more, Ordering::Relaxed);
        buffer.allocated_bytes += more;
    }
    fits
}

fn in_company() -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    maps.lines().filter(|line| line.contains("libfake-") && line.contains("r-xp")).count() > 1
}

extern "C" fn at_exit() {
    match SPEC.fault {
        Some(Fault::CrashAtExit) => _ = misbehave(Some(Fault::Crash)),
        Some(Fault::HangAtExit) => loop {
            std::thread::sleep(std::time::Duration::MAX);
        },
        _ => {}
    }
}

/// Crashes, hangs or gives an error, as the fault says.
pub fn misbehave(fault: Option<Fault>) -> Option<cl_int> {
    match fault? {
        Fault::Crash => std::process::abort(),
        Fault::CrashInCompany if in_company() => std::process::abort(),
        Fault::Hang => loop {
            std::thread::park();
        },
        Fault::Full => Some(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        Fault::Error => Some(CL_OUT_OF_RESOURCES),
        _ => None,
    }
}

static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| unsafe {
    let mut found: libc::Dl_info = std::mem::zeroed();
    libc::dladdr(make as *const c_void, &mut found);
    std::fs::canonicalize(CStr::from_ptr(found.dli_fname).to_str().unwrap()).unwrap()
});

pub static SPEC: LazyLock<Spec> = LazyLock::new(|| {
    let spec: Spec =
        serde_json::from_slice(&std::fs::read(LIBRARY.with_extension("json")).unwrap()).unwrap();
    if let Some(line) = &spec.says {
        eprintln!("{line}");
    }
    unsafe { libc::atexit(at_exit) };
    spec
});

/// The platform, then the devices.
static ROOTS: LazyLock<Vec<usize>> = LazyLock::new(|| {
    [0].into_iter()
        .chain(SPEC.visible_devices())
        .map(|gpu| make(gpu, Vec::new()) as usize)
        .collect()
});

static TABLE: LazyLock<cl_icd_dispatch> = LazyLock::new(|| cl_icd_dispatch {
    clGetPlatformInfo: Some(platform_info),
    clGetDeviceIDs: Some(device_ids),
    clGetDeviceInfo: Some(device_info),
    clCreateContext: Some(create_context),
    clCreateCommandQueue: Some(create_queue),
    clCreateBuffer: Some(create_buffer),
    clCreateProgramWithSource: Some(create_program),
    clBuildProgram: Some(build),
    clGetProgramBuildInfo: Some(build_info),
    clCreateKernel: Some(create_kernel),
    clGetKernelInfo: Some(kernel_info),
    clSetKernelArg: Some(set_argument),
    clGetEventInfo: Some(event_info),
    clGetEventProfilingInfo: Some(unknown_info),
    clGetProgramInfo: Some(unknown_info),
    clReleaseContext: Some(release),
    clReleaseCommandQueue: Some(release),
    clReleaseMemObject: Some(release),
    clReleaseProgram: Some(release),
    clReleaseKernel: Some(release),
    clReleaseEvent: Some(release),
    clEnqueueReadBuffer: Some(commands::read),
    clEnqueueWriteBuffer: Some(commands::write),
    clEnqueueCopyBuffer: Some(commands::copy),
    clEnqueueMapBuffer: Some(commands::map),
    clEnqueueUnmapMemObject: Some(commands::unmap),
    clEnqueueNDRangeKernel: Some(commands::launch),
    clFlush: Some(commands::flush),
    clFinish: Some(commands::finish),
    ..unsafe { std::mem::zeroed() }
});

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *const c_void {
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platform_ids as *const c_void,
        b"clGetPlatformInfo" => platform_info as *const c_void,
        _ => std::ptr::null(),
    }
}

unsafe fn list(all: &[usize], room: u32, into: *mut Handle, count: *mut u32) -> cl_int {
    unsafe {
        all.iter()
            .take(room as usize)
            .enumerate()
            .for_each(|(index, &root)| _ = put(into.add(index), root as Handle));
        put(count, all.len() as u32)
    }
}

unsafe fn answer(reply: &[u8], room: usize, into: *mut c_void, size: *mut usize) -> cl_int {
    unsafe {
        if !into.is_null() {
            into.cast::<u8>().copy_from(reply.as_ptr(), reply.len().min(room));
        }
        put(size, reply.len())
    }
}

unsafe extern "C" fn platform_ids(room: u32, into: *mut Handle, count: *mut u32) -> cl_int {
    unsafe { list(&ROOTS[..1], room, into, count) }
}

unsafe extern "C" fn platform_info(
    _: Handle,
    name: u32,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let text = match name {
        CL_PLATFORM_VERSION => c"OpenCL 1.2 fake",
        CL_PLATFORM_EXTENSIONS => c"cl_khr_icd",
        _ => c"Fake",
    };
    unsafe { answer(text.to_bytes_with_nul(), room, into, size) }
}

unsafe extern "C" fn device_ids(
    _: Handle,
    kinds: u64,
    room: u32,
    into: *mut Handle,
    count: *mut u32,
) -> cl_int {
    let found = if kinds & CL_DEVICE_TYPE_GPU == 0 { &[] } else { &ROOTS[1..] };
    misbehave(SPEC.fault).unwrap_or_else(|| unsafe { list(found, room, into, count) } + if found.is_empty() { CL_DEVICE_NOT_FOUND } else { 0 })
}

unsafe extern "C" fn device_info(
    device: Handle,
    name: u32,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let gpu = unsafe { gpu(device) };
    if name == CL_DEVICE_VENDOR && gpu.fault == Some(Fault::Absurd) {
        return unsafe { put(size, usize::MAX / 2) };
    }
    unsafe { answer(&properties::reply(name, gpu, &SPEC), room, into, size) }
}

unsafe fn child(parent: Handle, bytes: Vec<u8>, status: *mut cl_int) -> Handle {
    unsafe {
        put(status, CL_SUCCESS);
        make(object(parent).gpu, bytes)
    }
}

/// Takes the lock of a GPU that allows one context. The copies of the driver for all the APIs share
/// that of a GPU with a UUID.
pub fn claim(index: usize) -> Result<Option<File>, TryLockError> {
    match SPEC.devices[index].fault {
        Some(Fault::Taken) => Err(TryLockError::WouldBlock),
        Some(Fault::Exclusive) => {
            let own = LIBRARY.with_extension(format!("{index}.lock"));
            let path = SPEC.devices[index].uuid.map_or(own, |uuid| format!("{uuid}.lock").into());
            let lock = File::create(path).unwrap();
            lock.try_lock().map(|()| Some(lock))
        }
        _ => Ok(None),
    }
}

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

unsafe extern "C" fn create_context(
    _: *const isize,
    _: u32,
    devices: *const Handle,
    _: Notify,
    _: Handle,
    status: *mut cl_int,
) -> Handle {
    unsafe {
        let Ok(lock) = claim(object(*devices).gpu) else {
            put(status, CL_INVALID_DEVICE);
            return null_mut();
        };
        let context = child(*devices, Vec::new(), status);
        object(context).lock = lock;
        context
    }
}

unsafe extern "C" fn create_queue(
    context: Handle,
    _: Handle,
    _: u64,
    status: *mut cl_int,
) -> Handle {
    unsafe { child(context, Vec::new(), status) }
}

unsafe extern "C" fn create_buffer(
    context: Handle,
    _: u64,
    size: usize,
    _: Handle,
    status: *mut cl_int,
) -> Handle {
    unsafe { child(context, vec![0xEE; size], status) }
}

unsafe extern "C" fn create_program(
    context: Handle,
    _: u32,
    _: *mut *const c_char,
    _: *const usize,
    status: *mut cl_int,
) -> Handle {
    unsafe { child(context, Vec::new(), status) }
}

unsafe extern "C" fn build(
    _: Handle,
    _: u32,
    _: *const Handle,
    _: *const c_char,
    _: Option<unsafe extern "C" fn(Handle, Handle)>,
    _: Handle,
) -> cl_int {
    if SPEC.fault == Some(Fault::BuildCrashInCompany) && in_company() {
        eprintln!("Option 'h' registered more than once!");
        std::process::abort();
    }
    if SPEC.build_log.is_some() { CL_BUILD_PROGRAM_FAILURE } else { CL_SUCCESS }
}

unsafe extern "C" fn build_info(
    _: Handle,
    _: Handle,
    _: u32,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let log = format!("{}\0", SPEC.build_log.as_deref().unwrap_or_default());
    unsafe { answer(log.as_bytes(), room, into, size) }
}

unsafe extern "C" fn create_kernel(
    program: Handle,
    name: *const c_char,
    status: *mut cl_int,
) -> Handle {
    unsafe {
        match CStr::from_ptr(name).to_bytes() {
            name @ (b"nothing" | b"affine") => child(program, name.to_vec(), status),
            _ => (put(status, CL_INVALID_KERNEL_NAME), null_mut()).1,
        }
    }
}

unsafe extern "C" fn kernel_info(
    kernel: Handle,
    _: u32,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    unsafe {
        answer(&(4 * u32::from(object(kernel).bytes == b"affine")).to_ne_bytes(), room, into, size)
    }
}

unsafe extern "C" fn set_argument(
    kernel: Handle,
    index: u32,
    size: usize,
    value: *const c_void,
) -> cl_int {
    unsafe {
        (&raw mut object(kernel).arguments.as_mut_slice()[index as usize])
            .cast::<u8>()
            .copy_from(value.cast(), size.min(8))
    };
    CL_SUCCESS
}

unsafe extern "C" fn event_info(
    event: Handle,
    _: u32,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let event = unsafe { object(event) };
    let pending = event.pending
        || event.waits_for.is_some_and(|queue| !unsafe { object(queue) }.deferred.is_empty());
    if pending {
        // On the known clock, a caller that polls would otherwise never reach its deadline.
        clock::spend(Instant::now(), 1000.0);
    }
    let status = if pending { CL_QUEUED } else { CL_COMPLETE };
    unsafe { answer(&status.to_ne_bytes(), room, into, size) }
}

unsafe extern "C" fn unknown_info(
    _: Handle,
    _: u32,
    _: usize,
    _: *mut c_void,
    _: *mut usize,
) -> cl_int {
    CL_INVALID_VALUE
}

unsafe extern "C" fn release(handle: Handle) -> cl_int {
    let object = unsafe { Box::from_raw(handle.cast::<Object>()) };
    assert!(!object.is_in_use, "a buffer was released while a kernel was using it");
    ALLOCATED_BYTES.fetch_sub(object.allocated_bytes, Ordering::Relaxed);
    CL_SUCCESS
}
