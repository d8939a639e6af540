//! The task runtime: data handles, codelets, tasks, schedulers and workers.
//!
//! A task waits in the graph (`graph`) until the tasks it depends on are done, then in a queue
//! (`scheduler`, `dmda`), and is then run by a `worker`, which first has its data brought
//! (`coherence`). Every promise of safety rests on one rule, which `graph` keeps: while a task or
//! the host may write an element, nothing else may read or write it.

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
