//! The values of OpenCL's scalar types, as little-endian bytes and as text.

use half::f16;

use super::number::Number;
use crate::kernel::source::Scalar::{self, Float};

/// Why a number cannot be stored in a type.
#[derive(Debug, thiserror::Error)]
pub enum EncodeError {
    #[error("{real} is not a whole number, as {scalar} needs")]
    NotWhole { real: f64, scalar: Scalar },
    #[error("{whole} does not fit in {scalar}")]
    OutOfRange { whole: String, scalar: Scalar },
}

impl Scalar {
    /// Wraps an integer around into this type's range, as C's arithmetic does.
    pub fn wrap(self, number: Number) -> Number {
        match number {
            Number::Integer(whole) if !self.is_float() => Number::Integer(self.wrapped(whole)),
            other => other,
        }
    }

    /// Floats are rounded. An integer type refuses a number that it cannot hold exactly.
    pub fn encode(self, number: Number, into: &mut [u8]) -> Result<(), EncodeError> {
        let bits = match self {
            Float(2) => f16::from_f64(number.as_f64()).to_bits().into(),
            Float(4) => (number.as_f64() as f32).to_bits().into(),
            Float(_) => number.as_f64().to_bits(),
            _ => self.exact_integer(number)? as u64,
        };
        into.copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
        Ok(())
    }

    fn exact_integer(self, number: Number) -> Result<i128, EncodeError> {
        let whole = match number {
            Number::Integer(whole) => whole,
            Number::Real(real) if real.fract() == 0.0 => real as i128,
            Number::Real(real) => return Err(EncodeError::NotWhole { real, scalar: self }),
        };
        if !self.range().contains(&whole) {
            return Err(EncodeError::OutOfRange { whole: whole.to_string(), scalar: self });
        }
        Ok(whole)
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        let bits = bits_of(bytes);
        match self {
            Float(2) => Number::Real(f16::from_bits(bits as u16).into()),
            Float(4) => Number::Real(f32::from_bits(bits as u32).into()),
            Float(_) => Number::Real(f64::from_bits(bits)),
            _ => Number::Integer(self.wrapped(bits.into())),
        }
    }

    /// Returns the shortest text that reads back as the same value.
    pub fn show(self, bytes: &[u8]) -> String {
        match (self.decode(bytes), self) {
            (Number::Real(real), Float(2 | 4)) => format!("{:?}", real as f32),
            (number, _) => number.to_string(),
        }
    }

    /// Counts the steps from one value of this type to another. For floats these are ULPs.
    pub fn steps_between(self, a: &[u8], b: &[u8]) -> u128 {
        self.rank(a).abs_diff(self.rank(b))
    }

    /// Numbers the values of this type in rising order, with zero at 0.
    fn rank(self, bytes: &[u8]) -> i128 {
        if let Number::Integer(whole) = self.decode(bytes) {
            return whole;
        }
        let sign_bit = 1 << (8 * self.bytes() - 1);
        let bits = bits_of(bytes);
        if bits & sign_bit == 0 { bits.into() } else { -i128::from(bits ^ sign_bit) }
    }
}

fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
