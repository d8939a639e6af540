//! Sizes that are worked out from a kernel's scalar arguments and macros, such as `M*K`.

use std::fmt;

use lang_c::ast::Expression;
use starpu_machine::units::parse::{self, QuantityError};

use crate::kernel::source::{constant, lexer, syntax};

/// Parentheses and signs nest no deeper than a formula is long.
const MAX_LENGTH: usize = 200;

/// One to three sizes, with `x` or commas between them.
#[derive(Clone, Debug, PartialEq)]
pub enum Sizes {
    Known(Vec<usize>),
    Formula(Formula),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Formula(String);

#[derive(Debug, thiserror::Error)]
#[error("in {formula}, {problem}")]
pub struct FormulaError {
    formula: Formula,
    pub problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0} is neither an integer argument nor a macro with a number")]
    UnknownName(String),
    #[error("a size must be made of names, numbers, parentheses and + - * / %")]
    Syntax,
    #[error("a size comes to {0}")]
    NotPositive(i128),
    #[error("something is divided by 0, or is too large")]
    Arithmetic,
}

impl Sizes {
    pub fn parse(text: &str) -> Result<Self, QuantityError> {
        let is_formula = |sign: char| {
            (sign.is_ascii_alphabetic() && !matches!(sign, 'x' | 'X')) || "*/+".contains(sign)
        };
        match parse::extent(text) {
            Err(_) if text.contains(is_formula) && text.len() <= MAX_LENGTH => {
                Ok(Self::Formula(Formula(text.trim().into())))
            }
            known => known.map(Self::Known),
        }
    }

    /// Stores the sizes in the one of two places that suits them, and empties the other.
    pub fn store(self, known: &mut Option<Vec<usize>>, formula: &mut Option<Formula>) {
        (*known, *formula) = match self {
            Self::Known(sizes) => (Some(sizes), None),
            Self::Formula(text) => (None, Some(text)),
        };
    }
}

impl Formula {
    /// Division rounds down, as in C.
    pub fn evaluate(
        &self,
        value_of: &dyn Fn(&str) -> Option<i128>,
    ) -> Result<Vec<usize>, FormulaError> {
        let size = |expression: &Expression| match constant::evaluate(expression, &|_| None) {
            Some((_, size @ ..1)) => Err(Problem::NotPositive(size)),
            size => size.and_then(|(_, size)| size.try_into().ok()).ok_or(Problem::Arithmetic),
        };
        let sizes = in_c(&self.0, value_of).and_then(|text| {
            match syntax::parse_expression(&Vec::from_iter(lexer::tokens(&text, 0))) {
                Some(Expression::Comma(parts)) => {
                    parts.iter().map(|part| size(&part.node)).collect()
                }
                Some(only) => Ok(vec![size(&only)?]),
                None => Err(Problem::Syntax),
            }
        });
        sizes.map_err(|problem| FormulaError { formula: self.clone(), problem })
    }

    pub fn may_use(&self, name: &str) -> bool {
        self.0.contains(name)
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(known) => formatter.write_str(&starpu_machine::units::sizes(known)),
            Self::Formula(formula) => formula.fmt(formatter),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// The formula with a number for each name, and commas between its sizes.
fn in_c(text: &str, value_of: &dyn Fn(&str) -> Option<i128>) -> Result<String, Problem> {
    let is_sign = |letter: char| !(letter.is_alphanumeric() || matches!(letter, '_' | '.'));
    let replace = |part: &str| {
        let word = part.trim_end_matches(is_sign);
        let numbers =
            numbers_in(word, value_of).ok_or_else(|| Problem::UnknownName(word.into()))?;
        Ok(numbers + &part[word.len()..])
    };
    text.split_inclusive(is_sign).map(replace).collect()
}

/// An `x` parts two sizes only where it is no part of a known name, so `nxxny` is `nx` by `ny`.
fn numbers_in(word: &str, value_of: &dyn Fn(&str) -> Option<i128>) -> Option<String> {
    const MAX_SEPARATORS: usize = 8;
    let whole = |word: &str| match word {
        "" => Some(String::new()),
        _ => Some(format!(" {}l ", word.parse().ok().or_else(|| value_of(word))?)),
    };
    whole(word).or_else(|| {
        let mut separators =
            word.match_indices('x').filter(|_| word.matches('x').count() <= MAX_SEPARATORS);
        separators.find_map(|(at, _)| {
            Some(whole(&word[..at])? + "," + &numbers_in(&word[at + 1..], value_of)?)
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_x_parts_sizes_unless_it_is_in_a_name() {
        let value_of = |name: &str| {
            ["nx", "ny", "N"]
                .iter()
                .position(|known| *known == name)
                .map(|index| 10 * (index as i128 + 1))
        };
        let evaluate = |text: &str| Formula(text.into()).evaluate(&value_of).ok();
        for (text, sizes) in [
            ("nxxny", vec![10, 20]),
            ("nx*ny+1", vec![201]),
            ("(N+15)/16*16x(N/4), 2", vec![32, 7, 2]),
            ("N x N", vec![30, 30]),
        ] {
            assert_eq!(evaluate(text), Some(sizes), "{text}");
        }
        for bad in ["nz", "N/0", "N-30", "N*", "(N", "N N", "N,"] {
            assert_eq!(evaluate(bad), None, "{bad}");
        }
    }
}
