//! Takes files through all the other layers, on every chosen device.
//!
//! The `queue` picks the `devices` and shares the files out among threads. A `file` has a `build`
//! for each set of options, with the `models` of its kernels and the `layouts` of their structs.
//! Its `cases` each run as a `target` on every device, and `handover` passes outputs between them.
//! A `sweep`'s variants must agree, `ranking` orders them, and `cache_warming` may have compiled
//! them before. Before all that, `protect` makes sure that no input is lost.

mod build;
mod cache_warming;
mod cases;
mod devices;
mod file;
mod handover;
mod layouts;
mod models;
mod options;
mod protect;
mod queue;
mod ranking;
mod report;
mod sweep;
mod target;
mod unbuilt;

pub use devices::DeviceError;
pub use options::{Mode, Options};
pub use protect::check_outputs;
pub use queue::run;
pub use report::Report;
