//! What a review suspects, in words for the user.

use std::fmt;

use crate::kernel::model::run::trace::{Fault, RaceKind};
use crate::kernel::model::source::{Line, Program, as_written};
use crate::kernel::model::study::Situation;

/// The kinds of bug that are looked for. Causes come before their likely effects.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "SuspicionKind")]
pub enum Kind {
    #[serde(alias = "uninitialized")]
    #[value(alias = "uninitialized")]
    Uninitialised,
    WrongStride,
    MissingGuard,
    OffByOne,
    OutOfBounds,
    Misaligned,
    IgnoredOffset,
    DivergentBarrier,
    Race,
    Crash,
}

impl Kind {
    /// Its name in flags, manifests and JSON.
    pub fn word(self) -> String {
        clap::ValueEnum::to_possible_value(&self).expect("every kind has a name").get_name().into()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Uninitialised => "uninitialised value",
            Self::WrongStride => "wrong stride",
            Self::MissingGuard => "missing guard",
            Self::OffByOne => "off by one",
            Self::OutOfBounds => "out of bounds",
            Self::Misaligned => "misaligned access",
            Self::IgnoredOffset => "ignored offset",
            Self::DivergentBarrier => "divergent barrier",
            Self::Race => "data race",
            Self::Crash => "crash",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Suspicion {
    pub kind: Kind,
    pub line: Line,
    pub message: String,
    /// The inputs under which it shows.
    pub situation: Situation,
    /// The parameter that is overrun, and how many bytes the sizes say that it has.
    pub overrun: Option<(usize, u64)>,
}

pub const AXES: [&str; 3] = ["x", "y", "z"];

pub fn verb(is_write: bool) -> &'static str {
    if is_write { "writes" } else { "reads" }
}

impl Suspicion {
    pub(in crate::kernel::model) fn of_fault(
        fault: &Fault,
        line: Line,
        situation: &Situation,
        program: &Program,
    ) -> Self {
        let (kind, message) = describe(fault, &line, program);
        Self { kind, line, message, situation: situation.clone(), overrun: None }
    }
}

/// `line` is the fault's own.
pub fn describe(fault: &Fault, line: &Line, program: &Program) -> (Kind, String) {
    match fault {
        Fault::OutsideArray { name, is_write, index, length } => {
            let place = match length {
                _ if *index < 0 => "before the start".into(),
                Some(length) => format!("past the end of its {length} elements"),
                None => "far beyond any buffer of these sizes, which may crash".into(),
            };
            (Kind::OutOfBounds, format!("it {} {name}[{index}], {place}", verb(*is_write)))
        }
        Fault::OutsideImage { name, is_write, axis, coordinate } => (
            Kind::OutOfBounds,
            format!(
                "it {} {name} at {}={coordinate}, and no sampler clamps that",
                verb(*is_write),
                AXES[*axis]
            ),
        ),
        Fault::Misaligned { name, alignment, offset } => (
            Kind::Misaligned,
            format!(
                "it accesses {alignment} bytes at byte {offset} of {name}, \
                     which is no multiple of {alignment}"
            ),
        ),
        Fault::Unset { name } => {
            (Kind::Uninitialised, format!("it reads {} before it is set", as_written(name)))
        }
        Fault::DivergentBarrier { arrived, group } => (
            Kind::DivergentBarrier,
            format!("only {arrived} of a group's {group} work-items reach this barrier"),
        ),
        Fault::Race { name, index, kind, other } => {
            let other = program.line(*other);
            let elsewhere =
                if other == *line { String::new() } else { format!(" (see also {other})") };
            (Kind::Race, describe_race(*kind, &format!("{name}[{index}]")) + &elsewhere)
        }
    }
}

fn describe_race(kind: RaceKind, element: &str) -> String {
    match kind {
        RaceKind::LostUpdate => {
            format!("several work-items update {element} without an atomic, so updates get lost")
        }
        RaceKind::Collision => format!("several work-items write different values to {element}"),
        RaceKind::ReadAndWrite { across_groups: true } => {
            format!("one work-group writes {element} while another reads it")
        }
        RaceKind::ReadAndWrite { across_groups: false } => {
            format!(
                "one work-item writes {element} while another reads it, with no barrier between"
            )
        }
    }
}
