//! The device APIs.

pub mod opencl;
