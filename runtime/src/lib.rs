//! A small task runtime for CPU cores, OpenCL devices and CUDA cards, in StarPU's model. It is an
//! independent implementation, not Inria's StarPU.
//!
//! A [`Runtime`] owns the workers and the [`Data`]. A task is a [`Codelet`] applied to some data,
//! and runs when the earlier tasks that it shares data with are done.
//!
//! ```
//! use starpu_runtime::{Codelet, Runtime, Settings};
//!
//! let runtime = Runtime::start(&Settings::default().opencl_workers(0).cuda_devices(0))?;
//! let double = Codelet::new("double").cpu(|task| {
//!     for value in task.write::<i32>(0)? {
//!         *value *= 2;
//!     }
//!     Ok(())
//! });
//! let numbers = runtime.vector(&[1, 2, 3, 4, 5]);
//! for piece in numbers.split(2) {
//!     runtime.task(&double).read_write(&piece).submit()?;
//! }
//! assert_eq!(numbers.gather()?, [2, 4, 6, 8, 10]);
//! # Ok::<(), starpu_runtime::Error>(())
//! ```
//!
//! Data is lent to a codelet for its call only, so this does not compile:
//!
//! ```compile_fail,E0521
//! starpu_runtime::Codelet::new("escape").cpu(|task| {
//!     let values = task.write::<i32>(0)?;
//!     std::thread::spawn(move || values[0] = 1);
//!     Ok(())
//! });
//! ```

#![warn(missing_docs)]

// A task is submitted in `runtime`. It waits in the graph of `dataflow` until the tasks it depends
// on are done, and then in a queue of `scheduler`. A worker's thread, in `runtime` again, has its
// data brought and calls its codelet. Each of these folders uses only the ones before it in the
// order `device`, `dataflow`, `scheduler`, `runtime`. The other modules hold plain types for all
// four.
//
// `starpu-machine` has no stable interface, so none of its types may appear in a public item here,
// not even in a `From` implementation.

mod cache_padded;
mod dataflow;
mod device;
mod error;
mod panics;
mod profile;
mod runtime;
mod scheduler;
mod settings;
mod sync;
mod worker;

pub use bytemuck::{Pod, Zeroable};
/// The crate whose types [`DeviceTask::queue`] and its kin return.
pub use opencl3;

pub use dataflow::{Codelet, CpuTask, Reduction, Rows, RowsMut};
pub use device::cuda::{CudaArgument, CudaPiece, CudaProgram, CudaTask, Grid};
pub use device::opencl::{
    Addressing, Argument, DeviceTask, Filter, Image, ImageFormat, Piece, Program, Sampler, WorkSize,
};
pub use error::{DriverError, Error};
pub use profile::{TaskProfile, WorkerProfile};
pub use runtime::{Data, Runtime, Task, TaskBuilder};
pub use settings::{Scheduler, SettingError, Settings};
pub use worker::{Worker, WorkerId, WorkerKind};
