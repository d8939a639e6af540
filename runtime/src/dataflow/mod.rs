//! Tasks, the data that they use, and the order and the copies that follow from the two.
//!
//! Every promise of safety rests on one rule, which `graph` keeps: while a task or the host may
//! write an element, nothing else may read or write it.
//!
//! - Data: `storage` is the memory behind a handle, `access` one task's use of a piece of it, and
//!   `grid` keeps a value for each of its parts.
//! - Order: `graph` holds a `job` back until the earlier users of its data are done.
//! - Copies: `coherence` knows which `memory_nodes` are up to date, and a `lease` puts one task's
//!   data on a `device`.
//! - Running: a `codelet` reaches its `inputs` through `cpu_task` and `rows`, or through
//!   `device_task` and `argument`.
//!
//! These share a folder because they refer to each other: data remembers the tasks that use it and
//! the devices that hold it, and those hold the data.

mod access;
mod argument;
mod codelet;
mod coherence;
mod cpu_task;
mod device;
mod device_task;
mod graph;
mod grid;
mod inputs;
mod job;
mod lease;
mod memory_nodes;
mod rows;
mod storage;
mod windows;

pub(crate) use access::{Access, Mode};
pub use argument::{Argument, Image, Piece};
pub use codelet::Codelet;
pub(crate) use coherence::{Part, take_on_host};
pub use cpu_task::CpuTask;
pub(crate) use device::OpenDevice;
pub use device_task::DeviceTask;
pub(crate) use graph::{Node, Ready};
pub(crate) use grid::Rect;
pub(crate) use inputs::{Inputs, MAX_ACCESSES};
pub(crate) use job::{Eligible, Job};
pub(crate) use lease::Lease;
pub(crate) use memory_nodes::{MAX_DEVICES, MemoryNodes};
pub use rows::{Rows, RowsMut};
pub(crate) use storage::Storage;
pub(crate) use windows::fits_on_device;
