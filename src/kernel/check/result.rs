//! What became of one case on one device.

use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::bus::Estimate;
use starpu_machine::inventory::View;
use starpu_machine::units::time;

use super::compare::{Change, Matched, Mismatch};
use super::verdict::{Judgement, Verdict};
use crate::kernel::checkers::Kind;
use crate::kernel::execute::Timings;
use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::spec::{Suite, Variant, variant_name};

/// A driver that takes longer than this to start a kernel gets a note.
const NOTABLE_COMPILE_US: f64 = 2e6;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct CaseResult {
    pub file: String,
    /// `None` where the verdict is the whole file's.
    pub kernel: Option<String>,
    pub case: Option<String>,
    /// The value of each name that is swept.
    #[serde(serialize_with = "as_map")]
    #[schemars(with = "std::collections::BTreeMap<String, String>")]
    pub variant: Vec<(String, String)>,
    /// Its place among the variants that passed, the fastest first. Those that are level share one.
    pub rank: Option<usize>,
    /// Whether it is a variant that cannot build or launch, beside others that passed.
    #[serde(skip)]
    pub is_excused: bool,
    /// Whether it is a variant that got only the checks which every variant gets.
    #[serde(skip)]
    pub is_unprobed: bool,
    pub device: String,
    pub device_index: usize,
    pub verdict: Verdict,
    /// Why the verdict is what it is, unless it is a plain pass.
    pub message: Option<String>,
    /// What to try.
    pub hint: Option<String>,
    /// A shell command that shows the failure again, if that took other inputs than the case's.
    pub reproduce: Option<String>,
    pub warnings: Vec<String>,
    /// Those of the warnings that suspect a bug, taken apart.
    pub suspicions: Vec<Suspected>,
    /// The findings that `--allow` accepts.
    pub allowed: Vec<Allowed>,
    /// The conditions under which it is sound, each as `--require` takes it. Each has a note too.
    pub requires: Vec<String>,
    /// The checks that could not be made. Each is among the notes too, or among the warnings if it
    /// is of output.
    pub unchecked: Vec<String>,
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

/// A finding that the kernel's author has read and accepts.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Allowed {
    pub kind: Kind,
    /// The kind, the place and what was seen, as text for people.
    pub message: String,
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
        let (file, device_index) = (suite.file.display().to_string(), device.card.index());
        Self { file, device: device.info.name.clone(), device_index, ..Self::default() }
    }

    /// Starts the result of a case from that of its build.
    pub fn for_variant(&self, variant: &Variant, kernel: Option<String>) -> Self {
        Self {
            kernel,
            case: variant.case.name.clone(),
            variant: variant.values.clone(),
            ..self.clone()
        }
    }

    /// Such as `TILE=16 local=8x8`, or nothing outside a sweep.
    pub fn variant_name(&self) -> String {
        variant_name(&self.variant)
    }

    /// Its verdict, for another result that fails because of this one.
    pub fn judgement(&self, consequence: &str) -> Judgement {
        Judgement {
            verdict: self.verdict,
            message: format!("{consequence}: {}", self.message.as_deref().unwrap_or_default()),
            hint: self.hint.clone(),
            diagnostics: self.diagnostics.clone(),
            log: self.log.clone(),
        }
    }

    /// Keeps its own times and guesses, and takes all else from a closer look at the same variant.
    pub fn take_findings_of(&mut self, mut again: Self) {
        self.warnings.retain(|warning| !again.warnings.contains(warning));
        again.warnings.append(&mut self.warnings);
        let Self { kernel_us, runs, build_us, compile_us, transfer_us, .. } = *self;
        let (assumed, trace) = (std::mem::take(&mut self.assumed), std::mem::take(&mut self.trace));
        *self =
            Self { kernel_us, runs, build_us, compile_us, transfer_us, assumed, trace, ..again };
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

    /// `allow` has the kinds that are accepted.
    pub fn suspect(&mut self, suspected: Suspected, allow: &[Kind]) {
        if !allow.contains(&suspected.kind) {
            self.warnings.push(suspected.warning());
            self.suspicions.push(suspected);
        } else if !self.has_allowed(suspected.kind) {
            self.allowed.push(Allowed { kind: suspected.kind, message: suspected.message });
        }
    }

    pub fn has_allowed(&self, kind: Kind) -> bool {
        self.allowed.iter().any(|allowed| allowed.kind == kind)
    }

    /// Notes a check that could not be made.
    pub fn leave_unchecked(&mut self, what: String) {
        self.notes.push(format!("unchecked: {what}"));
        self.unchecked.push(what);
    }

    /// Warns of output that was never compared.
    pub fn leave_uncompared(&mut self, what: String) {
        self.warnings.push(format!("unchecked: {what}"));
        self.unchecked.push(what);
    }

    /// Whether it passed with a warning.
    pub fn is_suspect(&self) -> bool {
        self.verdict == Verdict::Pass && !self.warnings.is_empty()
    }

    /// With `strict`, a warning fails too, and so does a variant that is excused.
    pub fn has_failed(&self, strict: bool) -> bool {
        (self.verdict.is_failure() && (strict || !self.is_excused))
            || (strict && !self.warnings.is_empty())
    }
}

fn as_map<S: serde::Serializer>(
    pairs: &[(String, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
