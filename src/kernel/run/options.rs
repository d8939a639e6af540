//! How the files of one command are to be run.

use std::time::Duration;

use crate::kernel::record::Recording;

#[derive(Clone)]
pub struct Options {
    /// The values of `--device`.
    pub devices: Vec<String>,
    pub mode: Mode,
    /// How many timed runs follow the first.
    pub repeat: usize,
    /// How many files run at a time. By default that is a few, or one when timing.
    pub jobs: Option<usize>,
    pub build_timeout: Duration,
    /// Whether each case is launched once, and not probed.
    pub quick: bool,
    /// Whether probes may run on Oclgrind, where that is installed.
    pub use_oclgrind: bool,
    /// Whether a warning is a failure.
    pub strict: bool,
    pub trace: bool,
    pub recording: Option<Recording>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Normal,
    /// Kernels run on Oclgrind.
    CheckMemory,
    /// Kernels run in this process on a CPU device, where a debugger can follow them.
    Debug,
}

impl Options {
    pub(super) fn is_blessing(&self) -> bool {
        matches!(self.recording, Some(Recording::Bless { .. }))
    }
}
