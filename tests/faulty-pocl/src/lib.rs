//! An OpenCL driver that lets PoCL do the work, and makes each of its devices a small GPU.
//!
//! Kernels really run, and then take a set time, so that the cards have steady speeds on a busy
//! host. `FAULTY_POCL=1:stuck-bit` gives the second card a fault; `commands` has them all.

#![allow(clippy::missing_safety_doc, reason = "each entry point has its API's contract")]

mod commands;

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

const MEMORY_BYTES: u64 = 8 << 20;
/// The PCI bus of the first card.
const FIRST_BUS: u32 = 3;

struct Pocl {
    platform: usize,
    devices: Vec<usize>,
    /// Its functions, as they were before some were replaced.
    real: cl_icd_dispatch,
}

// SAFETY: the table holds only pointers to functions.
unsafe impl Sync for Pocl {}
unsafe impl Send for Pocl {}

/// Loads PoCL, and puts this driver's functions into the table that all its objects point to.
static POCL: LazyLock<Pocl> = LazyLock::new(|| unsafe {
    let library = libc::dlopen(c"libpocl.so.2".as_ptr(), libc::RTLD_NOW);
    let find: unsafe extern "C" fn(
        *const c_char,
    ) -> unsafe extern "C" fn(
        u32,
        *mut cl_platform_id,
        *mut u32,
    ) -> cl_int =
        std::mem::transmute(libc::dlsym(library, c"clGetExtensionFunctionAddress".as_ptr()));
    let mut platform = null_mut();
    find(c"clIcdGetPlatformIDsKHR".as_ptr())(1, &mut platform, null_mut());
    let table = *platform.cast::<*mut cl_icd_dispatch>();
    let page = table as usize & !4095;
    libc::mprotect(
        page as *mut c_void,
        table.add(1) as usize - page,
        libc::PROT_READ | libc::PROT_WRITE,
    );
    let real = table.read();
    (*table).clGetDeviceInfo = Some(device_info);
    commands::replace_in(&mut *table);

    let (mut devices, mut count) = (vec![0; 16], 0);
    real.clGetDeviceIDs.unwrap()(
        platform,
        CL_DEVICE_TYPE_ALL,
        16,
        devices.as_mut_ptr().cast(),
        &mut count,
    );
    devices.truncate(count as usize);
    Pocl { platform: platform as usize, devices, real }
});

fn number_of(device: cl_device_id) -> u32 {
    POCL.devices.iter().position(|&known| known == device as usize).unwrap() as u32
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    key: cl_device_info,
    room: usize,
    into: *mut c_void,
    size: *mut usize,
) -> cl_int {
    let reply: Vec<u8> = match key {
        CL_DEVICE_TYPE => CL_DEVICE_TYPE_GPU.to_ne_bytes().into(),
        CL_DEVICE_NAME => b"G\0".into(),
        CL_DEVICE_VENDOR_ID => 0x10de_u32.to_ne_bytes().into(),
        CL_DEVICE_HOST_UNIFIED_MEMORY => CL_FALSE.to_ne_bytes().into(),
        CL_DEVICE_GLOBAL_MEM_SIZE | CL_DEVICE_MAX_MEM_ALLOC_SIZE => {
            MEMORY_BYTES.to_ne_bytes().into()
        }
        CL_DEVICE_MAX_COMPUTE_UNITS => 1_u32.to_ne_bytes().into(),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => 2_usize.to_ne_bytes().into(),
        CL_DEVICE_EXTENSIONS => b"cl_khr_fp64 cl_khr_pci_bus_info\0".into(),
        CL_DEVICE_PCI_BUS_INFO_KHR => {
            [0, FIRST_BUS + number_of(device), 0, 0].map(u32::to_ne_bytes).concat()
        }
        _ => return unsafe { POCL.real.clGetDeviceInfo.unwrap()(device, key, room, into, size) },
    };
    unsafe {
        if !size.is_null() {
            *size = reply.len();
        }
        if !into.is_null() {
            into.cast::<u8>().copy_from(reply.as_ptr(), reply.len().min(room));
        }
    }
    CL_SUCCESS
}

unsafe extern "C" fn platforms(room: u32, into: *mut cl_platform_id, count: *mut u32) -> cl_int {
    unsafe {
        if !count.is_null() {
            *count = 1;
        }
        if room > 0 && !into.is_null() {
            *into = POCL.platform as cl_platform_id;
        }
    }
    CL_SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => platforms as *mut c_void,
        b"clGetPlatformInfo" => POCL.real.clGetPlatformInfo.unwrap() as *mut c_void,
        _ => null_mut(),
    }
}
