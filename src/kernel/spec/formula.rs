//! Sizes that are worked out from a kernel's scalar arguments and macros, such as `M*K`.

use std::fmt;

use starpu_machine::units::parse::{self, QuantityError};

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

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Number(i128),
    Sign(char),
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
        let size = |mut tokens: &[Token]| match sum(&mut tokens)? {
            _ if !tokens.is_empty() => Err(Problem::Syntax),
            size @ ..1 => Err(Problem::NotPositive(size)),
            size => usize::try_from(size).map_err(|_| Problem::Arithmetic),
        };
        let sizes = tokenize(&self.0, value_of).and_then(|tokens| {
            tokens.split(|&token| token == Token::Sign(',')).map(size).collect()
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

fn tokenize(
    mut text: &str,
    value_of: &dyn Fn(&str) -> Option<i128>,
) -> Result<Vec<Token>, Problem> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.');
        let (word, rest) =
            text.split_at(text.find(|letter| !is_in_word(letter)).unwrap_or(text.len()));
        if word.is_empty() {
            tokens.extend((!first.is_whitespace()).then_some(Token::Sign(first)));
            text = &text[first.len_utf8()..];
        } else {
            tokens.extend(
                split_word(word, value_of).ok_or_else(|| Problem::UnknownName(word.into()))?,
            );
            text = rest;
        }
    }
    Ok(tokens)
}

/// An `x` parts two sizes only where it is no part of a known name, so `nxxny` is `nx` by `ny`.
fn split_word(word: &str, value_of: &dyn Fn(&str) -> Option<i128>) -> Option<Vec<Token>> {
    const MAX_SEPARATORS: usize = 8;
    let whole = |word: &str| match word {
        "" => Some(Vec::new()),
        _ => Some(vec![Token::Number(word.parse().ok().or_else(|| value_of(word))?)]),
    };
    whole(word).or_else(|| {
        let separators =
            word.match_indices('x').filter(|_| word.matches('x').count() <= MAX_SEPARATORS);
        separators.into_iter().find_map(|(at, _)| {
            let rest = split_word(&word[at + 1..], value_of)?;
            Some([whole(&word[..at])?, vec![Token::Sign(',')], rest].concat())
        })
    })
}

fn sum(tokens: &mut &[Token]) -> Result<i128, Problem> {
    let mut value = product(tokens)?;
    while let [Token::Sign(sign @ ('+' | '-')), rest @ ..] = *tokens {
        *tokens = rest;
        let other = product(tokens)?;
        let result = if *sign == '+' { value.checked_add(other) } else { value.checked_sub(other) };
        value = result.ok_or(Problem::Arithmetic)?;
    }
    Ok(value)
}

fn product(tokens: &mut &[Token]) -> Result<i128, Problem> {
    let mut value = operand(tokens)?;
    while let [Token::Sign(sign @ ('*' | '/' | '%')), rest @ ..] = *tokens {
        *tokens = rest;
        let other = operand(tokens)?;
        let result = match sign {
            '*' => value.checked_mul(other),
            '/' => value.checked_div(other),
            _ => value.checked_rem(other),
        };
        value = result.ok_or(Problem::Arithmetic)?;
    }
    Ok(value)
}

fn operand(tokens: &mut &[Token]) -> Result<i128, Problem> {
    match tokens.split_off_first() {
        Some(&Token::Number(number)) => Ok(number),
        Some(Token::Sign('(')) => {
            let value = sum(tokens)?;
            let is_closed = tokens.split_off_first() == Some(&Token::Sign(')'));
            if is_closed { Ok(value) } else { Err(Problem::Syntax) }
        }
        _ => Err(Problem::Syntax),
    }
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
