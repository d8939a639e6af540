//! CUDA, through NVIDIA's driver library alone. No toolkit is needed, to build or to run.
//!
//! `discovery`, `transfers` and `kernels` implement the seam's traits. Discovery draws on `loader` to find
//! the library, on `device` and `describe` for the devices, on `starpu` for what StarPU makes of
//! them, and on `explain` for what is missing.
//!
//! `calls` is the table of the library's functions, and `error` names the one that failed.
//! `context` and `memory` wrap the objects that `transfers` uses.

mod calls;
mod context;
mod describe;
mod device;
mod discovery;
mod error;
mod error_names;
mod explain;
mod kernels;
mod loader;
mod memory;
mod starpu;
mod transfers;

pub(super) use discovery::Library;
pub(super) use transfers::open;
