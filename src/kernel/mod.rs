//! Runs kernel files without any host code, and judges what they do.
//!
//! The folders are layers, and each uses only those before it. The second to the fourth are the
//! *model*, which needs no device, so that no input is too risky for it.
//! 1. `source` reads OpenCL C.
//! 2. `interpret` evaluates it, and only emits events.
//! 3. `checkers` listen to those, one for each kind of bug.
//! 4. `trace` runs a launch with them, and notes how it uses its arguments.
//! 5. `data` has the values of buffers, and the files that hold them.
//! 6. `spec` reads what the user asked for, as suites of cases.
//! 7. `execute` builds code and launches kernels in a helper process.
//! 8. `plan` learns what the arguments mean, finds inputs, and completes a case into a plan.
//! 9. `check` launches a plan, and turns what happened into a result with a verdict.
//! 10. `contrast` tries to tell the kernel from its reference, on other inputs.
//! 11. `probe` then tries to break the kernel, and adds its suspicions to the result.
//! 12. `record` writes plans and outputs to manifests, for `--init` and `--bless`.
//! 13. `run` takes each file through all of that.

mod check;
mod checkers;
mod contrast;
mod data;
mod execute;
mod interpret;
mod plan;
mod probe;
mod record;
mod run;
mod source;
mod spec;
#[cfg(any(test, fuzzing))]
pub mod tests;
mod trace;

pub use check::{CaseResult, Change, Mismatch, Verdict};
pub use checkers::Kind;
pub use data::{Fill, FillError};
pub use execute::diagnostics::Diagnostic;
pub use execute::driver::{
    AskMacros, Build, BuildAhead, Download, Finish, PlaceFields, Prepare, Reupload, Run, Upload,
};
pub use record::Recording;
pub use run::{DeviceError, Mode, Options, Report, check_outputs, run};
pub use source::{BuildOptions, SourceFile, UnreadableSource};
pub use spec::{
    Against, Axis, BadAssignment, BadTolerance, Case, Condition, Expectation, Loaded, Overrides,
    Sizes, Suite, Tolerance, load,
};
