//! Smoke tests of kernel files: `input` reads cases, `plan` completes them, a helper runs them
//! (`execute`), and `trial` judges what came back.

mod case;
mod clues;
mod datafile;
mod diagnostics;
mod element;
mod execute;
mod fill;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod input;
mod judge;
mod manifest;
mod piglit;
mod plan;
mod result;
mod scrutiny;
mod session;
mod split;
mod trial;

pub use case::{Case, Expectation, Suite, Tolerance};
pub use diagnostics::Diagnostic;
pub(crate) use execute::{Build, Run};
pub use fill::Fill;
pub use input::{Overrides, load};
use result::Output;
pub use result::{CaseResult, Verdict};
pub use session::{KernelError, Options, Report, run};
