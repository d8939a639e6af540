//! Places that hold values: finding them, reading them and writing them.

use lang_c::ast::{BinaryOperator, Expression, MemberOperator, UnaryOperator};
use lang_c::span::Node;

use super::memory::{Space, UNKNOWN};
use super::races::{Touch, TouchKind};
use super::trace::Site;
use super::value::{Provenance, Value};
use super::{Interpreter, Item, Passed, PerItem, Result, Storage, unsupported};
use crate::kernel::model::source::types::{Slot, Type};

/// The effort that stands for the memory which a cell of an actual launch's buffer takes.
const CELL_EFFORT: usize = 40;

/// Where a value lies for each work-item.
pub struct Place {
    pub value_type: Type,
    holder: Holder,
    /// The place of each of its numbers within the holder's.
    selection: Vec<usize>,
}

enum Holder {
    /// A variable's place among those in scope.
    Variable(usize),
    /// A value that is no variable, whose parts can only be read.
    Temporary(PerItem),
    Memory {
        addresses: Vec<Value>,
        slots: Vec<Slot>,
        site: Site,
        kind: TouchKind,
    },
}

impl Place {
    fn whole(value_type: Type, holder: Holder) -> Self {
        Self { selection: (0..value_type.slot_count()).collect(), value_type, holder }
    }

    pub fn at(value_type: Type, addresses: Vec<Value>, site: Site) -> Self {
        Self::touched_as(TouchKind::Plain, value_type, addresses, site)
    }

    pub fn touched_as(
        kind: TouchKind,
        value_type: Type,
        addresses: Vec<Value>,
        site: Site,
    ) -> Self {
        // An array is seldom read or written whole, so its slots are worked out only then.
        let slots = if matches!(value_type, Type::Array(..) | Type::Struct(_)) {
            Vec::new()
        } else {
            value_type.slots()
        };
        Self {
            selection: (0..slots.len()).collect(),
            value_type,
            holder: Holder::Memory { addresses, slots, site, kind },
        }
    }

    pub fn addresses(self) -> Result<Vec<Value>> {
        match self.holder {
            Holder::Memory { addresses, .. } => Ok(addresses),
            _ => unsupported("the address of a value"),
        }
    }

    fn memory_slots(&self, slots: &[Slot]) -> Vec<Slot> {
        if slots.is_empty() {
            self.value_type.slots()
        } else {
            self.selection.iter().map(|&slot| slots[slot]).collect()
        }
    }

    /// A field of a struct, or lanes of a vector.
    fn member(mut self, name: &str) -> Result<Self> {
        match self.value_type.clone() {
            Type::Struct(layout) => {
                let Some(field) = layout.fields.iter().find(|field| field.name == name) else {
                    return unsupported("an unnamed member");
                };
                if let Holder::Memory { mut addresses, site, .. } = self.holder {
                    addresses.iter_mut().for_each(|address| {
                        address.bits = address.bits.wrapping_add(field.offset as i64)
                    });
                    return Ok(Self::at(field.field_type.clone(), addresses, site));
                }
                self.selection =
                    self.selection[field.first_slot..][..field.field_type.slot_count()].to_vec();
                self.value_type = field.field_type.clone();
            }
            Type::Number(primitive, lanes) => {
                let Some(picked) = swizzle(name, lanes) else {
                    return unsupported(format!("the selection .{name}"));
                };
                self.selection =
                    picked.iter().map(|&lane| self.selection[lane.min(lanes - 1)]).collect();
                self.value_type = Type::Number(primitive, picked.len());
            }
            _ => return unsupported("a member of an unknown type"),
        }
        Ok(self)
    }
}

/// The lanes that `.xy`, `.s01` or `.lo` stand for.
fn swizzle(name: &str, lanes: usize) -> Option<Vec<usize>> {
    let half = lanes.div_ceil(2);
    match name {
        "lo" => Some((0..half).collect()),
        "hi" => Some((half..2 * half).collect()),
        "even" => Some((0..half).map(|lane| 2 * lane).collect()),
        "odd" => Some((0..half).map(|lane| 2 * lane + 1).collect()),
        _ => match name.strip_prefix(['s', 'S']) {
            Some(digits) => {
                digits.chars().map(|digit| Some(digit.to_digit(16)? as usize)).collect()
            }
            None => {
                name.chars().map(|letter| "xyzw".find(letter).or("rgba".find(letter))).collect()
            }
        },
    }
}

impl<'a> Interpreter<'a> {
    /// `None` if there is no variable of that name.
    pub(super) fn variable(&mut self, name: &str, items: &[Item]) -> Result<Option<Place>> {
        let in_scope =
            self.variables[self.frame..].iter().rposition(|variable| variable.name == name);
        let place = in_scope.map(|place| place + self.frame);
        if place.is_none()
            && self.globals.iter().all(|variable| variable.name != name)
            && let Some(declaration) = self.program.global(name)
        {
            self.declare(declaration, true, &[0])?;
        }
        let variable = place
            .map(|place| &self.variables[place])
            .or_else(|| self.globals.iter().find(|variable| variable.name == name));
        Ok(variable.map(|variable| match variable.storage {
            Storage::Direct(_) => Place::whole(
                variable.variable_type.clone(),
                Holder::Variable(place.unwrap_or_default()),
            ),
            Storage::Region(region) => Place::at(
                variable.variable_type.clone(),
                vec![Value { region, ..Value::default() }; items.len()],
                0,
            ),
        }))
    }

    pub(super) fn locate(
        &mut self,
        expression: &'a Node<Expression>,
        items: &[Item],
    ) -> Result<Place> {
        let site = expression.span.start;
        match &expression.node {
            Expression::Identifier(name) => {
                if let Some(place) = self.variable(&name.node.name, items)? {
                    return Ok(place);
                }
            }
            Expression::Member(member) => {
                let whole = match member.node.operator.node {
                    MemberOperator::Direct => self.locate(&member.node.expression, items)?,
                    MemberOperator::Indirect => {
                        pointed_at(self.evaluate(&member.node.expression, items)?, site)?
                    }
                };
                return whole.member(&member.node.identifier.node.name);
            }
            Expression::UnaryOperator(unary)
                if unary.node.operator.node == UnaryOperator::Indirection =>
            {
                return pointed_at(self.evaluate(&unary.node.operand, items)?, site);
            }
            Expression::BinaryOperator(binary)
                if binary.node.operator.node == BinaryOperator::Index =>
            {
                let (base, index) = (
                    self.evaluate(&binary.node.lhs, items)?,
                    self.evaluate(&binary.node.rhs, items)?,
                );
                if !matches!(base.value_type, Type::Pointer(_)) {
                    return unsupported("a subscript of a vector or a string");
                }
                return pointed_at(self.binary(&BinaryOperator::Plus, base, index, site)?, site);
            }
            _ => {}
        }
        let value = self.evaluate(expression, items)?;
        Ok(Place::whole(value.value_type.clone(), Holder::Temporary(value)))
    }

    pub(super) fn load(&mut self, place: &Place, items: &[Item]) -> Result<PerItem> {
        let mut values = Vec::with_capacity(items.len() * place.selection.len());
        match &place.holder {
            Holder::Temporary(column) => {
                for numbers in column.each() {
                    values.extend(place.selection.iter().map(|&slot| numbers[slot]));
                }
            }
            &Holder::Variable(variable) => {
                let width = self.variables[variable].variable_type.slot_count();
                if let Storage::Direct(all) = &self.variables[variable].storage {
                    for &item in items {
                        values.extend(
                            place
                                .selection
                                .iter()
                                .map(|slot| all[usize::from(item) * width + slot]),
                        );
                    }
                }
                for value in &mut values {
                    self.note_unset_read(value, |interpreter| {
                        interpreter.variables[variable].name.into()
                    });
                }
            }
            Holder::Memory { addresses, slots, site, kind } => {
                let slots = place.memory_slots(slots);
                self.spend(3 * slots.len() * items.len())?;
                self.record(place, &slots, (items, addresses), *site, false)?;
                for (&item, address) in items.iter().zip(addresses) {
                    for slot in &slots {
                        values.push(self.read_number(
                            address,
                            *slot,
                            self.touch(item, address, *kind),
                        ));
                    }
                }
            }
        }
        Ok(PerItem { value_type: place.value_type.clone(), values })
    }

    fn read_number(&mut self, address: &Value, slot: Slot, touch: Touch) -> Value {
        let region = usize::from(address.region) - 1;
        let start = address.bits.wrapping_add(slot.offset as i64);
        let cells = self.regions[region].cell_count();
        let (mut value, clash) =
            self.regions[region].read(start, slot.primitive, touch, self.run.contents);
        self.charge_for_cells(region, cells);
        self.report_clash(clash, address, touch);
        if let Space::Argument(parameter) = self.regions[region].space {
            if let Some(field) = self.given_field(parameter, region, start) {
                return field;
            } else if !slot.primitive.is_float() {
                self.last_integer_source = Some(parameter);
            }
        }
        // What is read at an address that was made up, or is out of bounds, could be anything.
        let is_outside = self.is_outside(&Value { bits: start, ..*address }, 1);
        if touch.has_data_address || is_outside {
            value.origin |= if is_outside { UNKNOWN } else { Provenance::DATA };
            if value.unset_read == 0 && value.origin.contains(Provenance::UNSET) {
                value.origin = (value.origin - Provenance::UNSET) | UNKNOWN;
            }
        }
        value = value.under(address.doubt() | self.doubt_of_contents(region));
        self.note_unset_read(&mut value, |interpreter| interpreter.regions[region].name.clone());
        value
    }

    fn doubt_of_contents(&self, region: usize) -> Provenance {
        let region = &self.regions[region];
        match region.space {
            _ if region.is_read_only => Provenance::empty(),
            Space::Local => region.doubt | self.local_doubt() | self.barrier_doubt,
            _ => region.doubt,
        }
    }

    /// The cells of buffers last as long as the run, so effort must bound them too.
    fn charge_for_cells(&mut self, region: usize, cells_before: usize) {
        let region = &self.regions[region];
        if region.given.is_some() && region.space != Space::Local {
            self.trace.effort += CELL_EFFORT * region.cell_count().saturating_sub(cells_before);
        }
    }

    /// A field of the first struct in a buffer that holds the kernel's settings.
    fn given_field(&self, parameter: usize, region: usize, start: i64) -> Option<Value> {
        let Passed::Memory(given) = &self.run.arguments[parameter] else { return None };
        let element = &self.regions[region].element;
        if given.is_empty() || start >= element.bytes() as i64 {
            return None;
        }
        element
            .slots()
            .iter()
            .zip(given)
            .find(|(slot, _)| slot.offset as i64 == start)
            .map(|(_, value)| *value)
    }

    /// `value` must have the place's type.
    pub(super) fn store(&mut self, place: &Place, value: &PerItem, items: &[Item]) -> Result<()> {
        match &place.holder {
            Holder::Temporary(_) => return unsupported("a variable of its compiler"),
            &Holder::Variable(variable) => {
                let width = self.variables[variable].variable_type.slot_count();
                let Storage::Direct(all) = &mut self.variables[variable].storage else {
                    return Ok(());
                };
                for (&item, numbers) in items.iter().zip(value.each()) {
                    let doubt = self.doubts.get(usize::from(item)).copied().unwrap_or_default();
                    for (slot, new) in place.selection.iter().zip(numbers) {
                        let old = &mut all[usize::from(item) * width + slot];
                        // An index that is clamped to `n - 1` is still an index.
                        let is_clamped = new.is_setting() && old.origin.varies() && new.region == 0;
                        let new = new.under(doubt);
                        *old = if is_clamped { new.made_varying(Provenance::COUNTER) } else { new };
                    }
                }
            }
            Holder::Memory { addresses, slots, site, kind } => {
                let slots = place.memory_slots(slots);
                self.spend(3 * slots.len() * items.len())?;
                self.record(place, &slots, (items, addresses), *site, true)?;
                for ((&item, address), numbers) in items.iter().zip(addresses).zip(value.each()) {
                    self.write_numbers(address, &slots, numbers, self.touch(item, address, *kind));
                }
            }
        }
        Ok(())
    }

    fn write_numbers(&mut self, address: &Value, slots: &[Slot], numbers: &[Value], touch: Touch) {
        let region = usize::from(address.region) - 1;
        let is_output = matches!(self.regions[region].space, Space::Argument(_));
        if is_output {
            // A fourth lane or a later field that is unset is usually padding.
            let is_vector = slots.iter().all(|slot| slot.primitive == slots[0].primitive);
            numbers
                .iter()
                .take(if is_vector { 3 } else { 1 })
                .for_each(|number| self.require_set(touch.item, number));
        }
        // The write may land anywhere in the region on a device.
        self.regions[region].doubt |= address.doubt();
        let cells = self.regions[region].cell_count();
        for (slot, &number) in slots.iter().zip(numbers) {
            let start = Value { bits: address.bits.wrapping_add(slot.offset as i64), ..*address };
            if is_output {
                self.trace.note_output(&number, slot.primitive);
                self.trace.steered_by_data |= touch.is_in_data_branch || touch.has_data_address;
            }
            let mut number = number.under(touch.doubt);
            if is_output {
                number.origin =
                    (number.origin | number.doubt()) - Provenance::UNSET - Provenance::MAYBE_SET;
                number.unset_read = 0;
            }
            let clash = self.regions[region].write(
                &start,
                slot.primitive,
                number,
                touch,
                self.run.contents,
            );
            self.report_clash(clash, address, touch);
        }
        self.charge_for_cells(region, cells);
        self.trace.changed_output |= is_output && self.regions[region].is_changed;
    }
}

fn pointed_at(pointer: PerItem, site: Site) -> Result<Place> {
    match &pointer.value_type {
        Type::Pointer(target) => Ok(Place::at(Type::clone(target), pointer.values, site)),
        _ => unsupported("a pointer of an unknown type"),
    }
}
