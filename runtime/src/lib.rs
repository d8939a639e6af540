//! A small task runtime for CPU cores and OpenCL devices, in StarPU's model. It is an independent
//! implementation, not Inria's StarPU.
//!
//! A [`Runtime`] owns the workers and the [`Data`]. A task is a [`Codelet`] applied to some data,
//! and runs when the earlier tasks that it shares data with are done.
//!
//! ```
//! use starpu_runtime::{Codelet, Runtime, Settings};
//!
//! let runtime = Runtime::start(&Settings::default().with("STARPU_NOPENCL", "0")?)?;
//! let double = Codelet::new("double").cpu(|task| {
//!     task.write::<i32>(0)?.iter_mut().for_each(|value| *value *= 2);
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

// A task waits in the graph (`graph`) until the tasks it depends on are done, then in a queue
// (`scheduler`, `dmda`), and is then run by a `worker`, which first has its data brought
// (`coherence`). Every promise of safety rests on one rule, which `graph` keeps: while a task or
// the host may write an element, nothing else may read or write it.

mod codelet;
mod coherence;
mod cpu;
mod data;
mod device;
mod dmda;
mod error;
mod graph;
mod grid;
mod launch;
mod profile;
mod runtime;
mod scheduler;
mod storage;
mod task;
mod worker;

pub use codelet::{Codelet, Program};
pub use cpu::{CpuTask, Rows, RowsMut};
pub use data::Data;
pub(crate) use device::OpenDevice;
pub use error::{DriverError, Error};
pub use launch::{Argument, DeviceTask, Image, Piece};
pub use profile::{TaskProfile, WorkerProfile};
pub use runtime::Runtime;
pub use task::{Task, TaskBuilder};

pub use bytemuck::{Pod, Zeroable};
pub use starpu_machine::api::opencl::{Addressing, Filter, ImageFormat, Sampler, WorkSize};
pub use starpu_machine::inventory::{Worker, WorkerId, WorkerKind};
pub use starpu_machine::settings::{SettingError, Settings};
