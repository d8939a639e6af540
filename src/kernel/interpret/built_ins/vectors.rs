//! The built-in functions that work across the lanes of a vector, or choose among them.

use lang_c::ast::BinaryOperator::{Divide, Minus, Multiply, Plus};

use super::numbers::real_of;
use super::{Accuracy, Call};
use crate::kernel::interpret::arithmetic::{common_type, real_value};
use crate::kernel::interpret::{PerItem, Result, Value, unsupported};
use crate::kernel::source::{INT, Scalar, Type};

fn has_top_bit(lane: &Value, scalar: Scalar) -> bool {
    lane.as_whole(scalar.signed()) < 0
}

/// A vector chooses by the top bit of each lane, and a scalar by being other than 0.
pub(super) fn select(call: &mut Call) -> Result<PerItem> {
    let [other, chosen, deciders] = call.take()?;
    let lanes = other.lanes().max(chosen.lanes()).max(deciders.lanes());
    let is_alike = other.value_type == chosen.value_type;
    let shared = common_type(&other.value_type, &chosen.value_type).scalar();
    let value_type = Type::Number(if is_alike { other.scalar() } else { shared }, lanes);
    let sides = [call.convert(other, &value_type)?, call.convert(chosen, &value_type)?];
    let choose = |place| {
        let decider = deciders.beside(place, lanes);
        let is_set = has_top_bit(decider, deciders.scalar()) || (lanes == 1 && decider.bits != 0);
        sides[usize::from(is_set)].values[place].chosen_by(decider)
    };
    Ok(PerItem { values: (0..call.items.len() * lanes).map(choose).collect(), value_type })
}

pub(super) fn test_top_bits(call: &mut Call) -> Result<PerItem> {
    let [vector] = call.take()?;
    let needed = if call.name == "any" { 1 } else { vector.lanes() };
    let test = |lanes: &[Value]| {
        let count = lanes.iter().filter(|lane| has_top_bit(lane, vector.scalar())).count();
        Value::derived_from(lanes, (count >= needed).into())
    };
    Ok(PerItem { value_type: Type::of(INT), values: vector.each().map(test).collect() })
}

fn sum(terms: &[Value], scalar: Scalar) -> Value {
    terms.iter().fold(Value::real(0.0), |sum, term| real_value(&Plus, scalar, &sum, term))
}

fn lengths(call: &Call, vector: &PerItem) -> Result<PerItem> {
    let (scalar, squares) = (vector.scalar(), call.apply(Multiply, vector, vector)?);
    let root = |terms| real_of(|[x, ..]| x.sqrt(), Accuracy::Series, sum(terms, scalar), scalar);
    Ok(PerItem { value_type: Type::of(scalar), values: squares.each().map(root).collect() })
}

pub(super) fn dot(call: &mut Call) -> Result<PerItem> {
    let [left, right] = call.take()?;
    let products = call.apply(Multiply, left, right)?;
    let values = products.each().map(|terms| sum(terms, products.scalar())).collect();
    Ok(PerItem { value_type: Type::of(products.scalar()), values })
}

pub(super) fn length(call: &mut Call) -> Result<PerItem> {
    match call.arguments {
        [from, to] => lengths(call, &call.apply(Minus, from, to)?),
        _ => lengths(call, &call.take::<1>()?[0]),
    }
}

pub(super) fn normalise(call: &mut Call) -> Result<PerItem> {
    let [vector] = call.take()?;
    let mut divisors = lengths(call, vector)?;
    // A vector of zeros stays as it is.
    for divisor in divisors.values.iter_mut().filter(|length| length.bits == 0) {
        divisor.bits = Value::real(1.0).bits;
    }
    call.apply(Divide, vector, &divisors)
}

pub(super) fn cross(call: &mut Call) -> Result<PerItem> {
    let [left, right] = call.take()?;
    let turned = |vector: &PerItem, steps: usize| {
        let mut turned = vector.clone();
        for lanes in turned.values.chunks_mut(vector.lanes()).filter(|lanes| lanes.len() >= 3) {
            lanes[..3].rotate_left(steps);
            lanes[3..].fill(Value::real(0.0));
        }
        turned
    };
    let product = |x, y| call.apply(Multiply, &turned(left, x), &turned(right, y));
    call.apply(Minus, &product(1, 2)?, &product(2, 1)?)
}

pub(super) fn shuffle(call: &mut Call) -> Result<PerItem> {
    let [sources @ .., mask] = call.arguments else { return unsupported(call.name) };
    let Some(first) = sources.first() else { return unsupported(call.name) };
    let pick = |(place, index): (usize, &Value)| {
        let (item, lane) = (place / mask.lanes(), index.bits as usize);
        let source = &sources[lane / first.lanes() % sources.len()];
        source.values[item * source.lanes() + lane % source.lanes()].chosen_by(index)
    };
    let values = mask.values.iter().enumerate().map(pick).collect();
    Ok(PerItem { value_type: Type::Number(first.scalar(), mask.lanes()), values })
}
