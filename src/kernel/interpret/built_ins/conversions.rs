//! `convert_uchar4_sat_rte`, `as_float` and their kin.

use super::numbers::real_of;
use super::{Accuracy, Call, RealFunction};
use crate::kernel::interpret::{Event, PerItem, Provenance, Result, Value, unsupported};
use crate::kernel::source::{Scalar, Type};

/// The type that the second word of a function's name is.
fn target(call: &Call) -> Result<(Scalar, usize)> {
    let named = call.name.split('_').nth(1).and_then(Scalar::with_lanes_named);
    named.map_or_else(|| unsupported(call.name), Ok)
}

pub(super) fn convert(call: &mut Call) -> Result<PerItem> {
    let ([given], (to, lanes)) = (call.take()?, target(call)?);
    if to.is_float() {
        return call.convert(&to_floats(given, to, call.name), &Type::Number(to, lanes));
    }
    let (mut given, from) = (given.clone(), given.scalar());
    let rounding: Option<RealFunction> = match call.name.rsplit('_').next() {
        Some("rte") => Some(|[x, ..]| x.round_ties_even()),
        Some("rtn") => Some(|[x, ..]| x.floor()),
        Some("rtp") => Some(|[x, ..]| x.ceil()),
        _ => None,
    };
    if let Some(rounding) = rounding.filter(|_| from.is_float()) {
        for value in &mut given.values {
            *value = real_of(rounding, Accuracy::Stepped, *value, from);
        }
    }
    if call.name.contains("_sat") {
        if from.is_float() {
            call.interpreter.emit(Event::Truncation(&given), call.items);
        }
        for value in &mut given.values {
            let whole =
                if from.is_float() { value.as_real(from) as i128 } else { value.as_whole(from) };
            if value.is_near_whole(from) {
                value.origin |= Provenance::INEXACT;
            }
            (value.bits, value.error) = (to.saturated(whole) as i64, 0.0);
        }
        given.value_type = Type::Number(to, given.lanes());
    }
    call.interpreter.convert(given, &Type::Number(to, lanes), call.items)
}

/// Rounds as the end of a function's name says, and else to the nearest.
pub(super) fn to_floats(given: &PerItem, to: Scalar, function: &str) -> PerItem {
    let values = given.values.iter().map(|value| to_float(*value, given.scalar(), to, function));
    PerItem { value_type: Type::Number(to, given.lanes()), values: values.collect() }
}

fn to_float(value: Value, from: Scalar, to: Scalar, function: &str) -> Value {
    let nearest = value.converted(from, to);
    let order = match from.is_float() {
        true => nearest.as_real(to).partial_cmp(&value.as_real(from)),
        false => Some((nearest.as_real(to) as i128).cmp(&value.as_whole(from))),
    };
    let is_upwards = match function.rsplit('_').next() {
        Some("rtp") => true,
        Some("rtn") => false,
        Some("rtz") => value.as_real(from) < 0.0,
        _ => return nearest,
    };
    let is_short =
        order.is_some_and(|order| if is_upwards { order.is_lt() } else { order.is_gt() });
    if is_short { nearest.stepped(to, is_upwards) } else { nearest }
}

pub(super) fn reinterpret(call: &mut Call) -> Result<PerItem> {
    let ([given], (to, lanes)) = (call.take()?, target(call)?);
    let lane = |numbers, lane| number_at(numbers, given.scalar(), lane * to.bytes(), to);
    let values = given.each().flat_map(|numbers| (0..lanes).map(move |own| lane(numbers, own)));
    Ok(PerItem { value_type: Type::Number(to, lanes), values: values.collect() })
}

/// The number of the type `to` that begins at a byte of a vector.
fn number_at(numbers: &[Value], from: Scalar, start: usize, to: Scalar) -> Value {
    match numbers.get(start / from.bytes()..(start + to.bytes()).div_ceil(from.bytes())) {
        Some([same]) if from.bytes() == to.bytes() => same.reinterpreted(from, to),
        Some(parts) => {
            let low_bits = |part: &Value| from.unsigned().wrapped(part.to_raw(from).into());
            let raw = parts.iter().rev().fold(0, |raw, part| raw << from.bits() | low_bits(part));
            Value::derived_from(parts, 0).with_raw((raw >> (8 * (start % from.bytes()))) as u64, to)
        }
        // A vector of three has no fourth lane.
        None => Value::default().undefined(),
    }
}
