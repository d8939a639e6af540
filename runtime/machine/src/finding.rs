//! A finding: something that was seen on a machine, with what to do about it.

use schemars::JsonSchema;
use serde::Serialize;

pub use crate::finding_code::{Check, Code, Needs};
use crate::topology::pci::PciAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Ok,
    Warning,
    Error,
}

/// How a check ended. A finding's [`Severity`] says what follows from that for the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Sound,
    Faulty,
    Unchecked,
}

/// Why a check could not be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Obstacle {
    /// The card, the kernel or the installed software does not offer the evidence.
    NotSupported,
    NoPermission,
    /// Asking for the evidence failed.
    QueryFailed,
    /// Another program has the device.
    InUse,
    /// `--passive` rules the check out.
    Passive,
    /// The deadline came first.
    OutOfTime,
    /// What was seen may be a fault or by design, and nothing tells which.
    NothingTells,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Finding {
    /// A stable name for the cause, which `--ignore` and `--require` take.
    #[schemars(with = "String")]
    pub code: Code,
    pub check: Check,
    pub severity: Severity,
    pub outcome: Outcome,
    /// Why it is unchecked, if it is.
    pub reason: Option<Obstacle>,
    /// Whether `--ignore` has waived it, so that its severity is `ok`.
    pub ignored: bool,
    pub summary: String,
    #[schemars(with = "Option<String>")]
    pub fix: Option<Fix>,
    /// The cards that it is about, if any.
    pub cards: Vec<CardName>,
    /// What else was seen, and follows from the same cause.
    pub effects: Vec<Effect>,
    /// The codes that went unchecked along with its own.
    #[serde(skip)]
    pub covers: Vec<Code>,
}

/// A finding that another one accounts for.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Effect {
    #[schemars(with = "String")]
    pub code: Code,
    pub summary: String,
}

/// A card as a finding names it.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct CardName {
    /// The number that `--device` takes. A card that no driver shows has none.
    pub index: Option<usize>,
    pub name: String,
    pub pci_address: Option<PciAddress>,
}

impl CardName {
    /// Whether both name one piece of hardware, or partitions of it.
    pub fn is_same_card(&self, other: &Self) -> bool {
        match (&self.pci_address, &other.pci_address) {
            (Some(first), Some(second)) => first.with_function(0) == second.with_function(0),
            _ => self.index.is_some() && self.index == other.index,
        }
    }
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
    pub fn ok(code: Code, summary: impl Into<String>) -> Self {
        Self {
            code,
            check: code.check(),
            severity: Severity::Ok,
            outcome: Outcome::Sound,
            reason: None,
            ignored: false,
            summary: summary.into(),
            fix: None,
            cards: Vec::new(),
            effects: Vec::new(),
            covers: Vec::new(),
        }
    }

    /// Something that is no fault, with the way to change it for those who want to.
    pub fn note(code: Code, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self::ok(code, summary).with_fix(fix)
    }

    pub fn warning(code: Code, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self::note(code, summary, fix).with_severity(Severity::Warning)
    }

    pub fn error(code: Code, summary: impl Into<String>, fix: impl Into<Fix>) -> Self {
        Self::note(code, summary, fix).with_severity(Severity::Error)
    }

    /// Says that the fault which `code` names could not be looked for.
    pub fn unchecked(code: Code, reason: Obstacle, summary: impl Into<String>) -> Self {
        Self { outcome: Outcome::Unchecked, reason: Some(reason), ..Self::ok(code, summary) }
    }

    pub fn with_fix(self, fix: impl Into<Fix>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    /// What is unchecked stays so, at any severity.
    pub fn with_severity(mut self, severity: Severity) -> Self {
        self.set_severity(severity);
        self
    }

    pub fn set_severity(&mut self, severity: Severity) {
        self.severity = severity;
        if self.outcome != Outcome::Unchecked {
            self.outcome = if self.is_problem() { Outcome::Faulty } else { Outcome::Sound };
        }
    }

    pub fn with_code(self, code: Code) -> Self {
        Self { code, check: code.check(), ..self }
    }

    /// Adds codes to those that went unchecked with it.
    pub fn covering(mut self, codes: impl IntoIterator<Item = Code>) -> Self {
        self.covers.extend(codes);
        self
    }

    pub fn is_about(&self, card: &CardName) -> bool {
        self.cards.iter().any(|own| own.is_same_card(card))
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
    findings.sort_by_key(|finding| {
        (std::cmp::Reverse((finding.severity, finding.outcome != Outcome::Sound)), finding.check)
    });
}
