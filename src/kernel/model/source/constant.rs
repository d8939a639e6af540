//! Integer constant expressions, as conditions, array sizes and enumerators have them.

use lang_c::ast::{BinaryOperator, Constant, Expression, Integer, IntegerBase, UnaryOperator};

/// `other` gives the value of what needs more than arithmetic: a name or a `sizeof`.
pub fn evaluate(
    expression: &Expression,
    other: &dyn Fn(&Expression) -> Option<i64>,
) -> Option<i64> {
    let value_of = |expression: &lang_c::span::Node<Expression>| evaluate(&expression.node, other);
    match expression {
        Expression::Constant(constant) => match &constant.node {
            Constant::Integer(integer) => Some(value_of_integer(integer)),
            Constant::Character(quoted) => Some(value_of_character(quoted)),
            Constant::Float(_) => None,
        },
        Expression::Cast(cast) => value_of(&cast.node.expression),
        Expression::UnaryOperator(unary) => {
            let operand = value_of(&unary.node.operand)?;
            match unary.node.operator.node {
                UnaryOperator::Plus => Some(operand),
                UnaryOperator::Minus => operand.checked_neg(),
                UnaryOperator::Complement => Some(!operand),
                UnaryOperator::Negate => Some((operand == 0).into()),
                _ => None,
            }
        }
        Expression::BinaryOperator(binary) => {
            let (left, right) = (value_of(&binary.node.lhs)?, value_of(&binary.node.rhs)?);
            integer_operation(&binary.node.operator.node, left, right)
        }
        Expression::Conditional(choice) => match value_of(&choice.node.condition)? {
            0 => value_of(&choice.node.else_expression),
            _ => value_of(&choice.node.then_expression),
        },
        _ => other(expression),
    }
}

/// `quoted` is like `'a'`, `'\n'` or `'\x41'`.
pub fn value_of_character(quoted: &str) -> i64 {
    let inside =
        quoted.split_once('\'').and_then(|(_, rest)| rest.strip_suffix('\'')).unwrap_or("");
    let first = |text: &str| text.chars().next().map_or(0, |character| character as i64);
    let Some(escape) = inside.strip_prefix('\\') else { return first(inside) };
    let number = match escape.strip_prefix('x') {
        Some(digits) => i64::from_str_radix(digits, 16),
        None => i64::from_str_radix(escape, 8),
    };
    // These letters stand for the codes from 7 on.
    let named = "abtnvfr".find(escape).map(|place| 7 + place as i64);
    number.ok().or(named).unwrap_or(first(escape))
}

pub fn value_of_integer(integer: &Integer) -> i64 {
    let radix = match integer.base {
        IntegerBase::Decimal => 10,
        IntegerBase::Octal => 8,
        IntegerBase::Hexadecimal => 16,
        IntegerBase::Binary => 2,
    };
    u64::from_str_radix(&integer.number, radix).unwrap_or(0) as i64
}

/// `None` for a division by zero, and for an operator that assigns or indexes.
pub fn integer_operation(operator: &BinaryOperator, left: i64, right: i64) -> Option<i64> {
    use BinaryOperator::*;
    Some(match operator {
        Plus => left.wrapping_add(right),
        Minus => left.wrapping_sub(right),
        Multiply => left.wrapping_mul(right),
        Divide => left.checked_div(right)?,
        Modulo => left.checked_rem(right)?,
        ShiftLeft => left.wrapping_shl(right as u32),
        ShiftRight => left.wrapping_shr(right as u32),
        BitwiseAnd => left & right,
        BitwiseOr => left | right,
        BitwiseXor => left ^ right,
        Less => (left < right).into(),
        Greater => (left > right).into(),
        LessOrEqual => (left <= right).into(),
        GreaterOrEqual => (left >= right).into(),
        Equals => (left == right).into(),
        NotEquals => (left != right).into(),
        LogicalAnd => (left != 0 && right != 0).into(),
        LogicalOr => (left != 0 || right != 0).into(),
        _ => return None,
    })
}
