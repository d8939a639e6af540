//! The verdicts that a case can get, and the reasons that come with one.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::checkers::Kind;
use crate::kernel::execute::diagnostics::Diagnostic;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    #[default]
    Pass,
    Skipped,
    BuildError,
    LaunchError,
    Mismatch,
    OutOfBounds,
    /// An address that is no multiple of its type's size.
    Misaligned,
    /// A data race or a divergent barrier.
    Race,
    /// A value that was never set decides a branch, an address or an output.
    Uninitialised,
    /// Something else whose result OpenCL leaves open.
    Undefined,
    Crash,
    Timeout,
}

impl Verdict {
    /// The verdict for a fault that is certain.
    pub fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::UNINITIALISED => Self::Uninitialised,
            Kind::MISALIGNED => Self::Misaligned,
            Kind::RACE | Kind::DIVERGENT_BARRIER => Self::Race,
            Kind::CRASH => Self::Crash,
            Kind::OUT_OF_BOUNDS
            | Kind::OFF_BY_ONE
            | Kind::MISSING_GUARD
            | Kind::WRONG_COUNT
            | Kind::WRONG_STRIDE
            | Kind::IGNORED_OFFSET => Self::OutOfBounds,
            _ => Self::Undefined,
        }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Pass | Self::Skipped)
    }
}

/// A verdict that ends a case, with what the user needs to act on it.
pub struct Judgement {
    pub verdict: Verdict,
    pub message: String,
    pub hint: Option<String>,
    pub diagnostics: Vec<Diagnostic>,
    pub log: Option<String>,
}

impl Judgement {
    pub fn new(verdict: Verdict, message: impl Into<String>) -> Self {
        Self { verdict, message: message.into(), hint: None, diagnostics: Vec::new(), log: None }
    }
}
