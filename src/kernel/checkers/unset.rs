//! Finds a value that was never set, and that decides a branch, an address or an output.
//!
//! It can miss one in a number whose other bytes are set, in a struct's later fields or in a
//! vector's later lanes, since those are often padding. A buffer's contents always count as set.

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Event, Moment, Provenance, Space, UnsetRead, Value};

inventory::submit!(Registration { kind: Kind::UNINITIALISED, start: || Box::new(Unset) });

/// Colours and points are often kept in vectors of four, with nothing in the last lane.
const USED_LANES: usize = 3;

struct Unset;

impl Checker for Unset {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        let mut require_set = |all: &[Value], used: &dyn Fn(usize) -> usize| {
            let lanes = all.len() / at.items.len();
            for (place, value) in all.iter().enumerate() {
                if let Some(UnsetRead { statement, name, is_local }) = at.unset_read(value)
                    && place % lanes < used(place / lanes)
                {
                    let mut doubt = at.doubt(at.items[place / lanes]);
                    if value.origin.contains(Provenance::MAYBE_SET) {
                        doubt |= value.origin & Provenance::DOUBTS;
                    }
                    let fault = Fault {
                        statement: *statement,
                        is_of_local_memory: *is_local,
                        ..Fault::new(Kind::UNINITIALISED, at, doubt)
                    };
                    findings.report(fault, || format!("it reads {name} before it is set"));
                }
            }
        };
        match event {
            Event::Branch { deciders, .. } => require_set(&deciders.values, &|_| 1),
            Event::NoMemory(addresses) => require_set(addresses, &|_| 1),
            Event::Access(access) => {
                require_set(access.addresses, &|_| 1);
                if access.is_write() {
                    let is_vector =
                        access.slots.iter().all(|slot| slot.scalar == access.slots[0].scalar);
                    let is_output =
                        |item: usize| at.region(&access.addresses[item]).space == Space::Global;
                    let used = if is_vector { USED_LANES } else { 1 };
                    require_set(&access.values.values, &|item| {
                        if is_output(item) { used } else { 0 }
                    });
                }
            }
            Event::Pixels(pixels) => {
                require_set(&pixels.coordinates.values, &|_| USED_LANES);
                pixels.written.into_iter().for_each(|pixel| require_set(&pixel.values, &|_| 1));
            }
            _ => {}
        }
    }
}
