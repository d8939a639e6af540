//! `clGet*Info` calls, with a bound on the size of a reply.

use std::ffi::c_void;

use super::{Result, during};

const REPLY_LIMIT: usize = 16 << 20;

/// The bytes that `$call` answers after these leading arguments.
macro_rules! query {
    ($call:ident($($argument:expr),+)) => {
        $crate::api::opencl::query::ask(stringify!($call), |size, value, needed| {
            cl3::load_library().as_ref().ok()?.$call($($argument),+, size, value, needed)
        })
    };
}
pub(super) use query;

pub(super) struct Reply(pub Vec<u8>);

pub(super) fn ask(
    name: &'static str,
    call: impl Fn(usize, *mut c_void, *mut usize) -> Option<i32>,
) -> Result<Reply> {
    let check = |status: Option<i32>| match status {
        Some(0) => Ok(()),
        code => Err(during(name)(code.unwrap_or(cl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE))),
    };
    let mut size = 0;
    check(call(0, std::ptr::null_mut(), &raw mut size))?;
    if size > REPLY_LIMIT {
        return Err(during(name)(opencl_sys::CL_OUT_OF_HOST_MEMORY));
    }
    // Drivers store whole words through the pointer.
    let mut words = vec![0u64; size.div_ceil(8)];
    if size > 0 {
        check(call(size, words.as_mut_ptr().cast(), std::ptr::null_mut()))?;
    }
    Ok(Reply(bytemuck::cast_slice(&words)[..size].to_vec()))
}

impl Reply {
    pub fn text(self) -> String {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        String::from_utf8_lossy(text).trim().into()
    }

    /// An integer of 32 or 64 bits; 0 for any other size.
    pub fn number(self) -> u64 {
        match self.0.len() {
            4 => bytemuck::pod_read_unaligned::<u32>(&self.0).into(),
            8 => bytemuck::pod_read_unaligned(&self.0),
            _ => 0,
        }
    }

    pub fn array<T: bytemuck::Pod>(self) -> Option<T> {
        bytemuck::try_pod_read_unaligned(&self.0).ok()
    }
}
