//! What was seen on a machine, and what to do about it.

use schemars::JsonSchema;
use serde::Serialize;

/// The links of the chain from the hardware to a finished kernel, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Check {
    Hardware,
    Access,
    Loader,
    Registration,
    Driver,
    Filter,
    Device,
    Link,
    Sampling,
    Expectation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    Warning,
    Error,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub check: Check,
    pub severity: Severity,
    pub summary: String,
    pub fix: Option<String>,
}

/// The summary and the fix as one message.
impl std::fmt::Display for Finding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.", self.summary)?;
        self.fix.iter().try_for_each(|fix| write!(formatter, " {fix}"))
    }
}

impl Finding {
    pub(crate) fn ok(check: Check, summary: impl Into<String>) -> Self {
        Self { check, severity: Severity::Ok, summary: summary.into(), fix: None }
    }

    pub(crate) fn warning(
        check: Check,
        summary: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { severity: Severity::Warning, fix: Some(fix.into()), ..Self::ok(check, summary) }
    }

    pub(crate) fn error(check: Check, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Error, ..Self::warning(check, summary, fix) }
    }
}
