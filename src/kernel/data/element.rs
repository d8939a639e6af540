//! OpenCL's scalar and vector types, and their values as bytes and as text.

use std::fmt;

use half::f16;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    /// Each with its size in bytes.
    Signed(usize),
    Unsigned(usize),
    Float(usize),
}

use Scalar::{Float, Signed, Unsigned};

pub const SCALARS: [(&str, Scalar); 11] = [
    ("char", Signed(1)),
    ("uchar", Unsigned(1)),
    ("short", Signed(2)),
    ("ushort", Unsigned(2)),
    ("int", Signed(4)),
    ("uint", Unsigned(4)),
    ("long", Signed(8)),
    ("ulong", Unsigned(8)),
    ("half", Float(2)),
    ("float", Float(4)),
    ("double", Float(8)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

impl Number {
    /// Decimal, hexadecimal, C's hexadecimal floats, `nan` and `inf`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase().replace('\u{2212}', "-");
        let (negative, digits) = lower
            .strip_prefix('-')
            .map_or((false, lower.strip_prefix('+').unwrap_or(&lower)), |rest| (true, rest));
        if digits.starts_with(['-', '+']) {
            return Err(format!("{text:.40?} is not a number"));
        }
        let whole = digits
            .strip_prefix("0x")
            .map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        let real = || {
            digits
                .parse()
                .ok()
                .or_else(|| digits.strip_suffix('f')?.parse().ok())
                .or_else(|| hexf_parse::parse_hexf64(digits.trim_end_matches('f'), false).ok())
        };
        match whole {
            Ok(0) if negative => Ok(Self::Real(-0.0)),
            Ok(whole) => {
                Ok(Self::Integer(if negative { -i128::from(whole) } else { whole.into() }))
            }
            Err(_) => real()
                .map(|real: f64| Self::Real(if negative { -real } else { real }))
                .ok_or_else(|| format!("{text:.40?} is not a number")),
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Self::Integer(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub fn plus(self, other: Self, times: usize) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a + b * times as i128),
            _ => Self::Real(self.real() + other.real() * times as f64),
        }
    }
}

impl Scalar {
    pub fn bytes(self) -> usize {
        let (Signed(bytes) | Unsigned(bytes) | Float(bytes)) = self;
        bytes
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float(_))
    }

    /// An integer as C's arithmetic would leave it in this type.
    pub fn wrap(self, number: Number) -> Number {
        match number {
            Number::Integer(whole) if !self.is_float() => {
                self.decode(&whole.to_le_bytes()[..self.bytes()])
            }
            other => other,
        }
    }

    pub fn encode(self, number: Number, into: &mut [u8]) -> Result<(), String> {
        let bits = match (self, number) {
            (Float(2), _) => f16::from_f64(number.real()).to_bits().into(),
            (Float(4), _) => (number.real() as f32).to_bits().into(),
            (Float(_), _) => number.real().to_bits(),
            (_, Number::Real(real)) if real.fract() == 0.0 => {
                return self.encode(Number::Integer(real as i128), into);
            }
            (_, Number::Real(real)) => {
                return Err(format!("{real} is not a whole number, as {self} needs"));
            }
            (_, Number::Integer(whole)) if self.wrap(number) == number => whole as u64,
            (_, Number::Integer(whole)) => return Err(format!("{whole} does not fit in {self}")),
        };
        into.copy_from_slice(&bits.to_le_bytes()[..self.bytes()]);
        Ok(())
    }

    fn bits(bytes: &[u8]) -> u64 {
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    }

    pub fn decode(self, bytes: &[u8]) -> Number {
        let (bits, spare) = (Self::bits(bytes), 64 - 8 * self.bytes());
        match self {
            Float(2) => Number::Real(f16::from_bits(bits as u16).into()),
            Float(4) => Number::Real(f32::from_bits(bits as u32).into()),
            Float(_) => Number::Real(f64::from_bits(bits)),
            Signed(_) => Number::Integer((((bits << spare) as i64) >> spare).into()),
            Unsigned(_) => Number::Integer(bits.into()),
        }
    }

    /// The shortest text that reads back as the same value.
    pub fn show(self, bytes: &[u8]) -> String {
        match (self.decode(bytes), self) {
            (Number::Integer(whole), _) => whole.to_string(),
            (Number::Real(real), Float(8)) => format!("{real:?}"),
            (Number::Real(real), _) => format!("{:?}", real as f32),
        }
    }

    /// How many values of this type lie between the two.
    pub fn steps_between(self, a: &[u8], b: &[u8]) -> u128 {
        let place = |bytes| match (self.decode(bytes), 1 << (8 * self.bytes() - 1)) {
            (Number::Integer(whole), _) => whole,
            (_, sign) if Self::bits(bytes) & sign != 0 => -i128::from(Self::bits(bytes) ^ sign),
            _ => Self::bits(bytes).into(),
        };
        place(a).abs_diff(place(b))
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(
            SCALARS.iter().find(|(_, scalar)| scalar == self).map_or("?", |(name, _)| name),
        )
    }
}

/// A scalar or a vector. A struct is its bytes: that many lanes of `uchar`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub scalar: Scalar,
    pub lanes: usize,
    pub is_struct: bool,
}

impl Element {
    pub const fn of(scalar: Scalar, lanes: usize) -> Self {
        Self { scalar, lanes, is_struct: false }
    }

    pub const fn opaque(bytes: usize) -> Self {
        Self { scalar: Unsigned(1), lanes: if bytes == 0 { 1 } else { bytes }, is_struct: true }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let name = name.replace("unsigned ", "u");
        let base = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let lanes = if base == name {
            1
        } else {
            name[base.len()..].parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?
        };
        SCALARS.iter().find(|(known, _)| *known == base).map(|&(_, scalar)| Self::of(scalar, lanes))
    }

    /// A vector of three takes the room of four.
    fn slots(self) -> usize {
        if self.lanes == 3 && !self.is_struct { 4 } else { self.lanes }
    }

    pub fn bytes(self) -> usize {
        self.slots() * self.scalar.bytes()
    }

    /// The bytes of each value, without the padding.
    pub fn values(self, data: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
        data.chunks_exact(self.bytes())
            .flat_map(move |element| element.chunks_exact(self.scalar.bytes()).take(self.lanes))
    }

    /// `count` elements, from the values that `value` gives for 0, 1, 2 and so on.
    pub fn build(
        self,
        count: usize,
        mut value: impl FnMut(usize) -> Number,
    ) -> Result<Vec<u8>, String> {
        let mut data = vec![0; count * self.bytes()];
        let slots = data
            .chunks_exact_mut(self.bytes())
            .flat_map(|element| element.chunks_exact_mut(self.scalar.bytes()).take(self.lanes));
        slots.enumerate().try_for_each(|(index, slot)| self.scalar.encode(value(index), slot))?;
        Ok(data)
    }

    /// `[3]` or `[3].s1`, for the value at this place among all values.
    pub fn subscript(self, place: usize) -> String {
        let (index, lane) = (place / self.lanes, place % self.lanes);
        match self.lanes {
            _ if self.is_struct => format!("[{index}] byte {lane}"),
            1 => format!("[{index}]"),
            _ => format!("[{index}].s{lane:x}"),
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            bytes if self.is_struct => write!(formatter, "{bytes}-byte struct"),
            1 => write!(formatter, "{}", self.scalar),
            lanes => write!(formatter, "{}{lanes}", self.scalar),
        }
    }
}
