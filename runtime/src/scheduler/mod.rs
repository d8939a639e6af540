//! Decides which worker runs each ready task, and when.
//!
//! `queues` holds the ready tasks, and `dispatch` hands them to workers and lets idle ones sleep.
//! That alone is the `eager` policy: the first idle worker that may run a task takes it. The `dmda`
//! policy first ties each task to one worker, judging by the run times in `history` and the copy
//! times in `routes`.

mod dispatch;
mod dmda;
mod history;
mod queues;
mod routes;

pub(crate) use dispatch::Dispatcher;
pub(crate) use dmda::{Dmda, Report};
pub(crate) use routes::Route;
