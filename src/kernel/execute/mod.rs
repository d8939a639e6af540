//! Builds programs and launches kernels. It reports what happened, and judges nothing.
//!
//! - `executor` is the way in. It drives one device through a helper process.
//! - `launch`, `kernel_info` and `fault` are what goes in and what comes back.
//! - `contents` carries buffers to and from the helper.
//! - `diagnostics` and `oclgrind` read what compilers and the simulator print.
//! - `driver` is the part that runs in the helper, and the only one that calls OpenCL.

mod contents;
pub mod diagnostics;
pub mod driver;
mod executor;
mod fault;
mod kernel_info;
mod launch;
pub mod oclgrind;

pub use contents::CHUNK_BYTES;
pub use executor::{BuildMode, Executor, ExecutorOptions, Launched};
pub use fault::{Activity, BuildFault, LaunchFault, ProcessFault};
pub use kernel_info::{KernelInfo, ParameterType};
pub use launch::{
    Binding, Guard, Input, Launch, LaunchSetup, Pass, ScalarOverride, StrayWrite, Timings,
};
