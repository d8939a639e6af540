//! Judges what a kernel did.

pub mod judge;
pub mod outcome;
pub mod probes;
