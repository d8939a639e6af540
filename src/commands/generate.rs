//! `starpu completions`, `man` and `schema`: files made from the flags and the reports' types.

use std::path::PathBuf;

use clap::{Args, CommandFactory};

use crate::cli::Cli;
use crate::console::Console;
use crate::exit::{Outcome, Status, Stop};
use crate::render::json;

/// Print a shell's completion script
#[derive(Args)]
#[command(after_help = "Examples:
  starpu completions bash > ~/.local/share/bash-completion/completions/starpu")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, console: &mut Console) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "starpu", &mut script);
        console.print(String::from_utf8_lossy(&script)).map(|()| Status::Fine)
    }
}

/// Write the man pages into a folder
#[derive(Args)]
#[command(after_help = "Examples:
  starpu man ~/.local/share/man/man1")]
pub struct Man {
    folder: PathBuf,
}

impl Man {
    pub fn run(self, console: &mut Console) -> Outcome {
        let written = std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder));
        written.map_err(|error| {
            Stop::impossible(format!(
                "cannot write in {}: {error}; choose another folder",
                self.folder.display()
            ))
        })?;
        console.note(&format!("Wrote the man pages in {}.", self.folder.display()));
        Ok(Status::Fine)
    }
}

/// Print the JSON Schema of a command's --format json
#[derive(Args)]
#[command(after_help = "Examples:
  starpu schema calibrate-bus")]
pub struct Schema {
    command: json::Report,
}

impl Schema {
    pub fn run(self, console: &mut Console) -> Outcome {
        console.print(self.command.schema()).map(|()| Status::Fine)
    }
}
