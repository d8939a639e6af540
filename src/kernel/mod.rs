//! Smoke tests of kernel files: `input` reads cases, `plan` completes them, a helper runs them
//! (`build`, `execute`) for a `trial`, and `outcome` and `scrutiny` judge what came back.

mod authoring;
mod check;
mod data;
mod execute;
mod file_run;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod infer;
mod protect;
mod result;
mod session;
mod spec;

pub use data::fill::Fill;
pub use execute::build::Build;
pub use execute::diagnostics::Diagnostic;
pub use execute::jobs::{Download, Finish, Prepare, Run, Upload};
pub use protect::check_outputs;
pub use result::{CaseResult, Verdict};
pub use session::{KernelError, Options, Report, run};
pub use spec::case::{Case, Expectation, Tolerance};
pub use spec::input::{Overrides, load};
