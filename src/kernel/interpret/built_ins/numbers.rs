//! Applies a function on numbers to each lane, and has those that are too long for a row.

use std::convert::identity;
use std::f64::consts::PI;

use lang_c::ast::BinaryOperator::{Multiply, Plus};

use super::{Accuracy, Call, RealFunction};
use crate::kernel::interpret::arithmetic::truths;
use crate::kernel::interpret::location::Location;
use crate::kernel::interpret::rounding::{combined, unit_error};
use crate::kernel::interpret::{PerItem, Provenance, Result, Value, unsupported};
use crate::kernel::source::{INT, Scalar, Type};

/// A function that a device computes by a series errs by about this many roundings.
const SERIES_ROUNDINGS: f64 = 4.0;

/// The type of the overload that the arguments pick. That is chosen before any promotion to `int`.
fn shared_type(call: &Call) -> Result<(Scalar, usize)> {
    let is_number = |argument: &&PerItem| matches!(argument.value_type, Type::Number(..));
    let numbers = || call.arguments.iter().filter(is_number);
    let rank = |own: &&PerItem| (own.lanes(), own.scalar().is_float(), own.scalar().bytes());
    let widest =
        numbers().rev().max_by_key(rank).filter(|_| numbers().count() == call.arguments.len());
    match widest.map(|widest| (widest.scalar(), widest.lanes())) {
        Some((scalar, lanes)) if numbers().all(|own| [1, lanes].contains(&own.lanes())) => {
            Ok((scalar, lanes))
        }
        _ => unsupported(call.name),
    }
}

pub(super) fn lane_by_lane(
    call: &Call,
    function: impl Fn(&[Value; 3], Scalar) -> Value,
    result: fn(Scalar) -> Scalar,
) -> Result<PerItem> {
    let (scalar, lanes) = shared_type(call)?;
    let mut operands = [Value::default(); 3];
    let lane = |place| {
        for (operand, argument) in operands.iter_mut().zip(call.arguments) {
            let (value, own) = (*argument.beside(place, lanes), argument.scalar());
            *operand = if own == scalar { value } else { value.converted(own, scalar) };
        }
        function(&operands, scalar)
    };
    let values = (0..call.items.len() * lanes).map(lane).collect();
    Ok(PerItem { value_type: Type::Number(result(scalar), lanes), values })
}

pub(super) fn real(call: &Call, function: RealFunction, accuracy: Accuracy) -> Result<PerItem> {
    if !shared_type(call)?.0.is_float() {
        return unsupported(format!("{} on integers", call.name));
    }
    lane_by_lane(call, |operands, scalar| real_lane(function, accuracy, operands, scalar), identity)
}

/// A function of one float.
pub(super) fn real_of(
    function: RealFunction,
    accuracy: Accuracy,
    x: Value,
    scalar: Scalar,
) -> Value {
    real_lane(function, accuracy, &[x, Value::default(), Value::default()], scalar)
}

/// The result's error follows from moving each operand by its own.
fn real_lane(
    function: RealFunction,
    accuracy: Accuracy,
    operands: &[Value; 3],
    scalar: Scalar,
) -> Value {
    let reals = operands.map(|operand| operand.as_real(scalar));
    let (real, mut error) = (function(reals), 0.0);
    for (place, operand) in operands.iter().enumerate().filter(|(_, own)| own.error > 0.0) {
        let change = |direction: f64| {
            let mut moved = reals;
            moved[place] += direction * f64::from(operand.error);
            (function(moved) - real).abs()
        };
        error = combined(error, f64::max(change(1.0), change(-1.0)));
    }
    let result = Value::derived_from(operands, 0);
    match accuracy {
        Accuracy::Stepped if error > 0.0 => {
            result.rounded(real, 0.0, scalar).with_origin(Provenance::INEXACT)
        }
        Accuracy::Series if real.fract() != 0.0 => result.rounded(
            real,
            combined(error, SERIES_ROUNDINGS * unit_error(scalar) * real),
            scalar,
        ),
        _ => result.rounded(real, error, scalar),
    }
}

pub(super) fn real_pair(
    call: &mut Call,
    first: RealFunction,
    second: RealFunction,
    accuracy: Accuracy,
) -> Result<PerItem> {
    let [number, pointer] = call.take()?;
    call.arguments = std::slice::from_ref(number);
    let stored =
        real(call, second, if accuracy == Accuracy::Exact { Accuracy::Stepped } else { accuracy })?;
    call.store(&Location::behind(pointer.clone(), call.site)?, &stored)?;
    real(call, first, accuracy)
}

/// The fraction of a tiny negative number would round to 1, and must stay below it.
pub(super) fn fraction(call: &mut Call) -> Result<PerItem> {
    let fraction: RealFunction = |[x, ..]| if x.is_infinite() { 0.0 } else { x - x.floor() };
    let mut result = real_pair(call, fraction, |[x, ..]| x.floor(), Accuracy::Exact)?;
    let scalar = result.scalar();
    for value in result.values.iter_mut().filter(|value| value.as_real(scalar) == 1.0) {
        *value = value.stepped(scalar, false);
    }
    Ok(result)
}

pub(super) fn integer(
    call: &Call,
    function: fn([i128; 3], Scalar) -> i128,
    result: fn(Scalar) -> Scalar,
) -> Result<PerItem> {
    let lane = |operands: &[Value; 3], scalar| {
        let whole = function(operands.map(|operand| operand.as_whole(scalar)), scalar);
        Value::derived_from(operands, result(scalar).wrapped(whole) as i64)
    };
    lane_by_lane(call, lane, result)
}

pub(super) fn test(call: &Call, function: fn([f64; 3], Scalar) -> bool) -> Result<PerItem> {
    let lane = |operands: &[Value; 3], scalar| {
        let holds = function(operands.map(|operand| operand.as_real(scalar)), scalar);
        Value::derived_from(operands, holds.into())
    };
    let (tested, lanes) = shared_type(call)?;
    Ok(truths(lane_by_lane(call, lane, identity)?.values, tested, lanes))
}

/// `mul24` and `mad24` keep an index's shape, as the operators do.
pub(super) fn multiply_add(call: &mut Call) -> Result<PerItem> {
    let [left, right, addend @ ..] = call.arguments else { return unsupported(call.name) };
    let product = call.apply(Multiply, left, right)?;
    addend.iter().try_fold(product, |sum, addend| call.apply(Plus, &sum, addend))
}

/// The less or the greater of two numbers. A NaN loses.
pub(super) fn pick(first: Value, second: &Value, scalar: Scalar, wants_less: bool) -> Value {
    let [x, y] = [&first, second].map(|value| value.as_real(scalar));
    let is_less = match scalar {
        Scalar::Float(_) if x.is_nan() || y.is_nan() => y.is_nan() == wants_less,
        Scalar::Float(_) => x < y,
        _ => first.as_whole(scalar) < second.as_whole(scalar),
    };
    let (mut picked, other) =
        if is_less == wants_less { (first, second) } else { (*second, &first) };
    if first.is_close_to(second, scalar) {
        picked.error = first.error.max(second.error);
    }
    picked.compared_with(other)
}

pub(super) fn clamp([value, least, most]: &[Value; 3], scalar: Scalar) -> Value {
    pick(pick(*value, least, scalar, false), most, scalar, true)
}

pub(super) fn select_bits(operands: &[Value; 3], scalar: Scalar) -> Value {
    let [x, y, mask] = operands.map(|operand| operand.to_raw(scalar));
    Value::derived_from(operands, 0).with_raw((x & !mask) | (y & mask), scalar)
}

pub(super) fn next_after(operands: &[Value; 3], scalar: Scalar) -> Value {
    let [x, y, _] = operands.map(|operand| operand.as_real(scalar));
    let holding = |real: f64| Value::derived_from(operands, real.to_bits() as i64);
    match x.partial_cmp(&y) {
        Some(order) if order.is_ne() => holding(x).stepped(scalar, order.is_lt()),
        Some(_) => holding(y),
        None => holding(f64::NAN),
    }
}

pub(super) fn whole_exponent(operands: &[Value; 3], scalar: Scalar) -> Value {
    real_lane(|[x, ..]| exponent(x), Accuracy::Stepped, operands, scalar).converted(scalar, INT)
}

pub(super) fn exponent(x: f64) -> f64 {
    if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { x.abs().log2() }
}

pub(super) fn sign(x: f64) -> f64 {
    if x.is_nan() { 0.0 } else { f64::from(x != 0.0).copysign(x) }
}

pub(super) fn power_of_positive(x: f64, power: f64) -> f64 {
    if (power * x.ln()).is_nan() { f64::NAN } else { x.abs().powf(power) }
}

pub(super) fn by_magnitude(x: f64, y: f64, pick: fn(f64, f64) -> f64) -> f64 {
    match pick(x.abs(), y.abs()) {
        _ if x.abs() == y.abs() => pick(x, y),
        picked if picked == x.abs() => x,
        _ => y,
    }
}

pub(super) fn root(x: f64, degree: f64) -> f64 {
    match degree % 2.0 == 0.0 {
        true if x < 0.0 || degree == 0.0 => f64::NAN,
        true => x.abs().powf(degree.recip()),
        false => x.abs().powf(degree.recip()).copysign(x),
    }
}

/// The angle is brought to within a quarter turn of 0 first, so that zeros come out exactly.
pub(super) fn sin_pi(x: f64) -> f64 {
    let turn = libm::remainder(x, 2.0);
    (PI * turn.abs().min(1.0 - turn.abs())).sin().copysign(turn)
}

pub(super) fn cos_pi(x: f64) -> f64 {
    (PI * (0.5 - libm::remainder(x, 2.0).abs())).sin()
}

pub(super) fn smooth_step([low, high, x]: [f64; 3]) -> f64 {
    let share = ((x - low) / (high - low)).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}

pub(super) fn is_normal([x, ..]: [f64; 3], scalar: Scalar) -> bool {
    match scalar.bytes() {
        2 => half::f16::from_f64(x).is_normal(),
        4 => (x as f32).is_normal(),
        _ => x.is_normal(),
    }
}

pub(super) fn rotate([x, distance, _]: [i128; 3], scalar: Scalar) -> i128 {
    let moved = (scalar.unsigned().wrapped(x) as u128) << (distance as u32 % scalar.bits());
    (moved | moved >> scalar.bits()) as i128
}

/// The integer type of twice the size.
pub(super) fn doubled(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::Signed(bytes) => Scalar::Signed(2 * bytes.min(4)),
        _ => Scalar::Unsigned(2 * scalar.bytes().min(4) as u8),
    }
}

pub(super) fn joined([high, low, _]: [i128; 3], scalar: Scalar) -> i128 {
    high << scalar.bits() | scalar.unsigned().wrapped(low)
}

pub(super) fn saturated_product([x, y, addend]: [i128; 3], scalar: Scalar) -> i128 {
    scalar.saturated(x.saturating_mul(y).saturating_add(addend))
}

pub(super) fn leading_zeros(x: i128, scalar: Scalar) -> i128 {
    (x << (i128::BITS - scalar.bits())).leading_zeros().min(scalar.bits()).into()
}
