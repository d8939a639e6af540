//! A finding: something that was seen on a machine, with what to do about it.

use schemars::JsonSchema;
use serde::Serialize;

/// What a finding is about. The checks are in order, from the hardware to a finished kernel.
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
    #[schemars(with = "Option<String>")]
    pub fix: Option<Fix>,
}

/// What to do about a finding.
#[derive(Clone, Debug)]
pub struct Fix {
    pub advice: String,
    /// One line that can be pasted into a shell as it is.
    pub command: Option<String>,
}

impl Fix {
    /// Each word of `command` that comes from outside must have been [quoted](crate::shell::quote).
    pub fn with_command(advice: impl Into<String>, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..Self::from(advice) }
    }
}

impl<T: Into<String>> From<T> for Fix {
    fn from(advice: T) -> Self {
        // A path with a line break in it must not pass for the command.
        Self { advice: advice.into().replace('\n', "\u{fffd}"), command: None }
    }
}

/// The advice, and the command on a line of its own.
impl std::fmt::Display for Fix {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.advice)?;
        match &self.command {
            Some(command) => write!(formatter, "\n{command}"),
            None => Ok(()),
        }
    }
}

impl Serialize for Fix {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The summary and the fix as one message.
impl std::fmt::Display for Finding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}.", self.summary)?;
        match &self.fix {
            Some(fix) => write!(formatter, " {fix}"),
            None => Ok(()),
        }
    }
}

impl Finding {
    pub fn ok(check: Check, summary: impl Into<String>) -> Self {
        Self { check, severity: Severity::Ok, summary: summary.into(), fix: None }
    }

    pub fn warning(check: Check, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { severity: Severity::Warning, fix: Some(fix.into()), ..Self::ok(check, summary) }
    }

    pub fn error(check: Check, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { severity: Severity::Error, ..Self::warning(check, summary, fix) }
    }
}
