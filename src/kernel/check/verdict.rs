//! The verdicts that a case can get, and the reasons that come with one.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::model::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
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
    Crash,
    Timeout,
}

impl Verdict {
    /// The verdict for a fault that is certain.
    pub fn of_kind(kind: Kind) -> Self {
        match kind {
            Kind::Uninitialised => Self::Uninitialised,
            Kind::Misaligned => Self::Misaligned,
            Kind::Race | Kind::DivergentBarrier => Self::Race,
            Kind::Crash => Self::Crash,
            Kind::OutOfBounds
            | Kind::OffByOne
            | Kind::MissingGuard
            | Kind::WrongStride
            | Kind::IgnoredOffset => Self::OutOfBounds,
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
