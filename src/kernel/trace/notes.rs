//! What one run of the model saw.

use std::collections::{BTreeMap, BTreeSet};

use lang_c::ast::BinaryOperator;
use rustc_hash::FxHashSet;

use super::accesses::{AccessKey, Accessed, Accesses};
use super::limits::{Guard, Limits};
use super::uses::Uses;
use crate::kernel::checkers::Findings;
use crate::kernel::interpret::{
    Access, Event, Inputs, Moment, Operation, PerItem, Pixels, Provenance, Sampling, Space, Stop,
    Value,
};
use crate::kernel::source::constant::{exact_result, is_comparison, is_ordering, overflows};
use crate::kernel::source::{Scalar, Site, Type};

bitflags::bitflags! {
    /// What suggests that the inputs lie outside those that a kernel was written for.
    #[derive(Clone, Copy, Default)]
    pub struct Mishaps: u8 {
        const DIVISION_BY_ZERO = 1;
        const SIGNED_OVERFLOW = 1 << 1;
        const NAN = 1 << 2;
    }
}

#[derive(Default)]
pub struct Trace {
    pub findings: Findings,
    pub uses: Uses,
    pub limits: Limits,
    pub accesses: BTreeMap<AccessKey, Accesses>,
    /// How often rounding could have turned a comparison, or the whole part of a float.
    pub close_calls: usize,
    pub mishaps: Mishaps,
    /// The buffers that atomics were used on.
    pub accumulators: BTreeSet<usize>,
    pub statements_run: FxHashSet<Site>,
    /// Whether a buffer or an image was given another value.
    pub changed_output: bool,
    /// Whether made-up data decided a branch, and whether it was compared at all.
    pub branches_on_data: bool,
    pub compares_data: bool,
    /// Whether made-up data led past the end of a local or private array.
    pub data_overruns_array: bool,
    /// Whether made-up data decided where a buffer was written, or whether.
    pub steered_by_data: bool,
    /// What each `void` buffer was first accessed as.
    pub accessed_types: BTreeMap<usize, Type>,
    /// The dimensions of the local arrays that were declared.
    pub local_arrays: Vec<Vec<usize>>,
    /// For each axis, the constants that a group's place was multiplied by.
    pub group_factors: [BTreeSet<i64>; 3],
    /// The constants that a work-item's place in its group was multiplied by, or compared with.
    pub item_constants: BTreeSet<i64>,
    /// For each axis, the constant steps of the loops that begin at a work-item's place in its
    /// group.
    pub item_steps: [BTreeSet<i64>; 3],
    /// For each axis, whether the code joins a group's place and a work-item's into a position.
    pub joins_places: [bool; 3],
    /// Whether one stored integer is subtracted from another, as a row's start is from the next.
    pub subtracts_stored: bool,
    /// What the indexes into local memory came from.
    pub local_index: Provenance,
    /// The greatest constant that each input was divided by.
    pub divisors: BTreeMap<Inputs, i64>,
    /// The first statement that cuts a product with some inputs from 64 bits to 32.
    pub narrowed: BTreeMap<Inputs, Site>,
    /// Whether a NaN or an infinity was written to a buffer or an image.
    pub wrote_non_finite: bool,
    /// Whether one was written that no data and no float input had a part in.
    pub is_surely_non_finite: bool,
    pub groups_run: usize,
    pub effort: usize,
    /// Why the run ended early. What it saw until then is worth having.
    pub stop: Option<Stop>,
    /// The buffer that the last integer was read from.
    last_integer_source: Option<usize>,
}

impl Trace {
    pub fn guards_on(&self, axis: usize) -> impl Iterator<Item = &Guard> {
        self.limits.guards.values().filter(move |guard| guard.axis == axis)
    }

    /// Whether any access to a buffer has an index of this origin.
    pub fn has_index_from(&self, origin: Provenance) -> bool {
        self.accesses.values().any(|accesses| accesses.origin.contains(origin))
    }

    pub(super) fn hear(&mut self, event: &Event, at: &Moment) {
        match event {
            Event::Group => self.groups_run += 1,
            Event::Statement => _ = self.statements_run.insert(at.statement()),
            Event::Declaration(Space::Local, declared) => {
                self.local_arrays.push(declared.innermost().1)
            }
            Event::Operation(operation) => self.note_operation(operation, at),
            Event::Subscript(counts) => {
                let uniform = counts.values.iter().filter(|count| count.is_uniform_argument());
                uniform.for_each(|count| self.uses.subscript |= count.inputs);
            }
            Event::Truncation(floats) => {
                self.close_calls +=
                    floats.values.iter().filter(|own| own.is_near_whole(floats.scalar())).count()
            }
            Event::Narrowing(wide) => {
                if let Some(last) =
                    wide.values.last().filter(|last| last.shape.terms().next().is_some())
                {
                    self.narrowed.entry(last.inputs).or_insert(at.statement());
                }
            }
            Event::Call { name, arguments, result, site } => {
                self.note_call(name, arguments, result, *site, at)
            }
            Event::Branch { deciders, is_loop } => {
                self.branches_on_data |=
                    deciders.values.iter().any(|own| own.origin.contains(Provenance::DATA));
                self.uses.looped |=
                    deciders.values.first().filter(|_| *is_loop).map_or(0, |first| first.inputs);
            }
            Event::Access(access) => self.note_access(access, at),
            Event::Pixels(pixels) => self.note_pixels(pixels, at),
            _ => {}
        }
    }

    fn note_operation(
        &mut self,
        &Operation { operator, left, right, result, site }: &Operation,
        at: &Moment,
    ) {
        let (pairs, scalar, lanes) =
            (left.values.iter().zip(&right.values), left.scalar(), left.lanes());
        self.compares_data |=
            is_comparison(operator) && result.values[0].origin.contains(Provenance::DATA);
        if is_ordering(operator) {
            self.uses.note_comparison(&[&left.values[0], &right.values[0]]);
        }
        if scalar.is_float() {
            let compared = pairs.filter(|_| is_comparison(operator));
            self.close_calls +=
                compared.filter(|(left, right)| left.is_close_to(right, scalar)).count();
            return self.note_nans(result);
        }
        for (left, right) in pairs.clone().take(lanes) {
            self.uses.note_operation(operator, left, right);
            self.note_constants(operator, left, right, at);
        }
        for (place, (left, right)) in pairs.enumerate() {
            if is_ordering(operator) {
                if (left.origin | right.origin).contains(Provenance::STORED_INDEX) {
                    self.limits.buffers.extend(self.last_integer_source);
                }
                self.limits.note(
                    [left, right],
                    (site + place % lanes, false),
                    at.group(),
                    &mut self.uses,
                );
            } else if at.launch().is_actual && !is_comparison(operator) {
                let [left, right] = [left, right].map(|operand| operand.as_whole(scalar));
                self.mishaps |= match exact_result(operator, scalar, left, right) {
                    None => Mishaps::DIVISION_BY_ZERO,
                    Some(exact) if scalar.bytes() >= 4 && overflows(operator, scalar, exact) => {
                        Mishaps::SIGNED_OVERFLOW
                    }
                    Some(_) => Mishaps::empty(),
                };
            }
        }
    }

    /// Notes what an operator on two integers tells of the group, and of the units of the inputs.
    fn note_constants(
        &mut self,
        operator: &BinaryOperator,
        left: &Value,
        right: &Value,
        at: &Moment,
    ) {
        use BinaryOperator::{Divide, Minus, Multiply, Plus, ShiftRight};
        for (own, other) in [(left, right), (right, left)] {
            let axis = (0..3).find(|&axis| other.origin == Provenance::group(axis));
            let is_item = other.origin.varies() && Provenance::LOCAL_IDS.contains(other.origin);
            let counted = (0..3)
                .find(|&axis| other.origin == Provenance::local_id(axis) | Provenance::COUNTER);
            if let Some(axis) = counted.filter(|_| *operator == Plus && own.is_constant()) {
                self.item_steps[axis].insert(own.bits);
            }
            match (operator, axis) {
                (Multiply, Some(axis)) if own.is_constant() => {
                    _ = self.group_factors[axis].insert(own.bits)
                }
                (Plus, Some(axis)) if own.origin.contains(Provenance::local_id(axis)) => {
                    let first = (at.group()[axis] * at.launch().extent.group[axis]) as u64;
                    self.joins_places[axis] |= first > 0
                        && (other.bits as u64).is_multiple_of(first)
                        && (other.bits as u64 / first).is_power_of_two()
                }
                _ if is_item
                    && own.is_constant()
                    && (*operator == Multiply || is_ordering(operator)) =>
                {
                    _ = self.item_constants.insert(own.bits)
                }
                _ => {}
            }
        }
        let divisor = match operator {
            Divide => right.bits,
            ShiftRight => 1 << (right.bits & 31),
            Minus if (left.origin & right.origin).contains(Provenance::STORED_INDEX) => {
                self.subtracts_stored = true;
                return;
            }
            _ => return,
        };
        if left.is_uniform_argument() && right.is_constant() {
            let known = self.divisors.entry(left.inputs).or_default();
            *known = divisor.max(*known);
        }
    }

    fn note_call(
        &mut self,
        name: &str,
        arguments: &[PerItem],
        result: &PerItem,
        site: Site,
        at: &Moment,
    ) {
        self.note_nans(result);
        let is_picking =
            matches!(name, "min" | "max" | "fmin" | "fmax" | "clamp" | "step" | "smoothstep");
        let is_stepped =
            matches!(name, "floor" | "ceil" | "round" | "rint" | "trunc" | "sign" | "step");
        let (lanes, mut operands) = (result.lanes(), Vec::new());
        for (place, value) in result.values.iter().enumerate().filter(|_| is_picking || is_stepped)
        {
            operands.clear();
            operands.extend(arguments.iter().map(|argument| argument.beside(place, lanes)));
            let is_inexact = |value: &Value| value.origin.contains(Provenance::INEXACT);
            self.close_calls += usize::from(
                is_stepped && is_inexact(value) && !operands.iter().copied().any(is_inexact),
            );
            if is_picking {
                self.uses.note_comparison(&operands);
                self.compares_data |= value.origin.contains(Provenance::DATA);
            }
            // `min(i, n - 1)` limits an index as a comparison does.
            if let ("min" | "clamp", &[first, .., last]) = (name, &operands[..])
                && !result.scalar().is_float()
            {
                self.limits.note(
                    [first, last],
                    (site + place % lanes, true),
                    at.group(),
                    &mut self.uses,
                );
            }
        }
    }

    fn note_nans(&mut self, computed: &PerItem) {
        let scalar = computed.scalar();
        if scalar.is_float() && computed.values.iter().any(|value| value.as_real(scalar).is_nan()) {
            self.mishaps |= Mishaps::NAN;
        }
    }

    fn note_output(&mut self, number: &Value, scalar: Scalar) {
        if scalar.is_float() && !number.as_real(scalar).is_finite() {
            self.wrote_non_finite = true;
            self.is_surely_non_finite |=
                !number.origin.intersects(Provenance::DATA | Provenance::IRREGULAR);
        }
    }

    fn note_access(&mut self, access: &Access, at: &Moment) {
        let (length, mut first_number) = (access.length(), 0);
        for addresses in access.addresses.chunk_by(|own, next| own.region == next.region) {
            let region = at.region(&addresses[0]);
            let numbers = first_number..first_number + addresses.len() * access.slots.len();
            first_number = numbers.end;
            let of_data =
                || addresses.iter().filter(|address| address.origin.contains(Provenance::DATA));
            self.data_overruns_array |=
                region.bytes.is_some_and(|bytes| of_data().any(|own| own.bits >= bytes as i64));
            let is_buffer = region.space == Space::Global;
            if region.space == Space::Local {
                self.local_index |= addresses[0].origin;
            }
            if region.parameter.is_none()
                && addresses[0].is_uniform_argument()
                && addresses[0].inputs.is_power_of_two()
            {
                self.uses.array_index |= addresses[0].inputs;
            }
            let Some(parameter) = region.parameter.filter(|_| is_buffer || region.bytes.is_none())
            else {
                continue;
            };
            if region.element == Type::Void {
                self.accessed_types
                    .entry(parameter)
                    .or_insert_with(|| access.values.value_type.clone());
            }
            let key = AccessKey {
                target: Accessed { parameter, coordinate: None },
                site: access.site,
                is_write: access.is_write(),
            };
            let first = || Accesses::new(at.statement(), access.number_bytes());
            let accesses = self.accesses.entry(key).or_insert_with(first);
            for address in addresses {
                self.uses.note_index(address);
                accesses.add(address, length, at.launch().sampling != Sampling::Groups);
                if address.bits % access.alignment as i64 != 0 {
                    accesses.lacked_alignment = access.alignment;
                }
            }
            if !is_buffer {
                continue;
            } else if access.kind.is_atomic() {
                self.accumulators.insert(parameter);
            }
            for (number, slot) in numbers.zip(access.slots.iter().cycle()) {
                let value = &access.values.values[number];
                if let Some(old) = access.overwritten {
                    self.changed_output |= old[number].bits != value.bits;
                    self.note_output(value, slot.scalar);
                } else if !slot.scalar.is_float() && !value.is_uniform_argument() {
                    self.last_integer_source = Some(parameter);
                }
            }
            self.steered_by_data |=
                access.is_write() && (at.is_in_data_branch() || of_data().next().is_some());
        }
    }

    fn note_pixels(
        &mut self,
        &Pixels { site, parameter, coordinates, is_clamped, written, .. }: &Pixels,
        at: &Moment,
    ) {
        for (place, coordinate) in coordinates.values.iter().enumerate() {
            self.uses.note_index(coordinate);
            if !is_clamped {
                let target = Accessed { parameter, coordinate: Some(place % coordinates.lanes()) };
                let key = AccessKey { target, site, is_write: written.is_some() };
                let first = || Accesses::new(at.statement(), 1);
                self.accesses.entry(key).or_insert_with(first).add(coordinate, 1, false);
            }
        }
        if let Some(pixel) = written {
            self.changed_output = true;
            pixel.values.iter().for_each(|lane| self.note_output(lane, pixel.scalar()));
        }
    }
}
