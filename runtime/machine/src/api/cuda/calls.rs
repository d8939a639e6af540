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

/// A context, a stream, a module or a function.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub(super) struct Handle(usize);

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
    fn cuCtxSetCurrent(context: Handle);
    fn cuCtxEnablePeerAccess(peer: Handle, flags: c_uint);
    fn cuCtxDisablePeerAccess(peer: Handle);
    fn cuStreamCreate(stream: &mut Handle, flags: c_uint);
    fn cuStreamSynchronize(stream: Handle);
    fn cuStreamDestroy_v2(stream: Handle);

    fn cuMemAlloc_v2(pointer: &mut DevicePointer, bytes: usize);
    fn cuMemFree_v2(pointer: DevicePointer);
    fn cuMemHostRegister_v2(host: *mut u8, bytes: usize, flags: c_uint);
    fn cuMemHostUnregister(host: *mut u8);
    fn cuMemHostAlloc(host: &mut *mut u8, bytes: usize, flags: c_uint);
    fn cuMemFreeHost(host: *mut u8);

    fn cuMemcpyHtoDAsync_v2(to: DevicePointer, from: *const u8, bytes: usize, stream: Handle);
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: DevicePointer, bytes: usize, stream: Handle);
    fn cuMemcpyDtoDAsync_v2(to: DevicePointer, from: DevicePointer, bytes: usize, stream: Handle);
    fn cuMemcpyPeerAsync(
        to: DevicePointer,
        to_context: Handle,
        from: DevicePointer,
        from_context: Handle,
        bytes: usize,
        stream: Handle
    );

    fn cuModuleLoadData(module: &mut Handle, image: *const c_char);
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
