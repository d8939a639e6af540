//! OpenCL devices.
//!
//! `device` implements the trait. A codelet gets a `task`, and launches a kernel of a `program`
//! with a `work_size` and each `argument`. `image` has the formats of images and their samplers.

mod argument;
mod device;
mod image;
mod program;
mod task;
mod work_size;

pub use argument::{Argument, Image, Piece};
pub(super) use device::describe;
pub(crate) use device::implementation;
pub use image::{Addressing, Filter, ImageFormat, Sampler};
pub use program::Program;
pub use task::DeviceTask;
pub use work_size::WorkSize;
