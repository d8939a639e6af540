//! OpenCL: finding its drivers and devices, and the objects that compute on them.
//!
//! The objects (`context`, `buffer`, `image`, `sampler`, `queue`, `event`, `program`, `kernel`)
//! wrap those of the opencl3 crate. Broken drivers are this project's business, so nothing here
//! panics on what a driver answers: `handle` releases objects quietly, `query` bounds the size of
//! a reply, and `error` names the call that failed.

mod buffer;
mod context;
mod device;
mod error;
mod event;
mod handle;
mod image;
mod image_format;
mod kernel;
mod program;
mod query;
mod queue;
mod region;
pub mod registry;
mod sampler;

pub use buffer::Buffer;
pub use context::Context;
pub(crate) use device::list;
pub use device::{DeviceId, device};
pub use error::ClError;
use error::{Result, during};
pub use event::Event;
pub use image::{ImageAccess, ImageShape};
pub use image_format::ImageFormat;
pub use kernel::{AddressSpace, Kernel, Parameter, Signature, WorkSize};
pub use program::{BuildError, Program};
pub use queue::Queue;
pub use region::Region;
pub use sampler::{Addressing, Filter, Sampler};
