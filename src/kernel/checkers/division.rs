//! Finds an integer division, or a remainder, by zero, whether or not its result is used.
//!
//! It can miss a divisor that made-up data gives, and one that is zero only for other inputs.
//! A divisor that guessed arguments make zero is held against the guesses.

use lang_c::ast::BinaryOperator::{Divide, Modulo};

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Event, Moment, Provenance};

/// It ranks before the faults of addresses, since a quotient may become an index.
const KIND: Kind = Kind::new(15, "division-by-zero", "division by zero");

inventory::submit!(Registration { kind: KIND, start: || Box::new(Division) });

struct Division;

impl Checker for Division {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        let Event::Operation(operation) = event else { return };
        let message = match operation.operator {
            Divide => "it divides an integer by zero",
            Modulo => "it takes the remainder of a division by zero",
            _ => return,
        };
        let divisors = operation.right;
        if divisors.value_type.scalar().is_float() {
            return;
        }
        let lanes = divisors.value_type.slot_count();
        for (&item, own) in at.items.iter().zip(divisors.values.chunks(lanes)) {
            for divisor in own.iter().filter(|value| value.bits == 0 && !at.is_made_up(value)) {
                let fault = Fault::new(KIND, at, at.doubt(item) | divisor.doubt());
                findings.report(
                    Fault {
                        blames_arguments: divisor.inputs != 0
                            && !divisor
                                .origin
                                .intersects(Provenance::LOCAL_IDS | Provenance::GROUPS),
                        ..fault
                    },
                    || message.into(),
                );
            }
        }
    }
}
