//! Judges what a kernel does.
//!
//! - `case_run` takes one case from its plan to its `result`.
//! - `compare` holds each `output` against expected values.
//! - `faults` turns what went wrong in a build or a launch into a `verdict`.
//! - `rerun` launches a kernel that passed again, to see whether its results vary.

mod case_run;
mod compare;
mod faults;
mod output;
mod rerun;
mod result;
mod verdict;

pub use case_run::{CaseError, CaseOptions, CaseRun, FinishedCase};
pub use compare::{Change, Mismatch, changed_elements};
pub use faults::{build, judge_launch_fault};
pub use output::Output;
pub use rerun::Symptom;
pub use result::{CaseResult, Suspected};
pub use verdict::{Judgement, Verdict};
