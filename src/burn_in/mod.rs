//! `burn-in`'s side in the command's process.
//!
//! `run` starts the load on every card and follows it. Each `card` has its helper there, and
//! `watch` reads NVML meanwhile. `judge` then turns the facts into findings, with `pace` for the
//! rates, and `report` holds the result.

mod card;
mod judge;
mod pace;
mod report;
mod run;
mod watch;

pub use report::{DeviceReport, Moment, Report, Verdict};
pub use run::{Request, burn_in};
