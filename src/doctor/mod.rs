//! `doctor`'s checks, which follow the chain from the hardware to a finished kernel. They change
//! nothing on the machine.
//!
//! `diagnose` runs the checks in order, and `report` holds what they find:
//!
//! - `setup` reads files and variables;
//! - `opencl_drivers` loads all the drivers into one process;
//! - `device` has a helper try each ability of a device, and `probe` is the code that it runs;
//! - `link` measures a device's PCIe link under load;
//! - `expectations` compares the results with what the user asked for.
//!
//! A file that is particular to OpenCL says so in its name.

mod device;
mod diagnose;
mod expectations;
mod link;
mod opencl_drivers;
mod probe;
mod report;
mod setup;

pub use diagnose::diagnose;
pub use expectations::Expectations;
pub use probe::Probe;
pub use report::{Diagnosis, TriedDevice};
