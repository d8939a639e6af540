//! Collects what a helper prints, such as a kernel's `printf` or a driver's last words.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::process::Child;

/// How much is kept of each stream, so that a kernel which prints for ever costs no memory.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// What a helper printed.
#[derive(Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// All that was printed, standard error first.
    pub fn text(&self) -> String {
        [&self.stderr, &self.stdout].map(|stream| String::from_utf8_lossy(stream)).join("\n")
    }
}

/// Shortens what a driver printed to one line that can be quoted in a message. Of a long text, the
/// beginning tends to have the cause and the end the last thing that happened.
pub fn excerpt(text: &str) -> String {
    const LINES_AT_EACH_END: usize = 3;
    const MAX_LINE_CHARS: usize = 240;
    let mut lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines.dedup();
    if lines.len() > 2 * LINES_AT_EACH_END {
        lines.splice(LINES_AT_EACH_END..lines.len() - LINES_AT_EACH_END, ["..."]);
    }
    lines.iter().map(|line| format!("{line:.MAX_LINE_CHARS$}")).collect::<Vec<_>>().join(" / ")
}

/// The parent's ends of a helper's output streams. Each is `None` once the helper has closed it.
pub(super) struct Pipes {
    stdout: Option<File>,
    stderr: Option<File>,
}

impl Pipes {
    pub fn take_from(child: &mut Child) -> Self {
        Self {
            stdout: child.stdout.take().map(OwnedFd::from).map(File::from),
            stderr: child.stderr.take().map(OwnedFd::from).map(File::from),
        }
    }

    pub fn set_nonblocking(&self) -> io::Result<()> {
        for pipe in self.still_open() {
            rustix::io::ioctl_fionbio(pipe, true)?;
        }
        Ok(())
    }

    pub fn still_open(&self) -> impl Iterator<Item = &File> {
        self.stdout.iter().chain(&self.stderr)
    }

    /// Adds to `output` whatever is waiting in the pipes.
    pub fn drain_into(&mut self, output: &mut Output) {
        drain(&mut self.stdout, &mut output.stdout);
        drain(&mut self.stderr, &mut output.stderr);
    }
}

fn drain(pipe: &mut Option<File>, kept: &mut Vec<u8>) {
    let Some(file) = pipe else { return };
    // An open pipe with nothing in it gives an error, so reading no bytes means that it is closed.
    let read = file.take(MAX_KEPT_BYTES as u64).read_to_end(kept);
    if matches!(read, Ok(0)) {
        *pipe = None;
    }
    kept.truncate(MAX_KEPT_BYTES);
}
