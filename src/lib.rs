//! The `starpu` command: parses flags, makes a report, and renders it.
//!
//! This is a library only so that the fuzzer can link its parsers.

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
mod render;
mod service;
mod walk;

use std::process::ExitCode;

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == starpu_machine::helper::HELPER_ARGUMENT)
    {
        _ = crate::service::serve();
        return exit::Status::BadInput.into();
    }
    commands::run(cli::parse()).into()
}
