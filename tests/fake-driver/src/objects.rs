//! The driver's objects, and the calls that make, describe and release them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::time::Instant;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::{Fault, Gpu, Spec, clock, commands};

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
}

pub fn make(gpu: usize, bytes: Vec<u8>) -> Handle {
    Box::into_raw(Box::new(Object {
        table: &TABLE,
        gpu,
        bytes,
        arguments: vec![0; 4],
        deferred: Vec::new(),
        pending: false,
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

/// Crashes, hangs or gives an error, as the fault says.
pub fn misbehave(fault: Option<Fault>) -> Option<cl_int> {
    let in_company = || {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().filter(|line| line.contains("libfake-") && line.contains("r-xp")).count() > 1
    };
    match fault? {
        Fault::Crash => std::process::abort(),
        Fault::CrashInCompany if in_company() => std::process::abort(),
        Fault::Hang => loop {
            std::thread::park();
        },
        Fault::Error => Some(CL_OUT_OF_RESOURCES),
        _ => None,
    }
}

static SPEC: LazyLock<Spec> = LazyLock::new(|| unsafe {
    let mut found: libc::Dl_info = std::mem::zeroed();
    libc::dladdr(make as *const c_void, &mut found);
    let library = std::path::Path::new(CStr::from_ptr(found.dli_fname).to_str().unwrap());
    serde_json::from_slice(&std::fs::read(library.with_extension("json")).unwrap()).unwrap()
});

/// The platform, then the devices.
static ROOTS: LazyLock<Vec<usize>> = LazyLock::new(|| {
    [0].into_iter().chain(0..SPEC.devices.len()).map(|gpu| make(gpu, Vec::new()) as usize).collect()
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
    let absurd = gpu.fault == Some(Fault::Absurd);
    let (text, word, long) = (
        |text: &str| format!("{text}\0").into_bytes(),
        |word: u32| word.to_ne_bytes().to_vec(),
        |long: u64| long.to_ne_bytes().to_vec(),
    );
    let reply = match name {
        CL_DEVICE_VENDOR if absurd => return unsafe { put(size, usize::MAX / 2) },
        CL_DEVICE_NAME if absurd => b"\x1b[2J\xff\xfe no terminator".to_vec(),
        CL_DEVICE_PCI_BUS_INFO_KHR | CL_DEVICE_MEM_BASE_ADDR_ALIGN if absurd => vec![7; 3],
        CL_DEVICE_GLOBAL_MEM_SIZE | CL_DEVICE_MAX_MEM_ALLOC_SIZE if absurd => long(u64::MAX),
        CL_DEVICE_NAME => text(&gpu.name),
        CL_DEVICE_VENDOR => text("Fake"),
        CL_DEVICE_VERSION | CL_DEVICE_OPENCL_C_VERSION => text("OpenCL 1.2"),
        CL_DRIVER_VERSION => text(&SPEC.driver_version),
        CL_DEVICE_EXTENSIONS => text(gpu.pci_bus.map_or("", |_| "cl_khr_pci_bus_info")),
        CL_DEVICE_PCI_BUS_INFO_KHR => [0, gpu.pci_bus.unwrap_or(0), 0, 0].map(word).concat(),
        CL_DEVICE_TYPE => long(CL_DEVICE_TYPE_GPU),
        CL_DEVICE_VENDOR_ID => word(0x10de),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE => word(1),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => word(4096),
        CL_DEVICE_GLOBAL_MEM_SIZE => long(gpu.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => long(gpu.memory_bytes / 4),
        _ => long(0),
    };
    unsafe { answer(&reply, room, into, size) }
}

unsafe fn child(parent: Handle, bytes: Vec<u8>, status: *mut cl_int) -> Handle {
    unsafe {
        put(status, CL_SUCCESS);
        make(object(parent).gpu, bytes)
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
    unsafe { child(*devices, Vec::new(), status) }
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
    CL_SUCCESS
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
    let pending = unsafe { object(event) }.pending;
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
    drop(unsafe { Box::from_raw(handle.cast::<Object>()) });
    CL_SUCCESS
}
