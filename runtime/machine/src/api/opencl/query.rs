//! The `clGet*Info` calls, with a bound on the size of a reply.
//!
//! opencl3's getters allocate whatever size a driver announces, so a broken driver could abort the
//! process. These go to the loader's functions directly.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl3::error_codes::{CL_OUT_OF_HOST_MEMORY, CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::error::{ClError, Result};

const MAX_REPLY_BYTES: usize = 16 << 20;

/// Makes a `clGet*Info` call and returns its [`Reply`]. The three last arguments, which receive
/// the reply, are left out: `query!(clGetDeviceInfo(device, CL_DEVICE_NAME))`.
macro_rules! query {
    ($call:ident($($argument:expr),+)) => {
        $crate::api::opencl::query::ask(stringify!($call), |size, value, needed| {
            cl3::load_library().as_ref().ok()?.$call($($argument),+, size, value, needed)
        })
    };
}
pub(super) use query;

/// The bytes that a driver answered, which may not be of the size that the standard says.
pub(super) struct Reply(Vec<u8>);

/// Asks for the size of a reply, and then for the reply. `call` returns the driver's status, or
/// `None` if the loader lacks the function.
pub(super) fn ask(
    name: &'static str,
    call: impl Fn(usize, *mut c_void, *mut usize) -> Option<i32>,
) -> Result<Reply> {
    let check = |status: Option<i32>| match status {
        Some(CL_SUCCESS) => Ok(()),
        Some(code) => Err(ClError::new(name, code)),
        None => Err(ClError::new(name, DLOPEN_FUNCTION_NOT_AVAILABLE)),
    };
    let mut size = 0;
    check(call(0, null_mut(), &raw mut size))?;
    if size > MAX_REPLY_BYTES {
        return Err(ClError::new(name, CL_OUT_OF_HOST_MEMORY));
    }
    // Drivers store whole words through the pointer, so it must be aligned for them.
    let mut words = vec![0u64; size.div_ceil(size_of::<u64>())];
    if size > 0 {
        check(call(size, words.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(Reply(bytemuck::cast_slice(&words)[..size].to_vec()))
}

impl Reply {
    /// Reads the text up to the first NUL, without the spaces that some drivers pad it with.
    pub(super) fn text(self) -> String {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).trim().into()
    }

    /// Reads an integer of 32 or 64 bits. A reply of any other size reads as 0.
    pub(super) fn number(self) -> u64 {
        match self.0.len() {
            4 => bytemuck::pod_read_unaligned::<u32>(&self.0).into(),
            8 => bytemuck::pod_read_unaligned::<u64>(&self.0),
            _ => 0,
        }
    }

    /// Reads a value of a fixed size, if the reply has exactly that size.
    pub(super) fn array<T: bytemuck::Pod>(self) -> Option<T> {
        bytemuck::try_pod_read_unaligned(&self.0).ok()
    }
}
