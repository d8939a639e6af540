//! Smoke tests of kernel files: `input` reads cases, `plan` completes them, a helper runs them
//! (`build`, `execute`) for a `trial`, and `outcome` and `scrutiny` judge what came back.

mod argument;
mod authoring;
mod build;
mod case;
mod cells;
mod clues;
mod contents;
mod datafile;
mod diagnostics;
mod element;
mod execute;
mod extent;
mod file_run;
mod fill;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod input;
mod judge;
mod launch;
mod manifest;
mod outcome;
mod piglit;
mod plan;
mod protect;
mod result;
mod scrutiny;
mod session;
mod split;
mod table;
mod trial;
mod types;

pub(crate) use build::Build;
pub use case::{Case, Expectation, Suite, Tolerance};
pub use diagnostics::Diagnostic;
pub(crate) use execute::{Download, Finish, Prepare, Run, Upload};
pub use fill::Fill;
pub use input::{Overrides, load};
pub use protect::check_outputs;
pub use result::{CaseResult, Verdict};
pub use session::{KernelError, Options, Report, run};
