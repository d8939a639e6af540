//! Judges what a kernel does.
//!
//! - `case_run` takes one case from its plan to its `result`.
//! - `compare` holds each `output` against expected values.
//! - `faults` turns what went wrong in a build or a launch into a `verdict`.
//! - `rerun` and `probes` launch a kernel that passed some more, in search of what deserves a
//!   warning: the first with the same inputs, and the second with others.

mod case_run;
mod compare;
mod faults;
mod output;
mod probes;
mod rerun;
mod result;
mod verdict;

pub use case_run::{CaseError, CaseOptions, CaseRun, FinishedCase};
pub use compare::{Change, Mismatch};
pub use faults::build;
pub use output::Output;
pub use result::CaseResult;
pub use verdict::{Judgement, Verdict};
