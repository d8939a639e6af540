//! OpenCL: finding its drivers and devices, and the objects that compute on them.
//!
//! `discovery` and `transfers` implement the seam's two traits. Discovery draws on `loader`,
//! `registry` and `unregistered` for the drivers, on `device` and `describe` for the devices, on
//! `starpu` for what StarPU makes of them, and on `explain`, `bad_loader` and `families` for what
//! is missing. Transfers draws on `pinned`.
//!
//! The objects (`context`, `buffer`, `image`, `sampler`, `queue`, `event`, `program`, `kernel`)
//! wrap those of the opencl3 crate. Broken drivers are this project's business, so nothing here
//! panics on what a driver answers: `handle` releases objects quietly, `query` bounds the size of
//! a reply, and `error` names the call that failed.

mod bad_loader;
mod buffer;
mod context;
mod describe;
mod device;
mod discovery;
mod error;
mod event;
mod explain;
mod families;
mod handle;
mod image;
mod image_format;
mod kernel;
mod kernels;
pub mod loader;
mod pinned;
mod program;
mod query;
mod queue;
pub mod registry;
mod sampler;
mod starpu;
mod transfers;
mod unregistered;

pub use buffer::Buffer;
pub use context::Context;
pub use device::{DeviceId, device};
pub(super) use discovery::Drivers;
pub use error::ClError;
pub(super) use transfers::open;

pub use event::Event;
pub use image::{ImageAccess, ImageShape};
pub use image_format::ImageFormat;
pub use kernel::{AddressSpace, Kernel, Parameter, Signature, WorkSize};
pub use program::{BuildError, Program};
pub use queue::Queue;
pub use sampler::{Addressing, Filter, Sampler};
