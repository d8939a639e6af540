//! What became of one case on one device.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::bus::Estimate;
use starpu_machine::inventory::View;
use starpu_machine::units::time;

use super::compare::{Change, Matched, Mismatch};
use super::verdict::{Judgement, Verdict};
use crate::kernel::execute::Timings;
use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::model::Kind;
use crate::kernel::spec::Suite;

/// A driver that takes longer than this to start a kernel gets a note.
const NOTABLE_COMPILE_US: f64 = 2e6;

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
    /// Those of the warnings that suspect a bug, taken apart.
    pub suspicions: Vec<Suspected>,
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
    /// The events for `--trace`, each as JSON text.
    #[serde(skip)]
    pub trace: Vec<String>,
}

/// A bug that a probe came upon.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Suspected {
    pub kind: Kind,
    /// The kernel's file, or a header.
    pub file: String,
    pub line: Option<usize>,
    /// The kind, the place and what was seen, as text for people.
    pub message: String,
    /// A shell command that shows it again.
    pub command: String,
}

impl Suspected {
    /// Its entry in [`CaseResult::warnings`].
    pub fn warning(&self) -> String {
        format!("{}; reproduce it with: {}", self.message, self.command)
    }
}

impl CaseResult {
    /// A result is a pass until it is given another verdict.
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
            suspicions: Vec::new(),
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
            trace: Vec::new(),
        }
    }

    pub fn conclude(&mut self, judgement: Judgement) {
        self.verdict = judgement.verdict;
        self.message = Some(judgement.message);
        self.hint = judgement.hint;
        self.diagnostics = judgement.diagnostics;
        self.log = judgement.log;
    }

    pub(super) fn set_timings(&mut self, timings: &Timings) {
        let timed = match &timings.kernel_us[..] {
            [_warm_up, repeats @ ..] if !repeats.is_empty() => repeats,
            only_run => only_run,
        };
        self.kernel_us = Some(Estimate::of(timed));
        self.runs = timed.len();
        self.transfer_us = timings.transfer_us;
        self.compile_us = timings.compile_us;
        if timings.compile_us > NOTABLE_COMPILE_US {
            let took = time(timings.compile_us);
            self.notes.push(format!("the driver took {took} to compile it for this launch"));
        }
    }

    pub fn suspect(&mut self, suspected: Suspected) {
        self.warnings.push(suspected.warning());
        self.suspicions.push(suspected);
    }

    /// With `strict`, a warning fails too.
    pub fn has_failed(&self, strict: bool) -> bool {
        self.verdict.is_failure() || (strict && !self.warnings.is_empty())
    }
}
