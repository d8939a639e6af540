//! What can be wrong with a stored set. Each text follows a mention of the set in a message.

use std::io;

use crate::inventory::Node;

/// Why a set's figures cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum SetError {
    #[error("there are no such files")]
    Missing,
    #[error(transparent)]
    Damaged(#[from] SetDamage),
}

/// The file of a set that cannot be read, and why.
#[derive(Debug, thiserror::Error)]
#[error("its .{extension} file {problem}")]
pub struct SetDamage {
    pub extension: &'static str,
    pub problem: FileProblem,
}

/// Why one file of a set cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum FileProblem {
    #[error("is missing")]
    Missing,
    #[error("cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("is empty or cut short")]
    CutShort,
    #[error("has {0:.40?} where a count belongs")]
    NotACount(String),
    #[error("has impossible counts")]
    ImpossibleCounts,
    #[error("has {0:.40?} where a figure belongs")]
    NotAFigure(String),
    #[error("has the impossible figure {figure} from {from} to {to}")]
    ImpossibleFigure { figure: f64, from: Node, to: Node },
}

impl FileProblem {
    pub(super) fn in_file(self, extension: &'static str) -> SetDamage {
        SetDamage { extension, problem: self }
    }
}

/// Why StarPU would not load a set, although its figures can be read.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("its .{extension} file is cut short, or has line ends that StarPU rejects")]
    MalformedMatrix { extension: &'static str },
    #[error("its .{extension} file is missing")]
    MissingFile { extension: &'static str },
    #[error("its .affinity file is damaged, or from StarPU 1.2 or older")]
    MalformedAffinity,
}
