//! What became of one case on one device.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::check::judge::{Change, Matched, Mismatch};
use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::spec::case::{Origin, Suite};
use starpu_machine::bus::Estimate;
use starpu_machine::inventory::View;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Skipped,
    BuildError,
    LaunchError,
    Mismatch,
    OutOfBounds,
    /// A data race or a divergent barrier, which only Oclgrind sees.
    Race,
    Crash,
    Timeout,
}

/// Why a case ended early.
pub enum Halt {
    /// The verdict is in the result.
    Judged,
    /// The case itself is wrong.
    Mistake(String),
}

impl From<String> for Halt {
    fn from(mistake: String) -> Self {
        Self::Mistake(mistake)
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseResult {
    pub file: String,
    /// `None` where the verdict is the whole file's.
    pub kernel: Option<String>,
    pub case: Option<String>,
    pub device: String,
    pub device_index: usize,
    pub verdict: Verdict,
    /// Why the verdict is what it is, unless it is a plain pass.
    pub message: Option<String>,
    /// What to try.
    pub hint: Option<String>,
    pub warnings: Vec<String>,
    /// What is worth knowing, and no fault.
    pub notes: Vec<String>,
    /// What was guessed, as text for people.
    pub assumed: Vec<String>,
    pub matched: Vec<Matched>,
    pub changes: Vec<Change>,
    pub mismatches: Vec<Mismatch>,
    pub diagnostics: Vec<Diagnostic>,
    /// The compiler's or Oclgrind's own words.
    pub log: Option<String>,
    /// The kernel's `printf`.
    pub printed: Option<String>,
    /// By the device's clock, over `runs` runs.
    pub kernel_us: Option<Estimate>,
    pub runs: usize,
    /// For the whole file, opening the device included if this was its first.
    pub build_us: f64,
    /// From the enqueue to the start, when some drivers compile again.
    pub compile_us: f64,
    pub transfer_us: f64,
    #[serde(skip)]
    pub origin: Origin,
    #[serde(skip)]
    pub trace: Vec<String>,
}

impl CaseResult {
    pub fn new(suite: &Suite, device: &View) -> Self {
        Self {
            file: suite.file.display().to_string(),
            kernel: None,
            case: None,
            device: device.info.name.clone(),
            device_index: device.card.index(),
            verdict: Verdict::Pass,
            message: None,
            hint: None,
            warnings: Vec::new(),
            notes: Vec::new(),
            assumed: Vec::new(),
            matched: Vec::new(),
            changes: Vec::new(),
            mismatches: Vec::new(),
            diagnostics: Vec::new(),
            log: None,
            printed: None,
            kernel_us: None,
            runs: 0,
            build_us: 0.0,
            compile_us: 0.0,
            transfer_us: 0.0,
            origin: suite.origin,
            trace: Vec::new(),
        }
    }

    pub fn end(&mut self, verdict: Verdict, message: impl Into<String>) -> Halt {
        (self.verdict, self.message) = (verdict, Some(message.into()));
        Halt::Judged
    }

    /// A fault under guessed inputs may be the guess's.
    pub fn with_advice(mut self) -> Self {
        if self.has_failed(false)
            && self.verdict != Verdict::Race
            && self.hint.is_none()
            && !self.assumed.is_empty()
            && self.origin != Origin::Piglit
        {
            let how = if self.origin == Origin::Manifest {
                "[case.args] and global"
            } else {
                "--arg NAME=VALUE, --arg 'NAME[COUNT]' or --global"
            };
            self.hint =
                Some(format!("an assumed size or value may be the cause; set it with {how}"));
        }
        self
    }

    /// With `strict`, a warning fails too.
    pub fn has_failed(&self, strict: bool) -> bool {
        !matches!(self.verdict, Verdict::Pass | Verdict::Skipped)
            || (strict && !self.warnings.is_empty())
    }
}
