//! The built-in functions that read and write memory: vectors, atomics and a group's copies.

use lang_c::ast::BinaryOperator::{Equals, Less, Multiply, Plus};

use super::conversions::to_floats;
use super::{Call, work_items};
use crate::kernel::interpret::location::Location;
use crate::kernel::interpret::{
    AccessKind, Event, PerItem, Provenance, Result, Space, Value, unsupported,
};
use crate::kernel::source::{FLOAT, SIZE_T, Scalar, Type};

/// `vload4(offset, pointer)`, `vstore_half(value, offset, pointer)` and their kin.
pub(super) fn vector_access(call: &mut Call) -> Result<PerItem> {
    let [stored @ .., offset, pointer] = call.arguments else { return unsupported(call.name) };
    let Type::Pointer(target) = &pointer.value_type else { return unsupported(call.name) };
    let digits = call.name.trim_matches(|letter: char| !letter.is_ascii_digit());
    let (lanes, scalar) = (digits.parse().unwrap_or(1usize).clamp(1, 16), target.scalar());
    let step = if call.name.contains("a_half") { lanes.next_power_of_two() } else { lanes };
    let value_type = Type::Pointer(Type::Array(target.clone(), step).into());
    let addresses = call.apply(Plus, &PerItem { value_type, ..pointer.clone() }, offset)?.values;
    let alignment = scalar.bytes() * if call.name.contains("a_half") { step } else { 1 };
    let location =
        Location::at(Type::Number(scalar, lanes), addresses, call.site).aligned_to(alignment);
    match (stored.first(), call.name.contains("_half")) {
        (Some(stored), true) => call.store(&location, &to_floats(stored, scalar, call.name))?,
        (Some(stored), false) => call.store(&location, stored)?,
        (None, is_half) => {
            let loaded = call.interpreter.load(&location, call.items)?;
            let wanted = Type::Number(if is_half { FLOAT } else { scalar }, lanes);
            return call.interpreter.convert(loaded, &wanted, call.items);
        }
    }
    call.nothing()
}

pub(super) fn atomic(call: &mut Call, function: fn(i128, i128) -> i128) -> Result<PerItem> {
    update_in_turn(call, AccessKind::Atomic, &|old, [operand, _], scalar| {
        if scalar.is_float() {
            return old.derive(&operand, old.bits).with_origin(Provenance::UNKNOWN);
        }
        old.derive(&operand, function(old.as_whole(scalar), operand.as_whole(scalar)) as i64)
    })
}

pub(super) fn exchange(call: &mut Call) -> Result<PerItem> {
    update_in_turn(call, AccessKind::Exchange, &|_, [new, _], _| new)
}

pub(super) fn exchange_if_equal(call: &mut Call) -> Result<PerItem> {
    update_in_turn(call, AccessKind::Exchange, &|old, [expected, new], _| {
        if old.bits == expected.bits { new } else { old }.chosen_by(&old)
    })
}

/// OpenCL 2's, which takes the expected number through a pointer, and leaves the old one there.
pub(super) fn compare_and_exchange(call: &mut Call) -> Result<PerItem> {
    let [object, pointer, desired, ..] = call.arguments else { return unsupported(call.name) };
    let place = Location::behind(pointer.clone(), call.site)?;
    let expected = call.interpreter.load(&place, call.items)?;
    let arguments = &[object.clone(), expected.clone(), desired.clone()];
    let old = exchange_if_equal(&mut Call { interpreter: call.interpreter, arguments, ..*call })?;
    call.store(&place, &old)?;
    call.apply(Equals, &old, &expected)
}

pub(super) fn load_atomically(call: &mut Call) -> Result<PerItem> {
    let [pointer, ..] = call.arguments else { return unsupported(call.name) };
    let place = Location::behind(pointer.clone(), call.site)?.used_as(AccessKind::Atomic);
    let mut loaded = call.interpreter.load(&place, call.items)?;
    loaded.values.iter_mut().for_each(|value| value.origin |= Provenance::DATA | Provenance::ORDER);
    Ok(loaded)
}

pub(super) fn initialise_atomic(call: &mut Call) -> Result<PerItem> {
    let [pointer, value] = call.take()?;
    call.store(&Location::behind(pointer.clone(), call.site)?, value)?;
    call.nothing()
}

pub(super) fn set_flag(call: &mut Call) -> Result<PerItem> {
    let new = Value::integer((call.name != "atomic_flag_clear").into());
    update_in_turn(call, AccessKind::Exchange, &|_, _, _| new)
}

/// This gets the old number and the operands, of which those that are not given are 1.
type Update<'u> = &'u dyn Fn(Value, [Value; 2], Scalar) -> Value;

fn update_in_turn(call: &mut Call, kind: AccessKind, update: Update) -> Result<PerItem> {
    let [pointer, operands @ ..] = call.arguments else { return unsupported(call.name) };
    let Type::Pointer(target) = &pointer.value_type else { return unsupported(call.name) };
    let (scalar, mut values) = (target.scalar(), Vec::new());
    for (place, (&item, address)) in call.items.iter().zip(&pointer.values).enumerate() {
        let cell = Location::at(Type::of(scalar), vec![*address], call.site).used_as(kind);
        let mut held = call.interpreter.load(&cell, &[item])?;
        let operand = |given: &PerItem| given.beside(place, 1).converted(given.scalar(), scalar);
        let operands = [0, 1].map(|index| operands.get(index).map_or(Value::integer(1), operand));
        // What an atomic returns depends on the order of the work-items.
        values.push(held.values[0].with_origin(Provenance::DATA | Provenance::ORDER));
        held.values[0] = update(held.values[0], operands, scalar).wrapped(scalar);
        call.interpreter.store(&cell, &held, &[item])?;
    }
    Ok(PerItem { value_type: Type::of(scalar), values })
}

/// The group's first work-item does the whole copy at once.
pub(super) fn copy_as_group(call: &mut Call) -> Result<PerItem> {
    let shared = call.arguments.last().and_then(|event| event.values.first());
    let begun = &mut call.interpreter.copies_begun;
    *begun = begun.wrapping_add(1).max(1);
    let event = shared.map(|event| event.bits as u16).filter(|&event| event != 0).unwrap_or(*begun);
    let result = PerItem::uniform(Type::Opaque, Value::integer(event.into()), call.items);
    if call.items.first() == Some(&0) {
        let mut own = call.arguments.to_vec();
        own.iter_mut()
            .for_each(|argument| argument.values.truncate(argument.value_type.slot_count()));
        call.items = &[0];
        copy_alone(call, &own, AccessKind::Copy(event))?;
    }
    Ok(result)
}

fn copy_alone(call: &mut Call, arguments: &[PerItem], kind: AccessKind) -> Result<()> {
    let [to, from, count, stride @ .., _event] = arguments else { return unsupported(call.name) };
    let origin = (count.values[0].origin & Provenance::DATA) | count.values[0].doubt();
    let region = call.interpreter.regions.get_mut(to.values[0].region_index());
    let Some(region) = region else { return unsupported(call.name) };
    region.doubt |= origin & Provenance::DOUBTS;
    let is_to_local = region.space == Space::Local;
    for index in 0.. {
        let index = Value::integer(index).with_origin(Provenance::COUNTER | origin);
        let index = PerItem::uniform(Type::of(SIZE_T), index, call.items);
        if call.apply(Less, &index, count)?.values[0].bits == 0 {
            break;
        }
        // The stride is that of the side in global memory.
        let strided = stride.first().map(|own| call.apply(Multiply, &index, own)).transpose()?;
        let [from, to] = [(from, is_to_local), (to, !is_to_local)].map(|(pointer, is_global)| {
            let steps = strided.as_ref().filter(|_| is_global).unwrap_or(&index);
            Ok(Location::behind(call.apply(Plus, pointer, steps)?, call.site)?.used_as(kind))
        });
        let value = call.interpreter.load(&from?, call.items)?;
        call.store(&to?, &value)?;
    }
    Ok(())
}

/// Waiting is no barrier for what the work-items store themselves.
pub(super) fn wait_for_copies(call: &mut Call) -> Result<PerItem> {
    let [count, list] = call.take()?;
    let count = count.values.first().map_or(0, |count| usize::from(count.bits as u16));
    let all = Location::at(Type::Array(Type::Opaque.into(), count), list.values.clone(), call.site);
    let events = call.interpreter.load(&all, call.items)?.values;
    let events = Vec::from_iter(events.iter().take(count).map(|event| event.bits as u16));
    call.interpreter.emit(Event::Wait(&events), call.items);
    work_items::meet(call, 0)
}
