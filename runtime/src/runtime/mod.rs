//! A running runtime: the calls that its users make, and the threads that serve them.
//!
//! Users hold the [`Runtime`] of `handle`, the [`Data`] of `data`, and the [`TaskBuilder`] and
//! [`Task`] of `task`, whose workers `eligibility` finds. `implementations` adds a codelet's
//! functions for devices. `startup` opens the `devices`, loads the `stored_costs`, and starts the
//! threads of each `cpu_worker` and `device_worker`. They keep to a `home`, and take each task
//! through the same `stages`. `shared` is the state that all of these have in common, with the
//! record of each worker's `activity` and the count of `pending` tasks. A user's thread waits in
//! `throttle` for room to submit, and in `turn` for data, as far as its `thread_role` allows.

mod activity;
mod cpu_worker;
mod data;
mod device_worker;
mod devices;
mod eligibility;
mod handle;
mod home;
mod implementations;
mod pending;
mod shared;
mod stages;
mod startup;
mod stored_costs;
mod task;
mod thread_role;
mod throttle;
mod turn;

pub use data::Data;
pub use handle::Runtime;
pub use task::{Task, TaskBuilder};
