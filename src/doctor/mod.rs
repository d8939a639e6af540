//! `doctor`'s checks, which follow the chain from the hardware to a finished kernel. They change
//! nothing on the machine.
//!
//! `diagnose` runs the checks in order, and `report` holds what they find:
//!
//! - `setup` reads files and variables;
//! - `device` has a helper try each ability of a device, and `probe` is the code that it runs;
//! - `link` measures a device's PCIe link under load, and `pairs` the copies between devices;
//! - `health` reads the error counters of NVIDIA's cards;
//! - `occupancy` tells a device in use from a broken one, and `failure` words what broke;
//! - `driver_exit` has each driver unload;
//! - `opencl_program` and `opencl_other_loaders` use the drivers as other programs do;
//! - `expectations` compares the results with what the user asked for.
//!
//! A file that is particular to OpenCL says so in its name.

mod device;
mod diagnose;
mod driver_exit;
mod expectations;
mod failure;
mod health;
mod link;
mod occupancy;
mod opencl_other_loaders;
mod opencl_program;
mod pairs;
mod probe;
mod report;
mod setup;

pub use diagnose::diagnose;
pub use expectations::Expectations;
pub use occupancy::FindOtherUser;
pub use probe::Probe;
pub use report::{Diagnosis, TriedDevice};
