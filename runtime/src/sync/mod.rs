//! The locks and atomics of the graph, the dispatcher and the count of pending tasks.
//!
//! In this crate's unit tests they are loom's, so that the tests try every order in which threads
//! can meet. Those parts can therefore be unit-tested only within `loom::model`.

#[cfg(test)]
mod modelled;
#[cfg(not(test))]
mod real;

#[cfg(test)]
pub(crate) use modelled::*;
#[cfg(not(test))]
pub(crate) use real::*;
