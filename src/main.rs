//! The `starpu` command: parses flags, asks the runtime crate for a report, and renders it.

mod cli;
mod commands;
mod console;
mod exit;
mod render;

use std::process::ExitCode;

use starpu_runtime::tool;

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == tool::HELPER_ARGUMENT) {
        _ = tool::serve();
        return exit::Status::BadInput.into();
    }
    commands::run(cli::parse()).into()
}
