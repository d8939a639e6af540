//! Tasks, the data that they use, and the order and the copies that follow from the two.
//!
//! Every promise of safety rests on one rule, which `graph` keeps: while a task or the host may
//! write an element, nothing else may read or write it.
//!
//! - Data: `storage` is what lies behind a handle, with its `host_memory`, and `access` is one
//!   task's use of a `rect` of it. A `rect_map` keeps a value for some of its parts. A `reduction`
//!   keeps `partials` beside it.
//! - Order: `graph` holds a `job` back until the earlier `users` of its data are done, some of whom
//!   stand in a `bundle`, and `recent_nodes` decides which thread frees its node. `followers` finds
//!   the tasks that a stream may take early. `failures` marks what a failed task wrote.
//! - Copies: `coherence` knows what is up to date where. A `lease` puts one task's data on a
//!   `memory_node`: `placing` finds each of its `needs` one of the `places` in an `allocation`, and
//!   evicts the oldest `residents` of the `card` to make room.
//! - Running: a `codelet` reaches its `inputs` through `cpu_task` and `rows`, or through the lease.
//!   `spare_lists` keeps their lists for later tasks.
//!
//! These share a folder because they refer to each other: data remembers the tasks that use it and
//! the devices that hold it, and those hold the data.

mod access;
mod allocation;
mod bundle;
mod card;
mod codelet;
mod coherence;
mod cpu_task;
mod failures;
mod followers;
mod graph;
#[cfg(test)]
mod graph_models;
mod host_memory;
mod inputs;
mod job;
mod lease;
mod memory_node;
mod needs;
mod partials;
mod places;
mod placing;
mod recent_nodes;
mod rect;
mod rect_map;
mod reduction;
mod residents;
mod rows;
mod spare_lists;
mod storage;
mod users;

pub(crate) use access::{Access, Mode, find_conflict};
pub(crate) use card::Card;
pub use codelet::Codelet;
pub(crate) use coherence::take_on_host;
pub use cpu_task::CpuTask;
pub(crate) use failures::{Failure, check_inputs, note_outputs};
pub(crate) use followers::Followers;
pub(crate) use graph::{Node, Ready};
pub(crate) use inputs::Inputs;
pub(crate) use job::{Eligible, Job, MAX_DEVICES, Placement};
pub(crate) use lease::Lease;
pub(crate) use memory_node::{DeviceWorker, MemoryNode};
pub(crate) use partials::{Contributor, Totals, fold_partials};
pub(crate) use rect::Rect;
pub use reduction::Reduction;
pub use rows::{Rows, RowsMut};
pub(crate) use spare_lists::drop_accesses;
pub(crate) use storage::{Shape, Storage};
