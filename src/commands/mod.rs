//! The commands. Each has a module with its flags, whose `run` gets a report, prints it and picks
//! the exit status. `session` holds what they all work with.
//!
//! The doc comments on the flags are the text of `--help`.

pub mod burn_in;
pub mod calibrate_bus;
pub mod compare;
pub mod doctor;
pub mod generate;
pub mod machine_display;
pub mod predict;
pub mod run_kernel;
mod session;

pub use session::{Session, StartedAs};
