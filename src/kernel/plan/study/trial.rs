//! One situation, with what the model saw in it.

use std::collections::BTreeMap;

use super::{RunSettings, Situation, Study};
use crate::kernel::checkers::{FAR_BYTES, Finding, Kind, Outside};
use crate::kernel::interpret::Provenance;
use crate::kernel::source::Site;
use crate::kernel::trace::Trace;

/// An index that begins at a constant beyond this is more likely a mistake than a buffer's length.
const FAR_ELEMENTS: i64 = 1 << 15;
/// So is one in which work-items lie further apart than this, with no row or loop to fill the gaps.
const SPARSE_ELEMENTS: i64 = 256;
/// With this many accesses, a macro may fix where each of a buffer's sections begins.
const MANY_SECTIONS: usize = 8;

pub struct Trial {
    pub situation: Situation,
    pub trace: Trace,
    /// The first finding of each statement.
    pub faults: BTreeMap<Site, Finding>,
}

impl Study<'_> {
    pub fn try_out(&self, situation: Situation, settings: RunSettings) -> Trial {
        let trace = self.trace(&situation, settings);
        Trial { situation, faults: trace.findings.by_statement(), trace }
    }

    /// How many bytes each buffer should have, by its parameter. This leaves out accesses that
    /// nothing in the code explains.
    pub fn needed_bytes(&self, Trial { situation, trace, .. }: &Trial) -> BTreeMap<usize, u64> {
        let in_buffers =
            || trace.accesses.iter().filter(|(key, _)| key.target.coordinate.is_none());
        let items =
            situation.items().into_iter().fold(1i64, |all, side| all.saturating_mul(side as i64));
        let has_many_sections = in_buffers().count() >= MANY_SECTIONS;
        let longest_loop = trace.limits.constants.last().copied();
        let mut needed = BTreeMap::new();
        for (key, accesses) in in_buffers() {
            let (unit, bytes) = (self.unit_bytes(key.target.parameter), accesses.all_bytes);
            let spacing = bytes.most.saturating_sub(bytes.least) / unit / items;
            let filling = Provenance::COUNTER | Provenance::DATA | Provenance::IRREGULAR;
            let has_loop = longest_loop.is_some_and(|limit| limit >= spacing / 2)
                || accesses.origin.intersects(filling);
            let is_filled = spacing <= SPARSE_ELEMENTS || !accesses.rows.is_empty() || has_loop;
            let is_last_row =
                longest_loop.is_some_and(|limit| limit.saturating_mul(limit) >= bytes.least / unit);
            let has_start = bytes.least / unit < FAR_ELEMENTS
                || is_last_row
                || has_many_sections
                || accesses.inputs != 0;
            if has_start && is_filled && bytes.least < FAR_BYTES {
                let end = needed.entry(key.target.parameter).or_default();
                *end = (bytes.most.saturating_add(1).max(0) as u64).max(*end);
            }
        }
        needed
    }
}

impl Trial {
    pub fn did_work(&self) -> bool {
        self.trace.changed_output
    }

    pub fn is_cut_short(&self) -> bool {
        self.trace.stop.is_some()
    }

    /// How many of its faults are accesses that may bring a process down.
    pub(super) fn strays(&self) -> usize {
        let outsides = self.faults.values().filter_map(|own| own.fault.stray);
        let misaligned = self.faults.values().filter(|own| own.fault.kind == Kind::MISALIGNED);
        outsides.filter(|stray| stray.outside != Outside::Image).count() + misaligned.count()
    }

    pub(super) fn overruns_array(&self) -> bool {
        self.faults
            .values()
            .any(|own| own.fault.stray.is_some_and(|stray| stray.outside == Outside::Array))
    }

    /// Whether it has fewer faults than `other`, and not merely by never reaching them.
    pub(super) fn excuses(&self, other: &Self) -> bool {
        self.faults.len() < other.faults.len()
            && self.did_work() >= other.did_work()
            && self.is_cut_short() <= other.is_cut_short()
            && other.faults.keys().all(|statement| self.trace.statements_run.contains(statement))
    }
}
