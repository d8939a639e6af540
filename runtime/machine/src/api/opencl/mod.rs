//! A thin layer over OpenCL that never panics on what a driver answers.
//!
//! It stands on `cl3`, the function layer of the opencl3 project. opencl3's own wrappers panic
//! when a release fails and trust the size of every reply, and broken drivers are our business.

mod context;
mod device;
mod image;
mod program;
mod query;
pub mod registry;
pub mod wire;

use std::ffi::c_void;

pub use context::{Buffer, Context, Event, Queue, Region};
pub(crate) use device::list;
pub use device::{DeviceId, device};
pub use image::ImageShape;
pub use image::{Addressing, Filter, ImageFormat, Sampler};
pub use program::WorkSize;
pub use program::{AddressSpace, Kernel, Parameter, Program, Signature};

/// A call that the driver refused.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{call} failed with {} ({code})", cl3::error_codes::error_text(*code))]
pub struct Refusal {
    call: &'static str,
    pub code: i32,
}

impl From<Refusal> for String {
    fn from(error: Refusal) -> Self {
        error.to_string()
    }
}

type Result<T> = std::result::Result<T, Refusal>;

/// Names the call in a status code.
fn during(call: &'static str) -> impl Fn(i32) -> Refusal {
    move |code| Refusal { call, code }
}

/// One reference to a driver's object.
struct Owned {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> std::result::Result<(), i32>,
}

// SAFETY: every OpenCL call is thread-safe except clSetKernelArg, for which `Kernel` takes `&mut`.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this reference is ours and is released once. A failure can only leak it.
        _ = unsafe { (self.release)(self.raw) };
    }
}
