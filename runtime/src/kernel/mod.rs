//! What a codelet says about the OpenCL kernels that it launches. None of these types belongs to a
//! device, so they can be made before any runtime starts.
//!
//! `program` is the kernels' source, `work_size` the size of a launch, and `image` the formats of
//! images and the samplers that read them.

mod image;
mod program;
mod work_size;

pub use image::{Addressing, Filter, ImageFormat, Sampler};
pub use program::Program;
pub(crate) use program::Source;
pub use work_size::WorkSize;
