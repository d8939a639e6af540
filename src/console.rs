//! Prints results on standard output, and progress, notes and errors on standard error.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressStyle};
use starpu_machine::files;
use starpu_machine::progress::Progress;

use crate::exit::Stop;
use crate::render::page::{Page, Tone, printable};

pub struct Console {
    /// Whether progress, notes and warnings are left out. Errors never are.
    pub quiet: bool,
    pub verbose: bool,
    color: anstream::ColorChoice,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(color: clap::ColorChoice) -> Self {
        let color = match color {
            clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
            clap::ColorChoice::Always => anstream::ColorChoice::Always,
            clap::ColorChoice::Never => anstream::ColorChoice::Never,
        };
        Self { quiet: false, verbose: false, color, bar: None }
    }

    /// Prints a command's result. It is no error if the reader has gone away, as `head` does.
    pub fn print(&mut self, result: impl std::fmt::Display) -> Result<(), Stop> {
        self.clear_progress();
        let mut stdout = AutoStream::new(std::io::stdout().lock(), self.color);
        let written = stdout.write_all(result.to_string().as_bytes()).and_then(|()| stdout.flush());
        match written {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Stop::impossible(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Writes a result into a file that the user named, and replaces that file in one step.
    pub fn save(&self, path: &Path, content: &[u8]) -> Result<(), Stop> {
        files::replace(path, content).map_err(|error| {
            let path = path.display();
            Stop::impossible(format!("cannot write {path}: {error}; choose another path"))
        })
    }

    pub fn note(&mut self, text: &str) {
        if !self.quiet {
            self.message("note", Tone::Dim, text);
        }
    }

    pub fn warn(&mut self, text: &str) {
        if !self.quiet {
            self.message("warning", Tone::Warn, text);
        }
    }

    pub fn error(&mut self, text: &str) {
        self.message("error", Tone::Bad, text);
    }

    fn message(&mut self, label: &str, tone: Tone, text: &str) {
        self.clear_progress();
        let mut page = Page::for_stderr();
        page.labelled(&format!("{label}:"), tone, text);
        let mut stderr = AutoStream::new(std::io::stderr().lock(), self.color);
        // If standard error cannot be written, there is nowhere left to say so.
        _ = stderr.write_all(page.to_string().as_bytes());
    }

    /// Shows a wait as a note, and a step as a progress bar, which only a terminal gets.
    pub fn progress(&mut self, progress: Progress) {
        if self.quiet {
            return;
        }
        match progress {
            Progress::Waiting => {
                self.note("Waiting for another process that is calibrating this host.");
            }
            Progress::SlowDriver { name, patience } => {
                let patience = humantime::format_duration(patience);
                self.note(&format!("Waiting for the driver {name}, for up to {patience}."));
            }
            Progress::Step { done, total, what } => {
                let bar = self.bar.get_or_insert_with(new_progress_bar);
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(printable(&what));
            }
        }
    }

    fn clear_progress(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

fn new_progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}").expect("a valid template");
    ProgressBar::new(0).with_style(style.progress_chars("=> "))
}
