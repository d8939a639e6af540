//! Diagnosis of one machine, and comparison of many.

mod compare;
mod doctor;
mod fleet;
mod link;
mod probe;
mod setup;

pub use compare::{Change, Comparison, Group, compare};
pub use doctor::{Demands, Diagnosis, Tried, diagnose};
pub use fleet::{Fleet, Host};
pub(crate) use probe::Probe;
