//! Runs kernel files without any host code, and judges what they do.
//!
//! The folders are layers, and each uses only those before it:
//! 1. `data` has the types of values, and the files that hold them.
//! 2. `model` reads a kernel's code, and runs it in an interpreter to learn what it does.
//! 3. `spec` reads what the user asked for, as suites of cases.
//! 4. `execute` builds code and launches kernels in a helper process.
//! 5. `infer` completes a case into a plan.
//! 6. `check` launches a plan, and turns what happened into a result with a verdict.
//! 7. `contrast` tries to tell the kernel from its reference, on other inputs.
//! 8. `probe` then tries to break the kernel, and adds its suspicions to the result.
//! 9. `record` writes plans and outputs to manifests, for `--init` and `--bless`.
//!
//! On top of them, `run` picks the `devices` and shares the files out among threads, and `file_run`
//! takes one file through the layers. Each set of options is `built`, with the `studies` that the
//! model makes of its kernels and the `layouts` of their structs. `build_run` runs its cases, each
//! as a `target_run` on every device. `handover` passes outputs from case to case. A sweep's
//! `variants` must agree, `ranking` orders them, and `cache_warming` may have compiled them before.
//! Before all that, `protect` makes sure that no input is lost.

mod build_run;
mod built;
mod cache_warming;
mod check;
mod contrast;
mod data;
mod devices;
mod execute;
mod file_run;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handover;
mod infer;
mod layouts;
mod model;
mod options;
mod probe;
mod protect;
mod ranking;
mod record;
mod report;
mod run;
mod spec;
mod studies;
mod target_run;
mod variants;

pub use check::{CaseResult, Change, Mismatch, Verdict};
pub use data::{Fill, FillError};
pub use devices::DeviceError;
pub use execute::diagnostics::Diagnostic;
pub use execute::driver::{
    AskMacros, Build, BuildAhead, Download, Finish, PlaceFields, Prepare, Reupload, Run, Upload,
};
pub use model::Kind;
pub use options::{Mode, Options};
pub use protect::check_outputs;
pub use record::Recording;
pub use report::Report;
pub use run::run;
pub use spec::{
    Against, Axis, BadAssignment, BadTolerance, BuildOptions, Case, Expectation, Loaded, Overrides,
    Sizes, SourceFile, Suite, Tolerance, UnreadableSource, load,
};
