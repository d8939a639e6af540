//! Finds a barrier that only some of a group reach.
//!
//! It can miss work-items that reach it through a branch which the inputs never take.

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Event, Moment};

inventory::submit!(Registration { kind: Kind::DIVERGENT_BARRIER, start: || Box::new(Barriers) });

struct Barriers;

impl Checker for Barriers {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        let (arrived, group) = (at.items.len(), at.items_run());
        if matches!(event, Event::Barrier { .. }) && arrived < group {
            findings.report(Fault::new(Kind::DIVERGENT_BARRIER, at, at.doubt_of_group()), || {
                format!("only {arrived} of a group's {group} work-items reach this barrier")
            });
        }
    }
}
