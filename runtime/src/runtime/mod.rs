//! A running runtime: the calls that its users make, and the threads that serve them.
//!
//! Users hold the [`Runtime`] of `handle`, the [`Data`] of `data`, and the [`TaskBuilder`] and
//! [`Task`] of `task`. `startup` opens the devices and starts the threads of `worker_thread`.
//! `shared` is the state that all of these have in common, with the record of each worker's
//! `activity` and the count of `pending` tasks. A user's thread waits in `throttle` for room to
//! submit, and in `turn` for data, as far as its `thread_role` allows.

mod activity;
mod data;
mod handle;
mod pending;
mod shared;
mod startup;
mod task;
mod thread_role;
mod throttle;
mod turn;
mod worker_thread;

pub use data::Data;
pub use handle::Runtime;
pub use task::{Task, TaskBuilder};
