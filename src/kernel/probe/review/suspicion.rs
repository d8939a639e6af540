//! What a review suspects.

use crate::kernel::checkers::{Finding, Kind};
use crate::kernel::plan::study::{Situation, Study, Trial};
use crate::kernel::source::{Line, Site};

#[derive(Clone, Debug)]
pub struct Suspicion {
    pub kind: Kind,
    pub line: Line,
    pub statement: Site,
    pub is_of_local_memory: bool,
    pub message: String,
    /// The inputs under which it shows.
    pub situation: Situation,
    /// The parameter that is overrun, and how many bytes the sizes say that it has.
    pub overrun: Option<(usize, u64)>,
}

impl Suspicion {
    pub(super) fn new(
        study: &Study,
        trial: &Trial,
        kind: Kind,
        statement: Site,
        message: String,
    ) -> Self {
        Self {
            kind,
            line: study.program.line(statement),
            message,
            statement,
            is_of_local_memory: false,
            situation: trial.situation.clone(),
            overrun: None,
        }
    }

    /// The findings of a trial that `is_wanted` picks.
    pub(super) fn all_in(
        study: &Study,
        trial: &Trial,
        is_wanted: impl Fn(Site, Kind) -> bool,
    ) -> Vec<Self> {
        let wanted = trial.faults.values().filter(|own| {
            !own.fault.blames_arguments && is_wanted(own.fault.statement, own.fault.kind)
        });
        let suspect = |Finding { fault, message, .. }: &Finding| {
            let suspicion = Self::new(study, trial, fault.kind, fault.statement, message.clone());
            Self { is_of_local_memory: fault.is_of_local_memory, ..suspicion }
        };
        wanted.map(suspect).collect()
    }
}
