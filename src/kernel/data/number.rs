//! A number as a user writes it, before it is given one of OpenCL's types.

use std::fmt;

/// Word processors and some spreadsheets write this in place of a hyphen.
pub const MINUS_SIGN: char = '\u{2212}';

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// It is wide enough for both `long` and `ulong`.
    Integer(i128),
    Real(f64),
}

#[derive(Debug, thiserror::Error)]
#[error("{0:.40?} is not a number")]
pub struct NotANumber(String);

impl Number {
    /// Reads decimal and hexadecimal numbers, C's hexadecimal floats, `nan` and `inf`.
    pub fn parse(text: &str) -> Result<Self, NotANumber> {
        let lower = text.trim().to_lowercase().replace(MINUS_SIGN, "-");
        let is_negative = lower.starts_with('-');
        let digits = lower.strip_prefix(['-', '+']).unwrap_or(&lower);
        if digits.starts_with(['-', '+']) {
            return Err(NotANumber(text.into()));
        }
        match parse_integer(digits) {
            // Only a float can keep the sign of a zero.
            Some(0) if is_negative => Ok(Self::Real(-0.0)),
            Some(whole) => Ok(Self::Integer(if is_negative { -whole } else { whole })),
            None => {
                let real = parse_real(digits).ok_or_else(|| NotANumber(text.into()))?;
                Ok(Self::Real(if is_negative { -real } else { real }))
            }
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    /// Returns `self + step * times`, which is exact if both are integers.
    pub fn add_times(self, step: Self, times: usize) -> Self {
        match (self, step) {
            (Self::Integer(start), Self::Integer(step)) => {
                Self::Integer(start + step * times as i128)
            }
            _ => Self::Real(self.as_f64() + step.as_f64() * times as f64),
        }
    }
}

fn parse_integer(digits: &str) -> Option<i128> {
    let whole = match digits.strip_prefix("0x") {
        Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
        None => digits.parse(),
    };
    whole.ok().map(i128::from)
}

/// C's suffix `f` is allowed.
fn parse_real(digits: &str) -> Option<f64> {
    digits
        .parse()
        .ok()
        .or_else(|| digits.strip_suffix('f')?.parse().ok())
        .or_else(|| hexf_parse::parse_hexf64(digits.trim_end_matches('f'), false).ok())
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(whole) => write!(formatter, "{whole}"),
            Self::Real(real) => write!(formatter, "{real:?}"),
        }
    }
}
