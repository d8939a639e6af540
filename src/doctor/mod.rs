//! `doctor`'s checks, which follow the chain from the hardware to a finished kernel. They change
//! nothing on the machine.
//!
//! `diagnose` gathers evidence and then has it judged, and `report` holds the result:
//!
//! - `setup` reads files and variables;
//! - `health` judges what NVML, the kernel's log and sysfs say;
//! - `workout` does all that needs a context. `device` tries each ability of a device, with the
//!   code in `probe`, `link` measures its PCIe link under load, and `pairs` the copies between
//!   devices;
//! - `occupancy` tells a device in use from a broken one, `failure` words what broke, and
//!   `overrides` finds out whether a variable is to blame;
//! - `driver_exit` has each driver unload;
//! - `opencl_program` and `opencl_other_loaders` use the drivers as other programs do;
//! - `expectations` compares the results with what the user asked for, and `causes` leaves one
//!   finding for each cause.
//!
//! A file that is particular to OpenCL says so in its name.

mod causes;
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
mod overrides;
mod pairs;
mod probe;
mod report;
mod setup;
mod workout;

pub use causes::fold_effects;
pub use diagnose::diagnose;
pub use expectations::Expectations;
pub use health::{Evidence, about_views};
pub use occupancy::FindRefusal;
pub use probe::Probe;
pub use report::{Diagnosis, TriedDevice};
