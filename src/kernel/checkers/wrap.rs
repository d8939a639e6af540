//! Finds an unsigned subtraction that goes below 0, and whose result is then taken for a small
//! number.
//!
//! C defines the result, and `x - first < count` uses it on purpose, so this is never more than a
//! suspicion. It can miss a result that goes through further arithmetic first. One that becomes an
//! index is left to the check of bounds.

use lang_c::ast::BinaryOperator::Minus;
use rustc_hash::FxHashMap;

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Event, Item, Moment, Operation, PerItem, Provenance, Value};
use crate::kernel::source::constant::is_ordering;
use crate::kernel::source::{Scalar, Site};

/// A result that lies further below 0 than this is a hash's, and not an index's or a count's.
const NEAR: i128 = 1 << 16;

inventory::submit!(Registration { kind: Kind::UNSIGNED_WRAP, start: || Box::<Wraps>::default() });

/// The results that have wrapped in the current group, by their work-item and their bits.
#[derive(Default)]
struct Wraps(FxHashMap<(Item, i64), Wrapped>);

#[derive(Clone, Copy)]
struct Wrapped {
    statement: Site,
    operands: [Value; 2],
}

impl Checker for Wraps {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        match *event {
            Event::Group => self.0.clear(),
            Event::Operation(Operation { operator: Minus, left, right, result, .. }) => {
                self.note(left, right, result, at)
            }
            _ if self.0.is_empty() => {}
            Event::Operation(Operation { operator, left, right, .. }) if is_ordering(operator) => {
                self.check([left, right], false, at, findings)
            }
            Event::Call { name: "min", arguments: [left, right], .. } => {
                self.check([left, right], false, at, findings)
            }
            Event::Call { name: "max" | "clamp", arguments: [left, right, ..], .. } => {
                self.check([left, right], true, at, findings)
            }
            Event::Call { name: "abs", arguments: [only], .. } => {
                self.check([only, only], true, at, findings)
            }
            _ => {}
        }
    }
}

impl Wraps {
    fn note(&mut self, left: &PerItem, right: &PerItem, result: &PerItem, at: &Moment) {
        let (scalar @ Scalar::Unsigned(4..), 1) = (result.scalar(), result.lanes()) else { return };
        for (place, &item) in at.items.iter().enumerate() {
            let (operands, difference) =
                ([left.values[place], right.values[place]], &result.values[place]);
            let shortfall = operands[1].as_whole(scalar) - operands[0].as_whole(scalar);
            if (1..NEAR).contains(&shortfall)
                && !difference.is_constant()
                && !at.is_made_up(difference)
            {
                self.0.insert(
                    (item, difference.bits),
                    Wrapped { statement: at.statement(), operands },
                );
            }
        }
    }

    /// `expects_sign` is whether the use makes sense only for a number that can be negative.
    fn check(
        &self,
        sides: [&PerItem; 2],
        expects_sign: bool,
        at: &Moment,
        findings: &mut Findings,
    ) {
        for [own, other] in [sides, [sides[1], sides[0]]] {
            let (Scalar::Unsigned(_), 1) = (own.scalar(), own.lanes()) else { continue };
            for (place, &item) in at.items.iter().enumerate() {
                let (value, other) = (&own.values[place], other.beside(place, 1));
                let wrapped = self.0.get(&(item, value.bits)).filter(|_| !value.is_constant());
                let Some(&Wrapped { statement, operands: [from, less] }) = wrapped else {
                    continue;
                };
                // What is left of a count is set beside an index, or beside the size of a block.
                let is_count = from.is_uniform_argument()
                    && other.inputs == 0
                    && (other.origin.varies() || other.bits != 0);
                if expects_sign || is_count {
                    let doubt = at.doubt(item) | value.doubt() | Provenance::GUESSED;
                    let blames_arguments = from.is_uniform_argument() && less.is_uniform_argument();
                    let fault = Fault {
                        statement,
                        blames_arguments,
                        ..Fault::new(Kind::UNSIGNED_WRAP, at, doubt)
                    };
                    findings.report(fault, || {
                        format!(
                            "{} - {} has no sign, so it is {}",
                            from.bits,
                            less.bits,
                            value.as_whole(own.scalar())
                        )
                    });
                }
            }
        }
    }
}
