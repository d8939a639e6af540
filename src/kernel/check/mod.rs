//! Judges what a kernel does.
//!
//! - `first_launch` takes one case from its plan to its `result`.
//! - `proof` fails it for what the model proves, and keeps a dangerous launch off the device.
//! - `expectations` and `compare` hold each `output` against expected values, which a `reference`
//!   kernel may give. `rounding` says how far floats may differ from those.
//! - `faults` turns what went wrong in a build or a launch into a `verdict`. `build_causes`
//!   explains a failed build, with the `switches` that the code offers.
//! - `rerun` launches a kernel that passed again, to see whether its results vary.
//! - `command` spells a plan out, so that the user can launch it again.

mod build_causes;
mod command;
mod compare;
mod expectations;
mod faults;
mod first_launch;
mod output;
pub mod proof;
mod reference;
mod rerun;
mod result;
mod rounding;
mod switches;
mod verdict;

pub use command::Command;
pub use compare::{Change, Difference, Mismatch, changed_elements, summarise, wrong_values};
pub use faults::{build, judge_launch_fault, kind_of_fault};
pub use first_launch::{CaseError, CaseOptions, CaseRun, FinishedCase, Inspected};
pub use output::Output;
pub use reference::{Answer, Reference};
pub use rerun::Symptom;
pub use result::{Allowed, CaseResult, Suspected};
pub use verdict::{Judgement, Verdict};
