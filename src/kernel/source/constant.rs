//! Integer constant expressions, as conditions, array sizes and enumerators have them.

use lang_c::ast::{BinaryOperator, Constant, Expression, IntegerBase, IntegerSize, UnaryOperator};
use lang_c::span::Node;

use super::scalar::{INT, SIZE_T, Scalar};

/// A whole number with its type.
pub type Integer = (Scalar, i128);

/// `other` gives the value of what needs more than arithmetic: a name, a cast or a `sizeof`. There
/// is none after a division by zero or an overflow.
pub fn evaluate(
    expression: &Expression,
    other: &dyn Fn(&Expression) -> Option<Integer>,
) -> Option<Integer> {
    use BinaryOperator::*;
    let value_of = |expression: &Node<Expression>| evaluate(&expression.node, other);
    match expression {
        Expression::Constant(constant) => integer_literal(&constant.node),
        Expression::UnaryOperator(unary) => {
            let operand = value_of(&unary.node.operand)?;
            match unary.node.operator.node {
                UnaryOperator::Plus => Some(operand),
                UnaryOperator::Minus => apply(&Minus, (INT, 0), operand),
                UnaryOperator::Complement => apply(&BitwiseXor, operand, (INT, -1)),
                UnaryOperator::Negate => apply(&Equals, operand, (INT, 0)),
                _ => None,
            }
        }
        Expression::BinaryOperator(binary) => {
            match (&binary.node.operator.node, value_of(&binary.node.lhs)?) {
                (LogicalAnd, (_, 0)) => Some((INT, 0)),
                (LogicalOr, (_, left)) if left != 0 => Some((INT, 1)),
                (operator, left) => apply(operator, left, value_of(&binary.node.rhs)?),
            }
        }
        Expression::Conditional(choice) => match value_of(&choice.node.condition)? {
            (_, 0) => value_of(&choice.node.else_expression),
            _ => value_of(&choice.node.then_expression),
        },
        _ => other(expression),
    }
}

fn apply(operator: &BinaryOperator, left: Integer, right: Integer) -> Option<Integer> {
    let scalar = left.0.common(if is_shift(operator) { INT } else { right.0 });
    let exact = exact_result(operator, scalar, scalar.wrapped(left.1), scalar.wrapped(right.1))?;
    let result = if is_comparison(operator) { INT } else { scalar };
    (!overflows(operator, scalar, exact)).then(|| (result, result.wrapped(exact)))
}

pub fn is_shift(operator: &BinaryOperator) -> bool {
    matches!(operator, BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight)
}

/// Whether an operator asks which of two values is the greater.
pub fn is_ordering(operator: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    matches!(operator, Less | Greater | LessOrEqual | GreaterOrEqual)
}

/// Whether an operator gives a truth.
pub fn is_comparison(operator: &BinaryOperator) -> bool {
    use BinaryOperator::*;
    is_ordering(operator) || matches!(operator, Equals | NotEquals | LogicalAnd | LogicalOr)
}

/// The result of an operator on two integers of one type, before it is wrapped to that type. `None`
/// for a division by zero, and for an operator that assigns or indexes.
pub fn exact_result(
    operator: &BinaryOperator,
    scalar: Scalar,
    left: i128,
    right: i128,
) -> Option<i128> {
    use BinaryOperator::*;
    // OpenCL takes a shift's distance modulo the width.
    let distance = right as u32 & (scalar.bits() - 1);
    Some(match operator {
        Plus => left + right,
        Minus => left - right,
        Multiply => left.wrapping_mul(right),
        Divide => left.checked_div(right)?,
        Modulo => left.checked_rem(right)?,
        ShiftLeft => left << distance,
        ShiftRight => left >> distance,
        BitwiseAnd => left & right,
        BitwiseOr => left | right,
        BitwiseXor => left ^ right,
        _ => compare(operator, left, right)?.into(),
    })
}

/// `None` unless the operator gives a truth.
pub fn compare<T: PartialOrd + Default>(
    operator: &BinaryOperator,
    left: T,
    right: T,
) -> Option<bool> {
    use BinaryOperator::*;
    Some(match operator {
        Less => left < right,
        Greater => left > right,
        LessOrEqual => left <= right,
        GreaterOrEqual => left >= right,
        Equals => left == right,
        NotEquals => left != right,
        LogicalAnd => left != T::default() && right != T::default(),
        LogicalOr => left != T::default() || right != T::default(),
        _ => return None,
    })
}

/// Whether C leaves an operator's result open, since it does not fit a signed type.
pub fn overflows(operator: &BinaryOperator, scalar: Scalar, exact: i128) -> bool {
    matches!(scalar, Scalar::Signed(_)) && !is_shift(operator) && scalar.wrapped(exact) != exact
}

/// `None` for a float.
pub fn integer_literal(constant: &Constant) -> Option<Integer> {
    let integer = match constant {
        Constant::Integer(integer) => integer,
        Constant::Character(quoted) => return Some((INT, character(quoted)?.into())),
        Constant::Float(_) => return None,
    };
    let radix = match integer.base {
        IntegerBase::Decimal => 10,
        IntegerBase::Octal => 8,
        IntegerBase::Hexadecimal => 16,
        IntegerBase::Binary => 2,
    };
    let whole = u64::from_str_radix(&integer.number, radix).ok()?.into();
    // It has the first type that holds it. A decimal number without a `u` is never a `uint`.
    let is_allowed = |scalar: &Scalar| match scalar {
        _ if scalar.bytes() == 4 && integer.suffix.size != IntegerSize::Int => false,
        Scalar::Signed(_) => !integer.suffix.unsigned,
        _ => integer.suffix.unsigned || radix != 10,
    };
    let mut types = [INT, INT.unsigned(), SIZE_T.signed()].into_iter().filter(is_allowed);
    Some((types.find(|scalar| scalar.range().contains(&whole)).unwrap_or(SIZE_T), whole))
}

/// `quoted` is like `'a'`, `'\n'` or `'\x41'`.
fn character(quoted: &str) -> Option<i8> {
    /// These letters stand for the codes from 7 on.
    const NAMED: &[u8] = b"abtnvfr";
    let inside = quoted.split_once('\'')?.1.strip_suffix('\'')?;
    let code = match inside.as_bytes() {
        [plain] => *plain,
        [b'\\', b'x', ..] => u8::from_str_radix(&inside[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&inside[1..], 8).ok()?,
        [b'\\', letter] => {
            NAMED.iter().position(|own| own == letter).map_or(*letter, |place| 7 + place as u8)
        }
        _ => return None,
    };
    Some(code as i8)
}
