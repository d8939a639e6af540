//! Results go to standard output; progress, notes and errors to standard error.

use std::io::{ErrorKind, Write};
use std::path::Path;

use anstream::AutoStream;
use indicatif::{ProgressBar, ProgressStyle};
use starpu_machine::progress::Progress;

use crate::exit::Stop;
use crate::render::page::{Page, Tone, printable};

pub struct Console {
    pub quiet: bool,
    pub verbose: bool,
    color: anstream::ColorChoice,
    bar: Option<ProgressBar>,
}

impl Console {
    pub fn new(color: clap::ColorChoice, quiet: bool, verbose: bool) -> Self {
        let color = match color {
            clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
            clap::ColorChoice::Always => anstream::ColorChoice::Always,
            clap::ColorChoice::Never => anstream::ColorChoice::Never,
        };
        Self { quiet, verbose, color, bar: None }
    }

    /// A reader that has gone, as `head` does, is no error and changes no status.
    pub fn print(&mut self, result: impl std::fmt::Display) -> Result<(), Stop> {
        self.clear_progress();
        let mut stdout = AutoStream::new(std::io::stdout().lock(), self.color);
        match stdout.write_all(result.to_string().as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Stop::impossible(format!("cannot write the output: {error}")))
            }
            _ => Ok(()),
        }
    }

    pub fn save(&self, path: &Path, content: &[u8]) -> Result<(), Stop> {
        let refused = |error| {
            Stop::impossible(format!(
                "cannot write {}: {error}; choose another path",
                path.display()
            ))
        };
        starpu_machine::files::replace(path, content).map_err(refused)
    }

    pub fn note(&mut self, text: &str) {
        if !self.quiet {
            self.say("note", Tone::Dim, text);
        }
    }

    pub fn warn(&mut self, text: &str) {
        if !self.quiet {
            self.say("warning", Tone::Warn, text);
        }
    }

    pub fn error(&mut self, text: &str) {
        self.say("error", Tone::Bad, text);
    }

    /// Logs keep a message on one line; only a terminal has it wrapped.
    fn say(&mut self, label: &str, tone: Tone, text: &str) {
        self.clear_progress();
        let mut page = Page::for_stderr();
        page.labelled(&format!("{label}:"), tone, text);
        _ = AutoStream::new(std::io::stderr().lock(), self.color)
            .write_all(page.to_string().as_bytes());
    }

    /// Shows a bar, on a terminal only.
    pub fn progress(&mut self, progress: Progress) {
        match progress {
            _ if self.quiet => {}
            Progress::Waiting => {
                self.note("Waiting for another process that is calibrating this host.")
            }
            Progress::SlowDriver { name, patience } => self.note(&format!(
                "Waiting for the driver {name}, for up to {}.",
                humantime::format_duration(patience)
            )),
            Progress::Step { done, total, what } => {
                let bar = self.bar.get_or_insert_with(|| {
                    let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}")
                        .expect("a valid template");
                    ProgressBar::new(0).with_style(style.progress_chars("=> "))
                });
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
