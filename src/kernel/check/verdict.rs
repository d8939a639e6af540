//! The verdicts that a case can get, and the reasons that come with one.

use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::execute::diagnostics::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Skipped,
    BuildError,
    LaunchError,
    Mismatch,
    OutOfBounds,
    /// An address that is no multiple of its type's size, which only Oclgrind sees.
    Misaligned,
    /// A data race or a divergent barrier, which only Oclgrind sees.
    Race,
    Crash,
    Timeout,
}

impl Verdict {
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
