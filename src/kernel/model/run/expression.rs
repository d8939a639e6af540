//! Expressions, each evaluated for all the work-items that have reached it.

use std::rc::Rc;

use lang_c::ast::{
    BinaryOperator, BinaryOperatorExpression, CastExpression, ConditionalExpression, Constant,
    Expression, FloatBase, FloatFormat, IntegerBase, IntegerSize, UnaryOperator,
    UnaryOperatorExpression,
};
use lang_c::span::Node;

use super::doubt::Decided;
use super::memory::UNKNOWN;
use super::place::Place;
use super::trace::Site;
use super::value::{Provenance, Value};
use super::{Interpreter, Item, PerItem, Result, unsupported};
use crate::kernel::model::source::constant::{value_of_character, value_of_integer};
use crate::kernel::model::source::types::{FLOAT, INT, Primitive, SIZE_T, Type};

fn literal(constant: &Constant) -> (Primitive, Value) {
    match constant {
        Constant::Integer(integer) => {
            let value = value_of_integer(integer);
            // A decimal number without a `u` is never unsigned.
            let may_be_unsigned = integer.suffix.unsigned || integer.base != IntegerBase::Decimal;
            let fits = i32::try_from(value).is_ok_and(|_| value >= 0)
                || (may_be_unsigned && u32::try_from(value).is_ok());
            let is_long = integer.suffix.size != IntegerSize::Int || !fits;
            let bytes = if is_long { 8 } else { 4 };
            let is_unsigned =
                integer.suffix.unsigned || value < 0 || (!is_long && i32::try_from(value).is_err());
            (
                if is_unsigned { Primitive::Unsigned(bytes) } else { Primitive::Signed(bytes) },
                Value::integer(value),
            )
        }
        Constant::Float(float) => {
            let real = match float.base {
                FloatBase::Decimal => float.number.parse().ok(),
                FloatBase::Hexadecimal => {
                    hexf_parse::parse_hexf64(&format!("0x{}", float.number), false).ok()
                }
            };
            let primitive =
                if float.suffix.format == FloatFormat::Float { FLOAT } else { Primitive::Float(8) };
            let value = match real {
                Some(real) => Value::default().rounded(real, 0.0, primitive),
                None => Value::real(1.0).with_origin(Provenance::INEXACT),
            };
            (primitive, value)
        }
        Constant::Character(quoted) => (INT, Value::integer(value_of_character(quoted))),
    }
}

/// The operator that `+=` and its like apply.
pub fn applied_by(assignment: &BinaryOperator) -> Option<BinaryOperator> {
    use BinaryOperator::*;
    Some(match assignment {
        AssignPlus => Plus,
        AssignMinus => Minus,
        AssignMultiply => Multiply,
        AssignDivide => Divide,
        AssignModulo => Modulo,
        AssignShiftLeft => ShiftLeft,
        AssignShiftRight => ShiftRight,
        AssignBitwiseAnd => BitwiseAnd,
        AssignBitwiseXor => BitwiseXor,
        AssignBitwiseOr => BitwiseOr,
        _ => return None,
    })
}

impl<'a> Interpreter<'a> {
    pub(super) fn evaluate(
        &mut self,
        expression: &'a Node<Expression>,
        items: &[Item],
    ) -> Result<PerItem> {
        let site = expression.span.start;
        let constant = |primitive, value| PerItem::uniform(Type::scalar(primitive), value, items);
        let column = match &expression.node {
            Expression::Constant(node) => {
                let (primitive, value) = literal(&node.node);
                constant(primitive, value)
            }
            Expression::Identifier(name) => match self.variable(&name.node.name, items)? {
                Some(place) => self.value_at(place, items)?,
                None => match self.program.names.constant(&name.node.name) {
                    Some(value) => constant(INT, Value::integer(value)),
                    // One of OpenCL's many constants, whose exact value hardly matters.
                    None if name.node.name.starts_with("CLK_") => constant(INT, Value::default()),
                    None if ["M_", "FLT_", "DBL_"]
                        .iter()
                        .any(|prefix| name.node.name.starts_with(prefix)) =>
                    {
                        constant(FLOAT, Value::real(0.7).with_origin(UNKNOWN))
                    }
                    None => return unsupported(&name.node.name),
                },
            },
            Expression::Member(_) => self.read(expression, items)?,
            Expression::UnaryOperator(unary)
                if unary.node.operator.node == UnaryOperator::Indirection =>
            {
                self.read(expression, items)?
            }
            Expression::BinaryOperator(binary)
                if binary.node.operator.node == BinaryOperator::Index =>
            {
                self.read(expression, items)?
            }
            Expression::UnaryOperator(unary) => self.unary(&unary.node, site, items)?,
            Expression::BinaryOperator(binary) => {
                self.operation(&binary.node, binary.node.operator.span.start, items)?
            }
            Expression::Conditional(choice) => {
                self.deciding(Decided::Expression(expression), items, |interpreter| {
                    interpreter.conditional(&choice.node, items)
                })?
            }
            Expression::Cast(cast) => self.cast(&cast.node, items)?,
            Expression::Comma(parts) => {
                let mut last = constant(INT, Value::default());
                for part in parts.iter() {
                    last = self.evaluate(part, items)?;
                }
                last
            }
            Expression::Call(call) => {
                let Expression::Identifier(callee) = &call.node.callee.node else {
                    return unsupported("a block");
                };
                let arguments =
                    call.node.arguments.iter().map(|argument| self.evaluate(argument, items));
                let arguments = arguments.collect::<Result<Vec<_>>>()?;
                match self.program.function(&callee.node.name) {
                    Some(function) => self.call(function, arguments, items)?,
                    None => self.call_built_in(&callee.node.name, arguments, site, items)?,
                }
            }
            Expression::CompoundLiteral(literal) => {
                let Some(wanted) = self.program.names.type_named(&literal.node.type_name.node)
                else {
                    return unsupported("an unknown type");
                };
                self.listed_value(&literal.node.initializer_list, &wanted, items)?
            }
            Expression::SizeOfTy(_) => match self.program.names.evaluate(&expression.node) {
                Some(bytes) => constant(SIZE_T, Value::integer(bytes)),
                None => return unsupported("an unknown type"),
            },
            Expression::SizeOfVal(operand) => constant(
                SIZE_T,
                Value::integer(self.locate(&operand.node.0, &[])?.value_type.bytes() as i64),
            ),
            // Macros wrap a block like this to make it one statement, and seldom use its value.
            Expression::Statement(block) => {
                if self.execute(block, items.to_vec())?.len() < items.len() {
                    return unsupported("a jump out of an expression");
                }
                PerItem::uniform(Type::Void, Value::default(), items)
            }
            Expression::StringLiteral(_) => PerItem::uniform(Type::Opaque, Value::default(), items),
            _ => return unsupported("an extension of C"),
        };
        self.spend(column.values.len())?;
        Ok(column)
    }

    fn read(&mut self, expression: &'a Node<Expression>, items: &[Item]) -> Result<PerItem> {
        let place = self.locate(expression, items)?;
        self.value_at(place, items)
    }

    /// An array's value is a pointer to its first element.
    fn value_at(&mut self, place: Place, items: &[Item]) -> Result<PerItem> {
        match &place.value_type {
            Type::Array(element, _) => Ok(PerItem {
                value_type: Type::Pointer(Rc::clone(element)),
                values: place.addresses()?,
            }),
            _ => self.load(&place, items),
        }
    }

    fn unary(
        &mut self,
        unary: &'a UnaryOperatorExpression,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        use UnaryOperator::*;
        let constant = |bits| PerItem::uniform(Type::scalar(INT), Value::integer(bits), items);
        let operator = &unary.operator.node;
        match operator {
            Address => {
                let place = self.locate(&unary.operand, items)?;
                Ok(PerItem {
                    value_type: Type::Pointer(Rc::new(place.value_type.clone())),
                    values: place.addresses()?,
                })
            }
            PreIncrement | PostIncrement | PreDecrement | PostDecrement => {
                let step =
                    constant(if matches!(operator, PreIncrement | PostIncrement) { 1 } else { -1 });
                let (old, new) =
                    self.update(&unary.operand, &BinaryOperator::Plus, step, site, items)?;
                Ok(if matches!(operator, PreIncrement | PreDecrement) { new } else { old })
            }
            _ => {
                let operand = self.evaluate(&unary.operand, items)?;
                match operator {
                    Minus if operand.value_type.primitive().is_float() => {
                        let negated =
                            |value: &Value| Value { bits: value.bits ^ i64::MIN, ..*value };
                        Ok(PerItem {
                            values: operand.values.iter().map(negated).collect(),
                            ..operand
                        })
                    }
                    Minus => self.binary(&BinaryOperator::Minus, constant(0), operand, site),
                    Complement => {
                        self.binary(&BinaryOperator::BitwiseXor, operand, constant(-1), site)
                    }
                    Negate => self.binary(&BinaryOperator::Equals, operand, constant(0), site),
                    _ => Ok(operand),
                }
            }
        }
    }

    /// Applies an operator to what a place holds. Returns the old value and the new one.
    fn update(
        &mut self,
        target: &'a Node<Expression>,
        operator: &BinaryOperator,
        operand: PerItem,
        site: Site,
        items: &[Item],
    ) -> Result<(PerItem, PerItem)> {
        let place = self.locate(target, items)?;
        let old = self.load(&place, items)?;
        let is_by_one = operand
            .values
            .first()
            .is_some_and(|step| step.bits.abs_diff(0) == 1 && !step.origin.varies());
        let is_variable = matches!(target.node, Expression::Identifier(_));
        let new = self.binary(operator, old.clone(), operand, site)?;
        let mut new = self.convert(new, &place.value_type)?;
        if is_by_one && !matches!(place.value_type, Type::Pointer(_)) {
            new.values
                .iter_mut()
                .for_each(|value| *value = value.made_varying(Provenance::COUNTER));
        } else if !is_variable {
            new.values.iter_mut().for_each(|value| value.origin.remove(Provenance::COUNTER));
        }
        self.store(&place, &new, items)?;
        Ok((old, new))
    }

    fn operation(
        &mut self,
        binary: &'a BinaryOperatorExpression,
        site: Site,
        items: &[Item],
    ) -> Result<PerItem> {
        let operator = &binary.operator.node;
        if let Some(applied) = applied_by(operator) {
            let operand = self.evaluate(&binary.rhs, items)?;
            return Ok(self.update(&binary.lhs, &applied, operand, site, items)?.1);
        } else if *operator == BinaryOperator::Assign {
            let value = self.evaluate(&binary.rhs, items)?;
            let place = self.locate(&binary.lhs, items)?;
            let value = self.convert(value, &place.value_type)?;
            return self.store(&place, &value, items).map(|()| value);
        }
        let left = self.evaluate(&binary.lhs, items)?;
        let is_logical = matches!(operator, BinaryOperator::LogicalAnd | BinaryOperator::LogicalOr);
        if is_logical && left.value_type.slot_count() == 1 {
            let goes_on = *operator == BinaryOperator::LogicalAnd;
            return self.deciding(Decided::Expression(&binary.rhs), items, |interpreter| {
                interpreter.short_circuit(left, goes_on, &binary.rhs, items)
            });
        }
        let right = self.evaluate(&binary.rhs, items)?;
        self.binary(operator, left, right, site)
    }

    /// Evaluates `right` only for the work-items whose `left` has the truth `goes_on`.
    fn short_circuit(
        &mut self,
        left: PerItem,
        goes_on: bool,
        right: &'a Node<Expression>,
        items: &[Item],
    ) -> Result<PerItem> {
        let truth = |value: &Value, primitive| value.derive(value, value.is_true(primitive).into());
        let mut values: Vec<_> =
            left.values.iter().map(|value| truth(value, left.value_type.primitive())).collect();
        items.iter().zip(&values).for_each(|(&item, value)| self.decide(item, value));
        let open: Vec<usize> =
            (0..items.len()).filter(|&place| (values[place].bits != 0) == goes_on).collect();
        if !open.is_empty() {
            let right =
                self.evaluate(right, &open.iter().map(|&place| items[place]).collect::<Vec<_>>())?;
            for (&place, numbers) in open.iter().zip(right.each()) {
                let decided = truth(&numbers[0], right.value_type.primitive());
                values[place] = values[place].derive(&decided, decided.bits);
            }
        }
        Ok(PerItem { value_type: Type::scalar(INT), values })
    }

    fn conditional(
        &mut self,
        choice: &'a ConditionalExpression,
        items: &[Item],
    ) -> Result<PerItem> {
        let condition = self.evaluate(&choice.condition, items)?;
        if condition.value_type.slot_count() > 1 {
            let (chosen, other) = (
                self.evaluate(&choice.then_expression, items)?,
                self.evaluate(&choice.else_expression, items)?,
            );
            return self.call_built_in("select", vec![other, chosen, condition], 0, items);
        }
        items.iter().zip(&condition.values).for_each(|(&item, value)| self.decide(item, value));
        let holds = |value: &Value| value.is_true(condition.value_type.primitive());
        let with = |truth| {
            items
                .iter()
                .zip(&condition.values)
                .filter(|(_, value)| holds(value) == truth)
                .map(|(item, _)| *item)
                .collect::<Vec<_>>()
        };
        // A branch that no work-item takes is still evaluated, for none, to learn its type.
        let chosen = self.evaluate(&choice.then_expression, &with(true))?;
        let other = self.evaluate(&choice.else_expression, &with(false))?;
        let value_type = super::arithmetic::common_type(&chosen.value_type, &other.value_type);
        let (chosen, other) =
            (self.convert(chosen, &value_type)?, self.convert(other, &value_type)?);
        let (mut chosen, mut other, mut values) = (chosen.each(), other.each(), Vec::new());
        for decider in &condition.values {
            let numbers = if holds(decider) { chosen.next() } else { other.next() };
            values.extend(
                numbers
                    .unwrap_or_default()
                    .iter()
                    .map(|number| super::arithmetic::chosen_by(*number, decider)),
            );
        }
        Ok(PerItem { value_type, values })
    }

    fn cast(&mut self, cast: &'a CastExpression, items: &[Item]) -> Result<PerItem> {
        let Some(wanted) = self.program.names.type_named(&cast.type_name.node) else {
            return unsupported("an unknown type");
        };
        // To a parser of C, the vector `(float2)(x, y)` is a cast of the comma operator's value.
        let (Expression::Comma(parts), &Type::Number(primitive, lanes @ 2..)) =
            (&cast.expression.node, &wanted)
        else {
            let value = self.evaluate(&cast.expression, items)?;
            return self.convert(value, &wanted);
        };
        let mut vector = PerItem::uniform(wanted, Value::default(), items);
        let mut next_lane = 0;
        for part in parts.iter() {
            let part = self.evaluate(part, items)?;
            for (numbers, given) in vector.values.chunks_mut(lanes).zip(part.each()) {
                for (number, value) in numbers.iter_mut().skip(next_lane).zip(given) {
                    *number = value.converted(part.value_type.primitive(), primitive);
                }
            }
            next_lane += part.value_type.slot_count();
        }
        Ok(vector)
    }

    /// C's conversions, and a scalar's widening to a vector.
    pub(super) fn convert(&mut self, mut column: PerItem, wanted: &Type) -> Result<PerItem> {
        let (from, lanes) = (column.value_type.primitive(), column.value_type.slot_count());
        if column.value_type == Type::Void && *wanted != Type::Void {
            return unsupported("the value of a block");
        }
        if let Type::Number(to, _) = *wanted
            && from != to
        {
            if from.is_float() && !to.is_float() {
                let close = column.values.iter().filter(|value| value.is_near_whole(from));
                self.trace.close_calls += close.count();
            }
            column.values.iter_mut().for_each(|value| *value = value.converted(from, to));
        }
        let values = match wanted.slot_count() {
            _ if *wanted == Type::Void => column.each().map(|_| Value::default()).collect(),
            same if same == lanes => column.values,
            more if lanes == 1 => column
                .values
                .into_iter()
                .flat_map(|value| std::iter::repeat_n(value, more))
                .collect(),
            _ => return unsupported("an unusual conversion"),
        };
        Ok(PerItem { value_type: wanted.clone(), values })
    }
}
