//! Expressions, each evaluated for all the work-items that have reached it.

use std::iter::repeat_n;
use std::rc::Rc;

use lang_c::ast::{
    BinaryOperator, BinaryOperatorExpression, CastExpression, ConditionalExpression, Constant,
    Expression, Float, FloatBase, FloatFormat, UnaryOperator, UnaryOperatorExpression,
};
use lang_c::span::Node;

use super::arithmetic::common_type;
use super::doubt::Decided;
use super::location::Location;
use super::{Event, Interpreter, Item, PerItem, Provenance, Result, Value, unsupported};
use crate::kernel::source::constant::integer_literal;
use crate::kernel::source::syntax::{applied_by, as_written, call_of};
use crate::kernel::source::{FLOAT, INT, SIZE_T, Scalar, Site, Type};

fn float_literal(float: &Float) -> Option<f64> {
    match float.base {
        FloatBase::Decimal => float.number.parse().ok(),
        FloatBase::Hexadecimal => {
            hexf_parse::parse_hexf64(&format!("0x{}", float.number), false).ok()
        }
    }
}

impl<'a> Interpreter<'a> {
    pub(super) fn evaluate(
        &mut self,
        expression: &'a Node<Expression>,
        items: &[Item],
    ) -> Result<PerItem> {
        let site = expression.span.start;
        let constant = |scalar, value| PerItem::uniform(Type::of(scalar), value, items);
        let integer =
            |(scalar, whole): (Scalar, i128)| constant(scalar, Value::integer(whole as i64));
        let result = match &expression.node {
            Expression::Constant(literal) => match &literal.node {
                Constant::Float(float) if let Some(real) = float_literal(float) => {
                    let is_single = float.suffix.format == FloatFormat::Float
                        || self.program.has_single_constants;
                    let scalar = if is_single { FLOAT } else { Scalar::Float(8) };
                    constant(scalar, Value::default().rounded(real, 0.0, scalar))
                }
                other if let Some(whole) = integer_literal(other) => integer(whole),
                _ => return unsupported("an unusual constant"),
            },
            Expression::Identifier(name) => match self.variable(&name.node.name, items)? {
                Some(place) => self.value_at(place, items)?,
                None => match self.program.names.constant(&name.node.name) {
                    Some(whole) => integer(whole),
                    None => return unsupported(as_written(&name.node.name)),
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
            Expression::Call(_) => {
                let Some((name, arguments)) = call_of(&expression.node) else {
                    return unsupported("a block");
                };
                let arguments = arguments.iter().map(|argument| self.evaluate(argument, items));
                let arguments = arguments.collect::<Result<Vec<_>>>()?;
                match self.program.function(name) {
                    Some(function) => self.call(function, arguments, items)?,
                    None => self.call_built_in(name, &arguments, site, items)?,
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
                Some(bytes) => integer((SIZE_T, bytes)),
                None => return unsupported("an unknown type"),
            },
            Expression::SizeOfVal(operand) => {
                integer((SIZE_T, self.locate(&operand.node.0, &[])?.value_type.bytes() as i128))
            }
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
        self.spend(result.values.len())?;
        Ok(result)
    }

    fn read(&mut self, expression: &'a Node<Expression>, items: &[Item]) -> Result<PerItem> {
        let place = self.locate(expression, items)?;
        self.value_at(place, items)
    }

    /// An array's value is a pointer to its first element.
    fn value_at(&mut self, place: Location, items: &[Item]) -> Result<PerItem> {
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
        let constant = |bits| PerItem::uniform(Type::of(INT), Value::integer(bits), items);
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
                    Minus if operand.scalar().is_float() => {
                        let negated =
                            |value: &Value| Value { bits: value.bits ^ i64::MIN, ..*value };
                        Ok(PerItem {
                            values: operand.values.iter().map(negated).collect(),
                            ..operand
                        })
                    }
                    Minus => self.binary(&BinaryOperator::Minus, constant(0), operand, site, items),
                    Complement => {
                        self.binary(&BinaryOperator::BitwiseXor, operand, constant(-1), site, items)
                    }
                    Negate => {
                        self.binary(&BinaryOperator::Equals, operand, constant(0), site, items)
                    }
                    _ => {
                        let promoted = common_type(&operand.value_type, &operand.value_type);
                        self.convert(operand, &promoted, items)
                    }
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
        let is_one = |step: &Value| step.bits.unsigned_abs() == 1 && !step.origin.varies();
        let is_by_one = operand.values.first().is_some_and(is_one);
        let is_variable = matches!(target.node, Expression::Identifier(_));
        let new = self.binary(operator, old.clone(), operand, site, items)?;
        let mut new = self.convert(new, &place.value_type, items)?;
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
            let value = self.convert(value, &place.value_type, items)?;
            return self.store(&place, &value, items).map(|()| value);
        }
        let left = self.evaluate(&binary.lhs, items)?;
        let is_logical = matches!(operator, BinaryOperator::LogicalAnd | BinaryOperator::LogicalOr);
        if is_logical && left.value_type.slot_count() == 1 {
            return self.deciding(Decided::Expression(&binary.rhs), items, |interpreter| {
                interpreter.short_circuit(left, binary, items)
            });
        }
        let right = self.evaluate(&binary.rhs, items)?;
        self.binary(operator, left, right, site, items)
    }

    /// Evaluates the right side of `&&` or `||` only for the work-items that `left` leaves open.
    fn short_circuit(
        &mut self,
        left: PerItem,
        binary: &'a BinaryOperatorExpression,
        items: &[Item],
    ) -> Result<PerItem> {
        let (operator, right) = (&binary.operator, &binary.rhs);
        let goes_on = operator.node == BinaryOperator::LogicalAnd;
        let truth = |value: &Value, scalar| value.derive(value, value.is_true(scalar).into());
        let mut values: Vec<_> =
            left.values.iter().map(|value| truth(value, left.scalar())).collect();
        self.decide(&values, items);
        let open: Vec<usize> =
            (0..items.len()).filter(|&place| (values[place].bits != 0) == goes_on).collect();
        if !open.is_empty() {
            let right =
                self.evaluate(right, &open.iter().map(|&place| items[place]).collect::<Vec<_>>())?;
            if right.lanes() > 1 {
                return unsupported("a scalar and a vector in one `&&` or `||`");
            }
            for (&place, numbers) in open.iter().zip(right.each()) {
                let decided = truth(&numbers[0], right.scalar());
                values[place] = values[place].derive(&decided, decided.bits);
            }
        }
        Ok(PerItem { value_type: Type::of(INT), values })
    }

    fn conditional(
        &mut self,
        choice: &'a ConditionalExpression,
        items: &[Item],
    ) -> Result<PerItem> {
        let condition = self.evaluate(&choice.condition, items)?;
        if condition.value_type.slot_count() > 1 {
            let chosen = self.evaluate(&choice.then_expression, items)?;
            let other = self.evaluate(&choice.else_expression, items)?;
            return self.call_built_in("select", &[other, chosen, condition], 0, items);
        }
        self.decide(&condition.values, items);
        let holds = |value: &Value| value.is_true(condition.scalar());
        let (taking, others) = condition.partition(items);
        // A branch that no work-item takes is still evaluated, for none, to learn its type.
        let chosen = self.evaluate(&choice.then_expression, &taking)?;
        let other = self.evaluate(&choice.else_expression, &others)?;
        let value_type = common_type(&chosen.value_type, &other.value_type);
        let chosen = self.convert(chosen, &value_type, &taking)?;
        let other = self.convert(other, &value_type, &others)?;
        let (mut chosen, mut other, mut values) = (chosen.each(), other.each(), Vec::new());
        for decider in &condition.values {
            let numbers = if holds(decider) { chosen.next() } else { other.next() };
            values
                .extend(numbers.unwrap_or_default().iter().map(|number| number.chosen_by(decider)));
        }
        Ok(PerItem { value_type, values })
    }

    fn cast(&mut self, cast: &'a CastExpression, items: &[Item]) -> Result<PerItem> {
        let Some(wanted) = self.program.names.type_named(&cast.type_name.node) else {
            return unsupported("an unknown type");
        };
        if let Some(literal) = self.vector_literal(&cast.expression, &wanted, items)? {
            return self.load(&literal, items);
        }
        let value = self.evaluate(&cast.expression, items)?;
        self.convert(value, &wanted, items)
    }

    /// To a parser of C, `(float2)(x, y).x` is a cast of a member of the comma operator's value.
    fn vector_literal(
        &mut self,
        operand: &'a Node<Expression>,
        wanted: &Type,
        items: &[Item],
    ) -> Result<Option<Location>> {
        let (parts, scalar, lanes) = match (&operand.node, wanted) {
            (Expression::Comma(parts), &Type::Number(scalar, lanes @ 2..)) => {
                (parts, scalar, lanes)
            }
            (Expression::Member(member), _) => {
                let whole = self.vector_literal(&member.node.expression, wanted, items)?;
                return whole
                    .map(|whole| whole.member(&member.node.identifier.node.name))
                    .transpose();
            }
            _ => return Ok(None),
        };
        let mut vector = PerItem::uniform(wanted.clone(), Value::default(), items);
        let mut next_lane = 0;
        for part in parts.iter() {
            let part = self.evaluate(part, items)?;
            for (numbers, given) in vector.values.chunks_mut(lanes).zip(part.each()) {
                for (number, value) in numbers.iter_mut().skip(next_lane).zip(given) {
                    *number = value.converted(part.scalar(), scalar);
                }
            }
            next_lane += part.value_type.slot_count();
        }
        Ok(Some(Location::of(vector)))
    }

    /// C's conversions, and a scalar's widening to a vector.
    pub(super) fn convert(
        &self,
        mut given: PerItem,
        wanted: &Type,
        items: &[Item],
    ) -> Result<PerItem> {
        let (from, lanes) = (given.scalar(), given.value_type.slot_count());
        if given.value_type == Type::Void && *wanted != Type::Void {
            return unsupported("the value of a block");
        }
        if let Type::Number(to, _) = *wanted
            && from != to
        {
            if from.is_float() && !to.is_float() {
                self.emit(Event::Truncation(&given), items);
            } else if !from.is_float() && !to.is_float() && from.bytes() == 8 && to.bytes() == 4 {
                self.emit(Event::Narrowing(&given), items);
            }
            given.values.iter_mut().for_each(|value| *value = value.converted(from, to));
        }
        let values = match wanted.slot_count() {
            _ if *wanted == Type::Void => given.each().map(|_| Value::default()).collect(),
            same if same == lanes => given.values,
            more if lanes == 1 => {
                given.values.iter().flat_map(|&one| repeat_n(one, more)).collect()
            }
            _ => return unsupported("an unusual conversion"),
        };
        Ok(PerItem { value_type: wanted.clone(), values })
    }
}
