//! A finding: something that was seen on a machine, with what to do about it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::topology::pci::PciAddress;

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

impl Check {
    pub const ALL: [Self; 10] = [
        Self::Hardware,
        Self::Access,
        Self::Loader,
        Self::Registration,
        Self::Driver,
        Self::Filter,
        Self::Device,
        Self::Link,
        Self::Sampling,
        Self::Expectation,
    ];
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
    /// The cards that it is about, if any.
    pub cards: Vec<CardName>,
}

/// A card as a finding names it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CardName {
    /// The number that `--device` takes. A card that no driver shows has none.
    pub index: Option<usize>,
    pub name: String,
    pub pci_address: Option<PciAddress>,
}

/// What to do about a finding.
#[derive(Clone, Debug, PartialEq)]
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
        Self {
            check,
            severity: Severity::Ok,
            summary: summary.into(),
            fix: None,
            cards: Vec::new(),
        }
    }

    /// Something that is no fault, with the way to change it for those who want to.
    pub fn note(check: Check, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { fix: Some(fix.into()), ..Self::ok(check, summary) }
    }

    pub fn warning(check: Check, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { severity: Severity::Warning, ..Self::note(check, summary, fix) }
    }

    pub fn error(check: Check, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self { severity: Severity::Error, ..Self::note(check, summary, fix) }
    }

    /// Adds a card to those that it is about.
    pub fn about(mut self, card: CardName) -> Self {
        self.cards.push(card);
        self
    }

    pub fn is_problem(&self) -> bool {
        self.severity > Severity::Ok
    }
}

/// Puts the worst findings first, and among those each cause before what follows from it.
pub fn sort(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.check));
}
