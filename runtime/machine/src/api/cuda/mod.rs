//! CUDA, through NVIDIA's driver library alone. No toolkit is needed, to build or to run.
//!
//! `discovery`, `transfers` and `kernels` implement the seam's traits. Discovery draws on `loader`
//! to find the library, on `device` and `describe` for the devices, on `starpu` for what StarPU
//! makes of them, and on `explain` for what is missing.
//!
//! `calls` is the table of the library's functions, and `error` names the one that failed.
//! `context`, `memory`, `copies`, `event` and `module` wrap its objects, for `transfers` and for
//! the task runtime. `nvrtc` compiles CUDA C++, where the toolkit's library for that is installed.

mod calls;
mod context;
mod copies;
mod describe;
mod device;
mod discovery;
mod error;
mod error_names;
mod event;
mod explain;
mod kernels;
mod loader;
mod memory;
mod module;
mod nvrtc;
mod starpu;
mod transfers;

pub use context::{Context, Stream};
pub use copies::Area;
pub(super) use discovery::Library;
pub use error::CudaError;
pub use event::Event;
pub use memory::{Buffer, Registration};
pub use module::{Function, LaunchSize, Module};
pub use nvrtc::compile;
pub(super) use transfers::open;
