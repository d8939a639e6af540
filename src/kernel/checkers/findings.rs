//! What the checkers have found in one run, and how sure each finding is.

use std::collections::{BTreeMap, BTreeSet};

use super::{Kind, Stray};
use crate::kernel::interpret::{Moment, Provenance};
use crate::kernel::source::Site;

/// One sighting of a bug.
#[derive(Clone, Copy)]
pub struct Fault {
    pub kind: Kind,
    pub statement: Site,
    /// Why a device may not have it: the doubts of the path, and of each value that it depends on.
    pub doubt: Provenance,
    pub stray: Option<Stray>,
    pub is_of_local_memory: bool,
    /// Whether the arguments alone lead to it, so that it is the fault of whoever chose them.
    pub blames_arguments: bool,
    /// Whether its address follows from contents that were guessed.
    pub blames_contents: bool,
    /// Of the sightings at one statement, the first that has the least of this is told.
    pub distance: u64,
}

impl Fault {
    /// A fault of the current statement.
    pub fn new(kind: Kind, at: &Moment, doubt: Provenance) -> Self {
        // In a made-up launch everything is a guess, and is judged by the review.
        let doubt = if at.launch().is_actual { doubt } else { Provenance::empty() };
        Self {
            kind,
            statement: at.statement(),
            doubt,
            stray: None,
            is_of_local_memory: false,
            blames_arguments: false,
            blames_contents: false,
            distance: 0,
        }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub fault: Fault,
    pub message: String,
    /// How many findings were made before it.
    pub order: usize,
}

impl Finding {
    pub fn is_guessed(&self) -> bool {
        self.fault.doubt.contains(Provenance::GUESSED)
    }
}

/// Sightings that agree in these are one finding. The last says whether it rests on a guess.
type Key = (Site, Kind, Option<Stray>, bool);

#[derive(Default)]
pub struct Findings {
    found: BTreeMap<Key, Finding>,
    /// The statements at which there may be a fault that the model cannot be sure of.
    pub unsure: BTreeSet<Site>,
}

impl Findings {
    /// `message` is only called for a sighting that is kept. It reads like "it divides by zero".
    pub fn report(&mut self, fault: Fault, message: impl FnOnce() -> String) {
        if fault.doubt.intersects(Provenance::INEXACT | Provenance::ORDER) {
            self.unsure.insert(fault.statement);
            return;
        }
        let key =
            (fault.statement, fault.kind, fault.stray, fault.doubt.contains(Provenance::GUESSED));
        let known = self.found.get(&key);
        if known.is_none_or(|known| fault.distance < known.fault.distance) {
            let order = known.map_or(self.found.len(), |known| known.order);
            self.found.insert(key, Finding { fault, message: message(), order });
        }
    }

    pub fn add_all(&mut self, other: Self) {
        self.found.extend(other.found);
    }

    /// One that rests on a guess is left out if the same fault is proven too.
    pub fn distinct(&self) -> impl Iterator<Item = &Finding> {
        let is_told = |&(statement, kind, stray, is_guessed): &Key| {
            !is_guessed || !self.found.contains_key(&(statement, kind, stray, false))
        };
        self.found.iter().filter(move |(key, _)| is_told(key)).map(|(_, finding)| finding)
    }

    /// The first finding of each statement.
    pub fn by_statement(&self) -> BTreeMap<Site, Finding> {
        let mut all = Vec::from_iter(self.found.values().cloned());
        all.sort_by_key(|finding| std::cmp::Reverse(finding.order));
        all.into_iter().map(|finding| (finding.fault.statement, finding)).collect()
    }
}
