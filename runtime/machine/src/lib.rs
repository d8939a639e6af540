//! What a machine has, what can compute on it, and what moving data there costs.
//!
//! This crate serves the `starpu` command and `starpu-runtime`, which require its exact version. It
//! has no stable interface of its own.

pub mod api;
pub mod bus;
pub mod files;
pub mod finding;
pub mod helper;
pub mod inventory;
pub mod os;
pub mod progress;
pub mod sampling;
pub mod settings;
pub mod shell;
pub mod stopwatch;
pub mod threads;
pub mod topology;
pub mod units;
