//! Judges what a kernel does.
//!
//! - `case_run` takes one case from its plan to its `result`.
//! - `expectations` and `compare` hold each `output` against expected values, which a `reference`
//!   kernel may give.
//! - `faults` turns what went wrong in a build or a launch into a `verdict`. `build_causes`
//!   explains a failed build, with the `switches` that the code offers.
//! - `rerun` launches a kernel that passed again, to see whether its results vary.

mod build_causes;
mod case_run;
mod compare;
mod expectations;
mod faults;
mod output;
mod reference;
mod rerun;
mod result;
mod switches;
mod verdict;

pub use case_run::{CaseError, CaseOptions, CaseRun, FinishedCase};
pub use compare::{Change, Mismatch, changed_elements};
pub use faults::{build, judge_launch_fault};
pub use output::Output;
pub use reference::{Answer, Reference};
pub use rerun::Symptom;
pub use result::{CaseResult, Suspected};
pub use verdict::{Judgement, Verdict};
