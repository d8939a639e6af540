//! `starpu completions`, `man` and `schema` generate files from the flags and the reports' types.

use std::path::PathBuf;

use clap::{Args, Command};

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
    /// `cli` describes the whole command line.
    pub fn run(self, mut cli: Command, console: &mut Console) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "starpu", &mut script);
        console.print(String::from_utf8_lossy(&script))?;
        Ok(Status::Fine)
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
    /// `cli` describes the whole command line.
    pub fn run(self, cli: Command, console: &mut Console) -> Outcome {
        let folder = self.folder.display();
        let cannot_write = |error| {
            Stop::impossible(format!("cannot write in {folder}: {error}; choose another folder"))
        };
        std::fs::create_dir_all(&self.folder).map_err(cannot_write)?;
        clap_mangen::generate_to(cli, &self.folder).map_err(cannot_write)?;
        console.note(&format!("Wrote the man pages in {folder}."));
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
        console.print(self.command.schema())?;
        Ok(Status::Fine)
    }
}
