//! The functions of `libcuda` that are used, each looked up when the library is loaded.
//!
//! Results stay integers, because a newer driver may give one that no enum here would have. Where a
//! function has several versions, its name says which is meant.

#![allow(non_snake_case, reason = "the functions have the library's names")]

use std::ffi::{c_char, c_int, c_uint, c_void};

use libloading::Library;

use super::error::{CudaError, Result};

pub(super) type Device = c_int;
pub(super) type DevicePointer = u64;

/// A context, a stream, an event, a module or a function.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub(super) struct Handle(pub usize);

/// One end of a [`Copy2d`].
#[derive(Default)]
#[repr(C)]
pub(super) struct CopyEnd {
    pub x_bytes: usize,
    pub y: usize,
    pub memory_type: c_uint,
    pub host: usize,
    pub device: DevicePointer,
    pub array: usize,
    pub pitch: usize,
}

/// The header's `CUDA_MEMCPY2D`.
#[repr(C)]
pub(super) struct Copy2d {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub width_bytes: usize,
    pub rows: usize,
}

/// Declares [`Calls`], with a method for each function that turns its result into a `Result`.
macro_rules! calls {
    ($(fn $name:ident($($argument:ident: $type:ty),*);)+) => {
        /// A function that the library lacks fails only when it is called.
        pub(super) struct Calls {
            $($name: Option<unsafe extern "C" fn($($type),*) -> c_int>,)+
        }

        impl Calls {
            pub fn of(library: &'static Library) -> Self {
                Self {
                    // SAFETY: NVIDIA's header gives the function this type, and the library is
                    // never unloaded.
                    $($name: unsafe { library.get(stringify!($name)) }.ok().map(|found| *found),)+
                }
            }

            $(
                /// # Safety
                /// The arguments must be as NVIDIA's manual asks for this function.
                #[allow(clippy::too_many_arguments, reason = "the library decides that")]
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                    // SAFETY: the caller promises that the arguments are right.
                    match self.$name.map(|function| unsafe { function($($argument),*) }) {
                        Some(0) => Ok(()),
                        code => Err(CudaError { call: stringify!($name), code }),
                    }
                }
            )+
        }
    };
}

calls! {
    fn cuInit(flags: c_uint);
    fn cuDriverGetVersion(version: &mut c_int);
    fn cuDeviceGetCount(count: &mut c_int);
    fn cuDeviceGet(device: &mut Device, ordinal: c_int);
    fn cuDeviceGetName(name: *mut u8, room: c_int, device: Device);
    fn cuDeviceGetAttribute(value: &mut c_int, attribute: c_int, device: Device);
    fn cuDeviceGetUuid(uuid: &mut [u8; 16], device: Device);
    fn cuDeviceGetUuid_v2(uuid: &mut [u8; 16], device: Device);
    fn cuDeviceTotalMem_v2(bytes: &mut usize, device: Device);
    fn cuDeviceCanAccessPeer(can: &mut c_int, device: Device, peer: Device);

    fn cuDevicePrimaryCtxRetain(context: &mut Handle, device: Device);
    fn cuDevicePrimaryCtxRelease_v2(device: Device);
    fn cuCtxGetCurrent(context: &mut Handle);
    fn cuCtxSetCurrent(context: Handle);
    fn cuCtxEnablePeerAccess(peer: Handle, flags: c_uint);
    fn cuCtxDisablePeerAccess(peer: Handle);
    fn cuStreamCreate(stream: &mut Handle, flags: c_uint);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamDestroy_v2(stream: Handle);
    fn cuEventCreate(event: &mut Handle, flags: c_uint);
    fn cuEventRecord(event: Handle, stream: Handle);
    fn cuEventSynchronize(event: Handle);
    fn cuEventElapsedTime(milliseconds: &mut f32, start: Handle, end: Handle);
    fn cuEventDestroy_v2(event: Handle);

    fn cuMemAlloc_v2(pointer: &mut DevicePointer, bytes: usize);
    fn cuMemFree_v2(pointer: DevicePointer);
    fn cuMemHostRegister_v2(host: *mut u8, bytes: usize, flags: c_uint);
    fn cuMemHostUnregister(host: *mut u8);
    fn cuMemHostAlloc(host: &mut *mut u8, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(host: *mut u8);

    fn cuMemcpyHtoDAsync_v2(to: DevicePointer, from: *const u8, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: DevicePointer, bytes: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(to: DevicePointer, from: DevicePointer, bytes: usize, stream: Handle);
    fn cuMemcpy2DAsync_v2(copy: &Copy2d, stream: Handle);
    fn cuMemcpyPeerAsync(
        to: DevicePointer,
        to_context: Handle,
        from: DevicePointer,
        from_context: Handle,
        bytes: usize,
        stream: Handle
    );

    fn cuModuleLoadData(module: &mut Handle, image: *const c_char);
    fn cuModuleLoadDataEx(
        module: &mut Handle,
        image: *const u8,
        option_count: c_uint,
        options: *mut c_int,
        values: *mut usize
    );
    fn cuModuleUnload(module: Handle);
    fn cuFuncGetParamInfo(function: Handle, index: usize, offset: &mut usize, bytes: &mut usize);
    fn cuModuleGetFunction(function: &mut Handle, module: Handle, name: *const c_char);
    fn cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    fn cuLaunchKernel(
        function: Handle,
        grid_x: c_uint,
        grid_y: c_uint,
        grid_z: c_uint,
        block_x: c_uint,
        block_y: c_uint,
        block_z: c_uint,
        shared_bytes: c_uint,
        stream: Handle,
        arguments: *mut *mut c_void,
        extra: *mut *mut c_void
    );
}
