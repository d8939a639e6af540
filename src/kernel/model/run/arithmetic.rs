//! Operators on numbers and pointers, and what they show of how the inputs are used.

use lang_c::ast::BinaryOperator::{self, *};

use super::rounding::combined;
use super::trace::{Guard, Mishaps, Site, Trace};
use super::value::{Provenance, Shape, Value};
use super::{Interpreter, PerItem, Result};
use crate::kernel::model::source::constant::integer_operation;
use crate::kernel::model::source::types::{INT, Primitive, Type};

/// The type that two operands, or the two branches of `?:`, are brought to.
pub fn common_type(left: &Type, right: &Type) -> Type {
    match (left, right) {
        (Type::Number(left, 1), Type::Number(right, 1)) => Type::scalar(left.common(*right)),
        (Type::Number(_, 1), other) | (other, _) => other.clone(),
    }
}

/// A value that `decider` picked from several. A limit that an index was clamped to is an index.
pub fn chosen_by(value: Value, decider: &Value) -> Value {
    let is_unset = decider.origin.contains(Provenance::UNSET);
    beside(if is_unset { value } else { value.under(decider.doubt()) }, decider)
}

/// A value that was picked by comparing it with `decider`, so that both were used.
pub fn beside(value: Value, decider: &Value) -> Value {
    let mut value = if value.is_setting() && decider.origin.varies() {
        value.made_varying(Provenance::COUNTER)
    } else {
        value
    };
    value.origin |= decider.origin
        & (Provenance::DATA | Provenance::UNSET | Provenance::MAYBE_SET | Provenance::DOUBTS);
    value.unset_read = value.unset_read.max(decider.unset_read);
    value
}

fn greatest_common_divisor(first: i64, second: i64) -> i64 {
    if second == 0 { first } else { greatest_common_divisor(second, first % second) }
}

fn is_comparison(operator: &BinaryOperator) -> bool {
    matches!(
        operator,
        Less | Greater | LessOrEqual | GreaterOrEqual | Equals | NotEquals | LogicalAnd | LogicalOr
    )
}

fn real_operation(operator: &BinaryOperator, left: f64, right: f64) -> f64 {
    match operator {
        Plus => left + right,
        Minus => left - right,
        Multiply => left * right,
        Divide => left / right,
        Less => (left < right).into(),
        Greater => (left > right).into(),
        LessOrEqual => (left <= right).into(),
        GreaterOrEqual => (left >= right).into(),
        Equals => (left == right).into(),
        LogicalAnd => (left != 0.0 && right != 0.0).into(),
        LogicalOr => (left != 0.0 || right != 0.0).into(),
        _ => (left != right).into(),
    }
}

/// `truth` is what a comparison gives where it holds.
pub fn real_value(
    operator: &BinaryOperator,
    primitive: Primitive,
    [left, right]: [&Value; 2],
    truth: i64,
) -> Value {
    let [x, y] = [left, right].map(|value| value.as_real(primitive));
    let [x_error, y_error] = [left, right].map(|value| f64::from(value.error));
    let real = real_operation(operator, x, y);
    let mut result = left.derive(right, (real as i64).wrapping_mul(truth));
    result.origin.remove(Provenance::STORED_INDEX);
    let error = match operator {
        Plus | Minus => combined(x_error, y_error),
        Multiply => combined(x_error * y, y_error * x),
        Divide => combined(x_error, y_error * real) / y.abs(),
        _ if left.is_close_to(right, primitive) => return result.with_origin(Provenance::INEXACT),
        _ => return result,
    };
    result.rounded(real, error, primitive)
}

/// Whether C leaves the result of an operator on two integers open.
fn is_undefined(operator: &BinaryOperator, primitive: Primitive, left: i64, right: i64) -> bool {
    let whole = match operator {
        Divide | Modulo => return right == 0,
        _ if !matches!(primitive, Primitive::Signed(4..)) => return false,
        Plus => left.checked_add(right),
        Minus => left.checked_sub(right),
        Multiply => left.checked_mul(right),
        _ => return false,
    };
    whole.is_none_or(|whole| Value::integer(whole).wrapped(primitive).bits != whole)
}

/// The number that an operator gives for two integers of one type.
fn integer_result(operator: &BinaryOperator, primitive: Primitive, left: i64, right: i64) -> i64 {
    let (wide_left, wide_right) = (left as u64, right as u64);
    let is_wide = primitive == Primitive::Unsigned(8);
    let distance = right & (8 * primitive.bytes() as i64 - 1);
    match operator {
        Divide if is_wide => wide_left.checked_div(wide_right).unwrap_or(0) as i64,
        Modulo if is_wide => wide_left.checked_rem(wide_right).unwrap_or(0) as i64,
        ShiftRight if is_wide => (wide_left >> distance) as i64,
        ShiftLeft | ShiftRight => integer_operation(operator, left, distance).unwrap_or(0),
        // Flipping the top bit orders unsigned numbers as signed ones.
        Less | Greater | LessOrEqual | GreaterOrEqual if is_wide => {
            integer_operation(operator, left ^ i64::MIN, right ^ i64::MIN).unwrap_or(0)
        }
        _ => integer_operation(operator, left, right).unwrap_or(0),
    }
}

fn shape_of_product(left: &Value, right: &Value) -> Option<Shape> {
    let is_constant = |value: &Value| value.inputs == 0 && !value.origin.varies();
    match (left, right) {
        (value, factor) | (factor, value) if is_constant(factor) => value.shape.times(factor.bits),
        _ if left.origin.varies() && right.origin.varies() => None,
        (value, stride) | (stride, value) if value.origin.varies() => {
            value.shape.in_rows_of(value.bits, stride.bits)
        }
        // The product of two settings is an offset if either is one.
        (offset, factor) | (factor, offset) if offset.shape.offset != 0 => {
            offset.shape.times(factor.bits)
        }
        _ => Some(Shape::default()),
    }
}

fn integer_value(
    operator: &BinaryOperator,
    primitive: Primitive,
    left: &Value,
    right: &Value,
) -> Value {
    let mut result = left
        .derive(right, integer_result(operator, primitive, left.bits, right.bits))
        .wrapped(primitive);
    let shape = match operator {
        Plus => left.shape.plus(&right.shape),
        Minus => right.shape.times(-1).and_then(|negated| negated.plus(&left.shape)),
        Multiply => shape_of_product(left, right),
        ShiftLeft if right.inputs == 0 && !right.origin.varies() => {
            left.shape.times(1 << (right.bits & 31))
        }
        // An offset in bytes is often divided into one in elements.
        Divide | ShiftRight if left.is_setting() && i64::from(left.shape.offset) == left.bits => {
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

fn note_use(trace: &mut Trace, operator: &BinaryOperator, left: &Value, right: &Value) {
    let uses = &mut trace.uses;
    let is_constant = |value: &Value| value.inputs == 0 && !value.origin.varies();
    let right_setting = if right.is_setting() { right.inputs } else { 0 };
    for (value, other) in [(left, right), (right, left)] {
        let setting = if value.is_setting() && other.origin.varies() { value.inputs } else { 0 };
        match operator {
            Multiply if is_constant(value) => {
                let axis = (0..3).find(|&axis| other.origin == Provenance::group(axis));
                axis.into_iter().for_each(|axis| _ = trace.group_factors[axis].insert(value.bits));
            }
            Multiply => uses.factor |= setting,
            Plus => uses.addend |= setting,
            Equals | NotEquals if other.origin.intersects(Provenance::LOCAL_IDS) => {
                uses.edge |= setting
            }
            BitwiseAnd | BitwiseOr | BitwiseXor if !other.origin.contains(Provenance::DATA) => {
                uses.bitwise |= setting
            }
            _ => {}
        }
    }
    match operator {
        Minus if is_constant(left) && left.bits == 0 => uses.negated |= right_setting,
        Minus => uses.subtrahend |= right_setting,
        Divide | Modulo if left.origin.varies() => uses.divisor |= right_setting,
        ShiftLeft | ShiftRight => uses.exponent |= right_setting,
        _ => {}
    }
}

impl Interpreter<'_> {
    pub(super) fn binary(
        &mut self,
        operator: &BinaryOperator,
        left: PerItem,
        right: PerItem,
        site: Site,
    ) -> Result<PerItem> {
        match (&left.value_type, &right.value_type, operator) {
            (Type::Pointer(target), Type::Pointer(_), Minus) => {
                let size = target.bytes().max(1) as i64;
                let distance = |(left, right): (&Value, &Value)| {
                    left.derive(right, left.bits.wrapping_sub(right.bits) / size)
                };
                let values = left.values.iter().zip(&right.values).map(distance).collect();
                return Ok(PerItem { value_type: Type::scalar(Primitive::Signed(8)), values });
            }
            (Type::Pointer(_), Type::Number(..), Plus | Minus) => {
                return Ok(self.moved(left, &right, *operator == Minus));
            }
            (Type::Number(..), Type::Pointer(_), Plus) => {
                return Ok(self.moved(right, &left, false));
            }
            _ => {}
        }
        let operands_type = match operator {
            ShiftLeft | ShiftRight if right.value_type.slot_count() == 1 => {
                common_type(&left.value_type, &Type::scalar(INT))
            }
            _ => common_type(&left.value_type, &right.value_type),
        };
        let (primitive, lanes) = (operands_type.primitive(), operands_type.slot_count());
        let (mut left, right) =
            (self.convert(left, &operands_type)?, self.convert(right, &operands_type)?);
        if !primitive.is_float() {
            self.observe(operator, &left, &right, site);
        }
        if let (Less | Greater | LessOrEqual | GreaterOrEqual, [left, ..], [right, ..]) =
            (operator, &left.values[..], &right.values[..])
        {
            self.trace.note_comparison(&[*left, *right]);
        }
        // A comparison of vectors sets every bit of a lane where it holds.
        let truth = if lanes > 1 { -1 } else { 1 };
        for (left, right) in left.values.iter_mut().zip(&right.values) {
            *left = if primitive.is_float() {
                let is_close = is_comparison(operator) && left.is_close_to(right, primitive);
                self.trace.close_calls += usize::from(is_close);
                let result = real_value(operator, primitive, [left, right], truth);
                if !is_comparison(operator) {
                    self.trace.note_nan(&result, primitive);
                }
                result
            } else if is_comparison(operator) {
                // A pointer into a region is never null.
                let bits = |value: &Value| value.bits.wrapping_add(i64::from(value.region) << 48);
                left.derive(
                    right,
                    integer_result(operator, primitive, bits(left), bits(right)) * truth,
                )
            } else if is_undefined(operator, primitive, left.bits, right.bits) {
                // Devices wrap a sum or a product round, as the model does.
                let (mishap, origin) = match operator {
                    Divide | Modulo => (Mishaps::DIVISION_BY_ZERO, Provenance::INEXACT),
                    _ => (Mishaps::SIGNED_OVERFLOW, Provenance::empty()),
                };
                self.trace.mishaps |= mishap;
                integer_value(operator, primitive, left, right).with_origin(origin)
            } else {
                integer_value(operator, primitive, left, right)
            };
        }
        if is_comparison(operator) {
            let signed = Primitive::Signed(primitive.bytes() as u8);
            left.value_type = Type::Number(if lanes > 1 { signed } else { INT }, lanes);
        }
        Ok(left)
    }

    /// A pointer that is some elements further on, or further back.
    pub(super) fn moved(
        &mut self,
        mut pointer: PerItem,
        elements: &PerItem,
        is_backwards: bool,
    ) -> PerItem {
        let Type::Pointer(target) = &pointer.value_type else { return pointer };
        let step = target.bytes() as i64 * if is_backwards { -1 } else { 1 };
        let is_narrow = elements.value_type.primitive() == Primitive::Unsigned(4);
        for (address, count) in pointer.values.iter_mut().zip(&elements.values) {
            if count.is_setting() {
                self.trace.uses.subscript |= count.inputs;
            }
            // An unsigned index that has gone below 0 is easier to understand as a negative one.
            let count_bits = if is_narrow { i64::from(count.bits as i32) } else { count.bits };
            let shape = count.shape.times(step).and_then(|shape| shape.plus(&address.shape));
            address.bits = address.bits.wrapping_add(count_bits.wrapping_mul(step));
            address.depend_on(count);
            *address = address.reshaped(shape);
        }
        pointer
    }

    fn observe(&mut self, operator: &BinaryOperator, left: &PerItem, right: &PerItem, site: Site) {
        let lanes = left.value_type.slot_count().max(1);
        for (left, right) in left.values.iter().zip(&right.values).take(lanes) {
            note_use(&mut self.trace, operator, left, right);
        }
        if !matches!(operator, Less | Greater | LessOrEqual | GreaterOrEqual) {
            return;
        }
        for (place, (left, right)) in left.values.iter().zip(&right.values).enumerate() {
            let is_row_start = |value: &Value| value.origin.contains(Provenance::STORED_INDEX);
            if is_row_start(left) || is_row_start(right) {
                self.trace.limit_buffers.extend(self.last_integer_source);
            }
            self.note_limit(left, right, site + place % lanes);
        }
    }

    /// Notes that two values were compared, if one of them is fixed and limits the other.
    pub(super) fn note_limit(&mut self, first: &Value, second: &Value, site: Site) {
        let (index, limit) = if first.origin.varies() { (first, second) } else { (second, first) };
        // In `p < start + count` both sides vary, and the count is what sets them apart.
        if limit.origin.varies()
            && limit.shape.shift > 0
            && index.shape.shift == 0
            && !(index.origin | limit.origin).contains(Provenance::DATA)
        {
            self.trace.uses.limit |= limit.inputs;
        }
        if !index.origin.varies()
            || limit.origin.varies()
            || index.origin.intersects(Provenance::DATA | Provenance::UNSET)
        {
            return;
        }
        self.trace.uses.limit |= limit.inputs;
        if index.origin.intersects(Provenance::LOCAL_IDS) {
            self.trace.uses.item_limit |= limit.inputs;
        }
        self.trace.limits_whole_index |= index
            .shape
            .terms()
            .any(|term| i64::from(term.stride) < limit.bits && limit.inputs.count_ones() > 1);
        if limit.inputs == 0 {
            self.trace.constant_limits.insert(limit.bits);
        }
        let is_on_axis =
            |&axis: &usize| index.origin & Provenance::GROUPS == Provenance::group(axis);
        let Some(axis) = (0..3).find(is_on_axis) else { return };
        let guard = self.trace.guards.entry(site).or_insert_with(|| Guard {
            axis,
            limit: limit.bits,
            inputs: limit.inputs,
            origin: index.origin,
            spacing: 0,
            least_by_group: Default::default(),
        });
        guard.spacing = greatest_common_divisor(guard.spacing, index.bits.saturating_abs());
        let least = guard.least_by_group.entry(self.group[axis]).or_insert(index.bits);
        *least = index.bits.min(*least);
    }
}
