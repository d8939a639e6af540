//! One situation, with what the model saw in it.

use std::collections::BTreeMap;

use super::suspicion::Suspicion;
use super::{Situation, Study};
use crate::kernel::model::run::trace::{Fault, Site, Trace};
use crate::kernel::model::run::value::Provenance;
use crate::kernel::model::run::{Contents, Coverage};

/// Accesses that all lie beyond this many bytes are wild, whatever the buffer's length.
const MAX_BUFFER_BYTES: i64 = 256 << 20;
/// An index that begins at a constant beyond this is more likely a mistake than a buffer's length.
const FAR_ELEMENTS: i64 = 1 << 15;
/// Nor is one in which work-items lie further apart than this, with no row or loop to fill the
/// gaps.
const SPARSE_ELEMENTS: i64 = 256;
const MANY_SECTIONS: usize = 8;

pub struct Trial {
    pub situation: Situation,
    pub trace: Trace,
}

/// How far a launch goes in one buffer, in bytes.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// How long the buffer should be. This leaves out accesses that nothing in the code explains.
    pub needed: u64,
}

impl Study<'_> {
    pub(in crate::kernel::model) fn try_out(
        &self,
        situation: Situation,
        contents: Contents,
        coverage: Coverage,
        effort: usize,
    ) -> Trial {
        let mut trace = self.trace(&situation, contents, coverage, effort);
        for (key, accesses) in &trace.accesses {
            let bytes = accesses.bytes;
            let is_wild = !bytes.is_empty() && (bytes.least < 0 || bytes.least >= MAX_BUFFER_BYTES);
            if let Some(axis) = key.target.coordinate.filter(|_| is_wild) {
                let name = self.parameters[key.target.parameter].name.clone();
                let fault = Fault::OutsideImage {
                    name,
                    is_write: key.is_write,
                    axis,
                    coordinate: bytes.least,
                };
                trace.faults.entry(accesses.statement).or_insert(fault);
            } else if is_wild {
                let element_bytes = self.unit_bytes(key.target.parameter);
                trace.faults.entry(accesses.statement).or_insert(Fault::OutsideArray {
                    name: self.parameters[key.target.parameter].name.clone(),
                    is_write: key.is_write,
                    index: bytes.least.div_euclid(element_bytes),
                    length: None,
                });
            }
        }
        Trial { situation, trace }
    }

    /// The faults that `is_wanted` picks by their statement.
    pub(in crate::kernel::model) fn suspicions_in(
        &self,
        trial: &Trial,
        is_wanted: impl Fn(Site, &Fault) -> bool,
    ) -> Vec<Suspicion> {
        let wanted =
            trial.faults().iter().filter(|(statement, fault)| is_wanted(**statement, fault));
        wanted
            .map(|(&statement, fault)| {
                Suspicion::of_fault(
                    fault,
                    self.program.line(statement),
                    &trial.situation,
                    self.program,
                )
            })
            .collect()
    }

    /// By parameter.
    pub(in crate::kernel::model) fn reaches(&self, trial: &Trial) -> BTreeMap<usize, Reach> {
        let in_buffers =
            || trial.trace.accesses.iter().filter(|(key, _)| key.target.coordinate.is_none());
        let items = trial
            .situation
            .items()
            .into_iter()
            .fold(1i64, |all, side| all.saturating_mul(side as i64));
        let end = |last: i64| last.saturating_add(1).max(0) as u64;
        // A macro may fix where each of many sections of a buffer begins.
        let has_many_sections = in_buffers().count() >= MANY_SECTIONS;
        let mut reaches = BTreeMap::<usize, Reach>::new();
        for (key, accesses) in in_buffers() {
            let unit = self.unit_bytes(key.target.parameter);
            let has_start = accesses.all_bytes.least / unit < FAR_ELEMENTS;
            let spacing =
                accesses.all_bytes.most.saturating_sub(accesses.all_bytes.least) / unit / items;
            let is_explained = spacing <= SPARSE_ELEMENTS
                || !accesses.rows.is_empty()
                || accesses
                    .origin
                    .intersects(Provenance::COUNTER | Provenance::DATA | Provenance::IRREGULAR)
                || trial.trace.constant_limits.last().is_some_and(|&limit| limit >= spacing / 2);
            let reach = reaches.entry(key.target.parameter).or_default();

            let is_last_row = trial.trace.constant_limits.last().is_some_and(|&limit| {
                limit.saturating_mul(limit) >= accesses.all_bytes.least / unit
            });
            if (has_start || is_last_row || has_many_sections || accesses.inputs != 0)
                && is_explained
                && accesses.all_bytes.least < MAX_BUFFER_BYTES
            {
                reach.needed = reach.needed.max(end(accesses.all_bytes.most));
            }
        }
        reaches
    }

    /// The size of the elements in which a buffer's positions are told to the user.
    pub(in crate::kernel::model) fn unit_bytes(&self, parameter: usize) -> i64 {
        self.accessed_types.get(&parameter).unwrap_or(self.element(parameter)).bytes().max(1) as i64
    }
}

impl Trial {
    pub fn faults(&self) -> &BTreeMap<Site, Fault> {
        &self.trace.faults
    }

    pub fn did_work(&self) -> bool {
        self.trace.changed_output
    }

    /// Whether it has fewer faults than `other`, and not merely by never reaching them.
    pub fn excuses(&self, other: &Self) -> bool {
        self.faults().len() < other.faults().len()
            && self.did_work() >= other.did_work()
            && self.trace.stop.is_some() <= other.trace.stop.is_some()
            && other.faults().keys().all(|statement| self.trace.statements_run.contains(statement))
    }
}
