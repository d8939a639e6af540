//! Decides which worker runs each ready task, and when.
//!
//! `queues` holds the ready tasks, and `dispatch` hands them to workers and lets idle ones sleep.
//! That alone is `eager`: the first idle worker that may run a task takes it. `policy` adds the
//! other two. Under `lws`, a task's queue is that of the worker that released it. `dmda` first ties
//! each task to one worker, judging by the copy times in `routes` and the run times in `history`,
//! which `models` keeps from run to run and each task's `report` adds to. `exclusions` lets tasks
//! that commute take turns.

mod dispatch;
mod dmda;
mod exclusions;
mod history;
mod models;
mod policy;
mod queues;
mod report;
mod routes;

pub(crate) use dispatch::Dispatcher;
pub(crate) use dmda::Dmda;
pub(crate) use models::Models;
pub(crate) use policy::Policy;
pub(crate) use report::Report;
pub(crate) use routes::{Links, Route};
