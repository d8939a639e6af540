//! The `starpu` command.
//!
//! `cli` reads the command line and calls one of the `commands`. That gets a report from `kernel`,
//! `doctor`, `burn_in`, `compare`, `placement` or the `starpu-machine` crate, has `render` turn it
//! into text, prints it on the `console`, and picks an `exit` status. The same binary also serves
//! as the helper process that loads a driver, and `service` lists the jobs that it then accepts.
//!
//! This is a library only so that the fuzzer can link its parsers.

mod burn_in;
mod cli;
mod commands;
mod compare;
mod console;
mod doctor;
mod exit;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod kernel;
mod outputs;
mod placement;
mod render;
mod service;
mod walk;

use std::process::ExitCode;

use starpu_machine::helper::HELPER_ARGUMENT;

/// Runs the command that this process was started with, or serves its parent as a helper.
pub fn main() -> ExitCode {
    let is_helper = std::env::args_os().nth(1).is_some_and(|first| first == HELPER_ARGUMENT);
    if is_helper {
        // Serving ends only when there is no parent to report an error to.
        _ = service::serve();
        return exit::Status::BadInput.into();
    }
    cli::run().into()
}
