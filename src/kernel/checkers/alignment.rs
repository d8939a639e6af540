//! Finds an address that is no multiple of its type's size.
//!
//! It can miss an address that made-up data gives. It takes the start of an array to suit any type.

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Event, Moment};

inventory::submit!(Registration { kind: Kind::MISALIGNED, start: || Box::new(Alignment) });

struct Alignment;

impl Checker for Alignment {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        let Event::Access(access) = event else { return };
        let bytes = access.alignment;
        for (&item, address) in at.items.iter().zip(access.addresses) {
            let (region, start) = (at.region(address), address.bits);
            if start % bytes as i64 != 0
                && !at.is_made_up(address)
                && !region.is_outside(start, access.length())
            {
                findings.report(Fault::new(Kind::MISALIGNED, at, at.doubt(item) | address.doubt()), || {
                    format!("it accesses {bytes} bytes at byte {start} of {}, which is no multiple of {bytes}", region.name)
                });
            }
        }
    }
}
