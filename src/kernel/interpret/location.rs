//! Locations that hold values: finding them, reading them and writing them.

use lang_c::ast::{BinaryOperator, Expression, MemberOperator, UnaryOperator};
use lang_c::span::Node;

use super::variables::{Storage, Variable};
use super::{
    Access, AccessKind, Event, Interpreter, Item, PerItem, Provenance, Result, Sampling, Space,
    UnsetRead, Value, unsupported,
};
use crate::kernel::source::syntax::as_written;
use crate::kernel::source::{Site, Slot, Type};

/// Reading or writing a number in memory takes as much effort as computing this many.
const ACCESS_EFFORT: usize = 3;

/// Where a value lies for each work-item.
pub struct Location {
    pub value_type: Type,
    holder: Holder,
    kind: AccessKind,
    alignment: usize,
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
    },
}

impl Location {
    fn whole(value_type: Type, holder: Holder) -> Self {
        let selection = (0..value_type.slot_count()).collect();
        Self { selection, value_type, holder, kind: AccessKind::Plain, alignment: 1 }
    }

    pub fn of(value: PerItem) -> Self {
        Self::whole(value.value_type.clone(), Holder::Temporary(value))
    }

    /// What a pointer points at.
    pub fn behind(pointer: PerItem, site: Site) -> Result<Self> {
        match &pointer.value_type {
            Type::Pointer(target) => Ok(Self::at(Type::clone(target), pointer.values, site)),
            _ => unsupported("a pointer of an unknown type"),
        }
    }

    pub fn at(value_type: Type, addresses: Vec<Value>, site: Site) -> Self {
        // An array is seldom read or written whole, so its slots are worked out only then.
        let is_compound = matches!(value_type, Type::Array(..) | Type::Struct(_));
        let slots = if is_compound { Vec::new() } else { value_type.slots() };
        let (selection, kind) = ((0..slots.len()).collect(), AccessKind::Plain);
        let (holder, alignment) =
            (Holder::Memory { addresses, slots, site }, value_type.alignment());
        Self { selection, value_type, holder, kind, alignment }
    }

    pub fn used_as(self, kind: AccessKind) -> Self {
        Self { kind, ..self }
    }

    /// `vload4` and its kin need only the alignment of one lane.
    pub fn aligned_to(self, alignment: usize) -> Self {
        Self { alignment, ..self }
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
    pub fn member(mut self, name: &str) -> Result<Self> {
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
            Type::Number(scalar, lanes) => {
                // A vector of three has room for a fourth lane, which `.hi` and `.odd` take.
                let exist = |picked: &Vec<usize>| {
                    picked.iter().all(|&lane| lane < lanes.next_power_of_two())
                };
                let Some(picked) = swizzle(name, lanes).filter(exist) else {
                    return unsupported(format!("the selection .{name}"));
                };
                self.selection =
                    picked.iter().map(|&lane| self.selection[lane.min(lanes - 1)]).collect();
                self.value_type = Type::Number(scalar, picked.len());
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
            Some(digits) if !digits.is_empty() => {
                digits.chars().map(|digit| Some(digit.to_digit(16)? as usize)).collect()
            }
            _ => name.chars().map(|letter| "xyzw".find(letter).or("rgba".find(letter))).collect(),
        },
    }
}

impl<'a> Interpreter<'a> {
    /// `None` if there is no variable of that name.
    pub(super) fn variable(&mut self, name: &str, items: &[Item]) -> Result<Option<Location>> {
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
        let Some(Variable { variable_type, storage, .. }) = variable else { return Ok(None) };
        let own = variable_type.clone();
        Ok(Some(match *storage {
            Storage::Direct(_) => Location::whole(own, Holder::Variable(place.unwrap_or_default())),
            Storage::Region(region) => {
                Location::at(own, vec![Value::start_of(region); items.len()], 0)
            }
        }))
    }

    pub(super) fn locate(
        &mut self,
        expression: &'a Node<Expression>,
        items: &[Item],
    ) -> Result<Location> {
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
                        Location::behind(self.evaluate(&member.node.expression, items)?, site)?
                    }
                };
                return whole.member(&member.node.identifier.node.name);
            }
            Expression::UnaryOperator(unary)
                if unary.node.operator.node == UnaryOperator::Indirection =>
            {
                return Location::behind(self.evaluate(&unary.node.operand, items)?, site);
            }
            Expression::BinaryOperator(binary)
                if binary.node.operator.node == BinaryOperator::Index =>
            {
                let base = self.evaluate(&binary.node.lhs, items)?;
                let index = self.evaluate(&binary.node.rhs, items)?;
                if !matches!(base.value_type, Type::Pointer(_)) {
                    return unsupported("a subscript of a vector or a string");
                }
                return Location::behind(self.moved(base, &index, 1, items), site);
            }
            _ => {}
        }
        self.evaluate(expression, items).map(Location::of)
    }

    pub(super) fn load(&mut self, place: &Location, items: &[Item]) -> Result<PerItem> {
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
                        let own = &all[usize::from(item) * width..];
                        values.extend(place.selection.iter().map(|&slot| own[slot]));
                    }
                }
                for value in &mut values {
                    self.note_unset_read(value, |interpreter| {
                        (as_written(interpreter.variables[variable].name), false)
                    });
                }
            }
            &Holder::Memory { ref addresses, ref slots, site } => {
                self.begin_access(place, addresses, items)?;
                let slots = &place.memory_slots(slots);
                for (&item, address) in items.iter().zip(addresses) {
                    values.extend(slots.iter().map(|slot| self.read_number(item, address, slot)));
                }
                let read = PerItem { value_type: place.value_type.clone(), values };
                let (&Location { kind, alignment, .. }, values) = (place, &read);
                let access =
                    Access { kind, site, addresses, slots, values, alignment, overwritten: None };
                self.emit(Event::Access(access), items);
                return Ok(read);
            }
        }
        Ok(PerItem { value_type: place.value_type.clone(), values })
    }

    fn begin_access(&self, place: &Location, addresses: &[Value], items: &[Item]) -> Result<()> {
        if addresses.iter().any(|address| address.region_index() >= self.regions.len()) {
            self.emit(Event::NoMemory(addresses), items);
            return unsupported("a pointer that was made from a number, or never set");
        }
        self.spend(ACCESS_EFFORT * place.value_type.slot_count() * items.len())
    }

    fn read_number(&mut self, item: Item, address: &Value, slot: &Slot) -> Value {
        let region = &mut self.regions[address.region_index()];
        let start = address.bits.wrapping_add(slot.offset as i64);
        let mut value = region.read(item, start, slot.scalar);
        // What is read at an address that was made up, or is out of bounds, could be anything.
        let is_endless = region.space == Space::Global && region.bytes.is_none();
        let is_outside = !is_endless && region.is_outside(start, 1);
        if is_outside || address.origin.contains(Provenance::DATA) {
            value.origin |= if is_outside { Provenance::UNKNOWN } else { Provenance::DATA };
            if value.unset_read == 0 && value.origin.contains(Provenance::UNSET) {
                value.origin = (value.origin - Provenance::UNSET) | Provenance::UNKNOWN;
            }
        }
        let is_sampled = self.launch.is_actual && self.launch.sampling != Sampling::Groups;
        let of_contents = match region.space {
            Space::Local if is_sampled => region.doubt | Provenance::INEXACT,
            Space::Local => region.doubt | self.launch.group_doubt() | self.barrier_doubt,
            _ if region.is_read_only => Provenance::empty(),
            _ => region.doubt,
        };
        value = value.under(address.doubt() | of_contents);
        self.note_unset_read(&mut value, |own| {
            let region = &own.regions[address.region_index()];
            (region.name.clone(), region.space == Space::Local)
        });
        value
    }

    /// Notes where an unset value is first read, which is where it is reported if it matters.
    /// `source` gives the name of what was read, and whether that is local memory.
    fn note_unset_read(&mut self, value: &mut Value, source: impl FnOnce(&Self) -> (String, bool)) {
        if value.origin.contains(Provenance::UNSET) && value.unset_read == 0 {
            let (name, is_local) = source(self);
            let read = UnsetRead { statement: self.statement, name, is_local };
            let place = self.unset_reads.iter().rposition(|known| *known == read);
            let number = place.unwrap_or(self.unset_reads.len()) + 1;
            self.unset_reads.extend(place.is_none().then_some(read));
            value.unset_read = number.try_into().unwrap_or(0);
        }
    }

    /// `value` must have the place's type.
    pub(super) fn store(
        &mut self,
        place: &Location,
        value: &PerItem,
        items: &[Item],
    ) -> Result<()> {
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
                        let is_clamped =
                            new.is_uniform_argument() && old.origin.varies() && new.region == 0;
                        let new = new.under(doubt);
                        *old = if is_clamped { new.made_varying(Provenance::COUNTER) } else { new };
                    }
                }
            }
            &Holder::Memory { ref addresses, ref slots, site } => {
                self.begin_access(place, addresses, items)?;
                let (slots, mut old) =
                    (&place.memory_slots(slots), Vec::with_capacity(value.values.len()));
                for ((&item, address), numbers) in items.iter().zip(addresses).zip(value.each()) {
                    for (slot, number) in slots.iter().zip(numbers) {
                        old.push(self.write_number(item, address, slot, *number));
                    }
                }
                let (&Location { kind, alignment, .. }, overwritten) = (place, Some(&old[..]));
                let access =
                    Access { kind, site, addresses, slots, values: value, alignment, overwritten };
                self.emit(Event::Access(access), items);
            }
        }
        Ok(())
    }

    /// Returns the number that was there before.
    fn write_number(&mut self, item: Item, address: &Value, slot: &Slot, number: Value) -> Value {
        let mut number = number.under(self.doubt(item) | address.doubt());
        let region = &mut self.regions[address.region_index()];
        // The write may land anywhere in the region on a device.
        region.doubt |= address.doubt();
        if region.space == Space::Global {
            // An unset value counts once, where it becomes an output.
            number.origin =
                (number.origin | number.doubt()) - Provenance::UNSET - Provenance::MAYBE_SET;
            number.unset_read = 0;
        }
        region.write(item, address.bits.wrapping_add(slot.offset as i64), slot.scalar, number)
    }
}
