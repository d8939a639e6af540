//! Operators on numbers and pointers, and the shapes that they give to indexes.

use lang_c::ast::BinaryOperator::{self, *};

use super::rounding::combined;
use super::{Event, Interpreter, Item, Operation, PerItem, Provenance, Result, Shape, Value};
use crate::kernel::source::constant::{compare, exact_result, is_comparison, is_shift};
use crate::kernel::source::{INT, Scalar, Site, Type};

/// The type that two operands, or the two branches of `?:`, are brought to.
pub fn common_type(left: &Type, right: &Type) -> Type {
    match (left, right) {
        (Type::Number(left, 1), Type::Number(right, 1)) => Type::of(left.common(*right)),
        (Type::Number(_, 1), other) | (other, _) => other.clone(),
    }
}

/// A comparison gives 0 or 1.
pub fn real_value(operator: &BinaryOperator, scalar: Scalar, left: &Value, right: &Value) -> Value {
    let [x, y] = [left, right].map(|value| value.as_real(scalar));
    let [x_error, y_error] = [left, right].map(|value| f64::from(value.error));
    let mut result = left.derive(right, compare(operator, x, y).unwrap_or_default().into());
    result.origin.remove(Provenance::STORED_INDEX);
    let (real, error) = match operator {
        Plus => (x + y, combined(x_error, y_error)),
        Minus => (x - y, combined(x_error, y_error)),
        Multiply => (x * y, combined(x_error * y, y_error * x)),
        Divide => (x / y, combined(x_error, y_error * x / y) / y.abs()),
        _ if left.is_close_to(right, scalar) => return result.with_origin(Provenance::INEXACT),
        _ => return result,
    };
    result.rounded(real, error, scalar)
}

fn shape_of_product(left: &Value, right: &Value) -> Option<Shape> {
    match (left, right) {
        (value, factor) | (factor, value) if factor.is_constant() => value.shape.times(factor.bits),
        _ if left.origin.varies() && right.origin.varies() => None,
        (value, stride) | (stride, value) if value.origin.varies() => {
            value.shape.in_rows_of(value.bits, stride.bits)
        }
        // The product of two arguments is an offset if either is one.
        (offset, factor) | (factor, offset) if offset.shape.offset != 0 => {
            offset.shape.times(factor.bits)
        }
        _ => Some(Shape::default()),
    }
}

/// Whether a difference is like `i - i / width * width`, which is a column and has no rows.
fn is_remainder(left: &Value, right: &Value, difference: i64) -> bool {
    let varying =
        Provenance::LOCAL_IDS | Provenance::GROUPS | Provenance::COUNTER | Provenance::DATA;
    let mut terms = right.shape.terms();
    let (Some(only), None) = (terms.next(), terms.next()) else { return false };
    left.origin & varying == right.origin & varying && (0..only.stride.into()).contains(&difference)
}

fn integer_value(operator: &BinaryOperator, scalar: Scalar, left: &Value, right: &Value) -> Value {
    if is_comparison(operator) {
        // A pointer into a region is never null.
        let [x, y] = [left, right].map(|value| (value.region, value.as_whole(scalar)));
        return left.derive(right, compare(operator, x, y).unwrap_or_default().into());
    }
    // Devices wrap a signed sum or product round, as the model does.
    let Some(exact) = exact_result(operator, scalar, left.as_whole(scalar), right.as_whole(scalar))
    else {
        return left.derive(right, 0).undefined();
    };
    let mut result = left.derive(right, exact as i64).wrapped(scalar);
    let shape = match operator {
        Plus => left.shape.plus(&right.shape),
        Minus if is_remainder(left, right, result.bits) => Some(Shape::default()),
        Minus => right.shape.times(-1).and_then(|negated| negated.plus(&left.shape)),
        Multiply => shape_of_product(left, right),
        ShiftLeft if right.is_constant() => left.shape.times(1 << (right.bits & 31)),
        // An offset in bytes is often divided into one in elements.
        Divide | ShiftRight
            if left.is_uniform_argument() && i64::from(left.shape.offset) == left.bits =>
        {
            Some(Shape { offset: result.bits as i32, ..Shape::default() })
        }
        _ => {
            result.origin.remove(Provenance::STORED_INDEX);
            // Changing an index's bits pairs elements up, which takes a count that suits it.
            (!matches!(operator, BitwiseXor | BitwiseOr | BitwiseAnd) || !result.origin.varies())
                .then(Shape::default)
        }
    };
    result.reshaped(shape)
}

impl Interpreter<'_> {
    pub(super) fn binary(
        &self,
        operator: &BinaryOperator,
        left: PerItem,
        right: PerItem,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        match (&left.value_type, &right.value_type, operator) {
            (Type::Pointer(target), Type::Pointer(_), Minus) => {
                let size = target.bytes().max(1) as i64;
                let distance = |(left, right): (&Value, &Value)| {
                    left.derive(right, left.bits.wrapping_sub(right.bits) / size)
                };
                let values = left.values.iter().zip(&right.values).map(distance).collect();
                return Ok(PerItem { value_type: Type::of(Scalar::Signed(8)), values });
            }
            (Type::Pointer(_), Type::Number(..), Plus) => {
                return Ok(self.moved(left, &right, 1, items));
            }
            (Type::Pointer(_), Type::Number(..), Minus) => {
                return Ok(self.moved(left, &right, -1, items));
            }
            (Type::Number(..), Type::Pointer(_), Plus) => {
                return Ok(self.moved(right, &left, 1, items));
            }
            _ => {}
        }
        let other = if is_shift(operator) { &left } else { &right };
        let shared = common_type(&left.value_type, &other.value_type);
        let (scalar, lanes) = (shared.scalar(), shared.slot_count());
        let (left, right) =
            (&self.convert(left, &shared, items)?, &self.convert(right, &shared, items)?);
        let apply = if scalar.is_float() { real_value } else { integer_value };
        let pairs = left.values.iter().zip(&right.values);
        let values = pairs.map(|(left, right)| apply(operator, scalar, left, right)).collect();
        let result = match is_comparison(operator) {
            true => truths(values, scalar, lanes),
            false => PerItem { value_type: shared, values },
        };
        let operation = Operation { operator, left, right, result: &result, site };
        self.emit(Event::Operation(operation), items);
        Ok(result)
    }

    /// A pointer that is some elements further on, or with a `direction` of -1, further back.
    pub(super) fn moved(
        &self,
        mut pointer: PerItem,
        elements: &PerItem,
        direction: i64,
        items: &[Item],
    ) -> PerItem {
        let Type::Pointer(target) = &pointer.value_type else { return pointer };
        let step = target.bytes() as i64 * direction;
        self.emit(Event::Subscript(elements), items);
        for (address, count) in pointer.values.iter_mut().zip(&elements.values) {
            let shape = count.shape.times(step).and_then(|shape| shape.plus(&address.shape));
            address.bits = address.bits.wrapping_add(count.bits.wrapping_mul(step));
            address.depend_on(count);
            *address = address.reshaped(shape);
        }
        pointer
    }
}

/// The result of a test of numbers of one type, given as 0 or 1. A vector's sets every bit of a
/// lane.
pub fn truths(mut values: Vec<Value>, tested: Scalar, lanes: usize) -> PerItem {
    values.iter_mut().filter(|_| lanes > 1).for_each(|value| value.bits = -value.bits);
    PerItem {
        value_type: Type::Number(if lanes > 1 { tested.signed() } else { INT }, lanes),
        values,
    }
}
