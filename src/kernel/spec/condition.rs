//! One condition of a kernel's contract, such as `n % 4 == 0`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use lang_c::ast::{BinaryOperator, Constant, Expression, UnaryOperator};

use crate::kernel::data::Number;
use crate::kernel::source::constant::{compare, exact_result, integer_literal, is_comparison};
use crate::kernel::source::{SIZE_T, lexer, syntax};

/// Parentheses nest no deeper than a condition is long.
const MAX_LENGTH: usize = 400;

/// What a condition asks about. The sizes of the launch are each on an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variable {
    /// By its place among [`Condition::names`].
    Named(usize),
    GlobalSize(usize),
    LocalSize(usize),
    Groups(usize),
    SubGroupSize,
}

#[derive(Clone, Debug)]
enum Term {
    Number(Number),
    Variable(Variable),
    Binary(BinaryOperator, Arc<[Term; 2]>),
}

#[derive(Clone, Debug)]
pub struct Condition {
    text: String,
    term: Term,
    /// The arguments, fields and macros that it names.
    pub names: Vec<String>,
    /// The values of those that are macros, once the code has been built.
    pub constants: BTreeMap<String, i128>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0:?} is no condition. Write one as in C, like 'n % 4 == 0', of numbers, arguments, macros, \
     get_global_size(AXIS), get_local_size(AXIS), get_num_groups(AXIS) and get_sub_group_size()"
)]
pub struct BadCondition(String);

impl Condition {
    pub fn parse(text: &str) -> Result<Self, BadCondition> {
        let (text, mut names) = (text.trim(), Vec::new());
        let tokens = Vec::from_iter(lexer::tokens(text, 0));
        let expression =
            (text.len() <= MAX_LENGTH).then(|| syntax::parse_expression(&tokens)).flatten();
        let term = expression.and_then(|expression| term_of(&expression, &mut names));
        let term = term.ok_or_else(|| BadCondition(text.into()))?;
        Ok(Self { text: text.into(), term, names, constants: BTreeMap::new() })
    }

    /// The conditions that `&&` joins in it.
    pub fn parts(&self) -> Vec<Self> {
        match &self.term {
            Term::Binary(BinaryOperator::LogicalAnd, sides) => sides
                .iter()
                .flat_map(|term| Self { term: term.clone(), ..self.clone() }.parts())
                .collect(),
            _ => vec![self.clone()],
        }
    }

    /// It does not hold if it divides by zero, or if a variable has no value.
    pub fn holds(&self, value_of: &dyn Fn(Variable) -> Option<Number>) -> bool {
        self.term.value(value_of).is_some_and(|value| value.as_f64() != 0.0)
    }

    pub fn variables(&self) -> Vec<Variable> {
        let variable = |term: &Term| if let Term::Variable(own) = term { Some(*own) } else { None };
        self.term.all().into_iter().filter_map(variable).collect()
    }

    /// The value of each expression within it.
    pub fn inner_values(&self, value_of: &dyn Fn(Variable) -> Option<Number>) -> Vec<f64> {
        self.term
            .all()
            .into_iter()
            .filter_map(|term| Some(term.value(value_of)?.as_f64()))
            .collect()
    }
}

impl PartialEq for Condition {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.constants) == (&other.text, &other.constants)
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl<'de> serde::Deserialize<'de> for Condition {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn term_of(expression: &Expression, names: &mut Vec<String>) -> Option<Term> {
    let binary = |operator, left, right| Some(Term::Binary(operator, [left, right].into()));
    let zero = Term::Number(Number::Integer(0));
    if let Some(path) = syntax::path_of(expression) {
        let place = names.iter().position(|known| *known == path);
        names.extend(place.is_none().then_some(path));
        return Some(Term::Variable(Variable::Named(place.unwrap_or(names.len() - 1))));
    }
    match expression {
        Expression::Constant(constant) => Some(Term::Number(match &constant.node {
            Constant::Float(float) => Number::Real(float.number.parse().ok()?),
            other => Number::Integer(integer_literal(other)?.1),
        })),
        Expression::UnaryOperator(unary) => {
            let operand = term_of(&unary.node.operand.node, names)?;
            match unary.node.operator.node {
                UnaryOperator::Minus => binary(BinaryOperator::Minus, zero, operand),
                UnaryOperator::Negate => binary(BinaryOperator::Equals, zero, operand),
                _ => None,
            }
        }
        Expression::BinaryOperator(both)
            if exact_result(&both.node.operator.node, SIZE_T, 1, 1).is_some() =>
        {
            let [left, right] =
                [&both.node.lhs, &both.node.rhs].map(|side| term_of(&side.node, names));
            binary(both.node.operator.node.clone(), left?, right?)
        }
        _ => launch_variable(expression).map(Term::Variable),
    }
}

fn launch_variable(call: &Expression) -> Option<Variable> {
    let (name, arguments) = syntax::call_of(call)?;
    let axis = || match arguments {
        [only]
            if let Some(Term::Number(Number::Integer(axis @ 0..3))) =
                term_of(&only.node, &mut Vec::new()) =>
        {
            Some(axis as usize)
        }
        _ => None,
    };
    match name {
        "get_global_size" => axis().map(Variable::GlobalSize),
        "get_local_size" => axis().map(Variable::LocalSize),
        "get_num_groups" => axis().map(Variable::Groups),
        "get_sub_group_size" | "get_max_sub_group_size" => Some(Variable::SubGroupSize),
        _ => None,
    }
}

impl Term {
    /// Itself, and all the terms within it.
    fn all(&self) -> Vec<&Self> {
        match self {
            Self::Binary(_, sides) => [vec![self], sides[0].all(), sides[1].all()].concat(),
            _ => vec![self],
        }
    }

    /// Integers have no bounds here, and no sign is lost.
    fn value(&self, value_of: &dyn Fn(Variable) -> Option<Number>) -> Option<Number> {
        use BinaryOperator::*;
        let (operator, [left, right]) = match self {
            Self::Number(number) => return Some(*number),
            Self::Variable(variable) => return value_of(*variable),
            Self::Binary(operator, sides) => (operator, &**sides),
        };
        let left = left.value(value_of)?;
        if let (LogicalOr, false) | (LogicalAnd, true) = (operator, left.as_f64() == 0.0) {
            return Some(Number::Integer((*operator == LogicalOr).into()));
        }
        let right = right.value(value_of)?;
        let (x, y) = (left.as_f64(), right.as_f64());
        match (left, right, operator) {
            // A product that came near the end of the type could overflow the next sum.
            (Number::Integer(_), Number::Integer(_), _)
                if x.abs().max(y.abs()) > u64::MAX as f64 =>
            {
                None
            }
            (Number::Integer(left), Number::Integer(right), _) => {
                exact_result(operator, SIZE_T, left, right).map(Number::Integer)
            }
            _ if is_comparison(operator) => {
                compare(operator, x, y).map(|holds| Number::Integer(holds.into()))
            }
            (.., Plus) => Some(Number::Real(x + y)),
            (.., Minus) => Some(Number::Real(x - y)),
            (.., Multiply) => Some(Number::Real(x * y)),
            (.., Divide) => Some(Number::Real(x / y)),
            _ => None,
        }
    }
}
