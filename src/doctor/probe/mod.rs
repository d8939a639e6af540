//! The code that tries a device inside its driver's helper.
//!
//! `job` receives an [`Ability`] and picks the file that tries it: `round_trip` works through any
//! API, while `opencl_tasks` and `opencl_polled_copy` need OpenCL. They share `data` and `error`.

mod ability;
mod data;
mod error;
mod job;
mod opencl_polled_copy;
mod opencl_tasks;
mod round_trip;

pub(super) use ability::Ability;
pub use job::Probe;
