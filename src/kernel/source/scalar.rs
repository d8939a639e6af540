//! OpenCL C's scalar types.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// The type of one number, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Scalar {
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
}

use Scalar::{Bool, Float, Signed, Unsigned};

pub const INT: Scalar = Signed(4);
pub const SIZE_T: Scalar = Unsigned(8);
pub const FLOAT: Scalar = Float(4);

/// Every scalar type that a buffer can hold, with its name.
pub const SCALARS: [(&str, Scalar); 11] = [
    ("char", Signed(1)),
    ("uchar", Unsigned(1)),
    ("short", Signed(2)),
    ("ushort", Unsigned(2)),
    ("int", INT),
    ("uint", Unsigned(4)),
    ("long", Signed(8)),
    ("ulong", SIZE_T),
    ("half", Float(2)),
    ("float", FLOAT),
    ("double", Float(8)),
];
pub const VECTOR_LANES: [usize; 5] = [2, 3, 4, 8, 16];

impl Scalar {
    /// The scalar and the number of lanes in a name like `float4` or `uchar`.
    pub fn with_lanes_named(name: &str) -> Option<(Self, usize)> {
        let base = name.trim_end_matches(|digit: char| digit.is_ascii_digit());
        let lanes = match &name[base.len()..] {
            "" => 1,
            digits => digits.parse().ok().filter(|lanes| VECTOR_LANES.contains(lanes))?,
        };
        Some((SCALARS.iter().find(|(known, _)| *known == base)?.1, lanes))
    }

    pub fn bytes(self) -> usize {
        match self {
            Bool => 1,
            Signed(bytes) | Unsigned(bytes) | Float(bytes) => bytes.into(),
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float(_))
    }

    /// The signed integer type of the same size.
    pub fn signed(self) -> Self {
        Signed(self.bytes() as u8)
    }

    pub fn unsigned(self) -> Self {
        Unsigned(self.bytes() as u8)
    }

    /// The type that stands for it in a buffer.
    pub fn stored(self) -> Self {
        if self == Bool { self.unsigned() } else { self }
    }

    /// The type in which C computes with one value of each.
    pub fn common(self, other: Self) -> Self {
        let rank =
            |scalar: &Self| (scalar.is_float(), scalar.bytes(), matches!(scalar, Unsigned(_)));
        [self, other, INT].into_iter().max_by_key(rank).unwrap_or(INT)
    }

    /// The values of an integer type.
    pub fn range(self) -> RangeInclusive<i128> {
        match self {
            Bool => 0..=1,
            Unsigned(_) => 0..=(1 << self.bits()) - 1,
            _ => -1 << (self.bits() - 1)..=(1 << (self.bits() - 1)) - 1,
        }
    }

    /// The value of an integer type that is nearest to `whole`.
    pub fn saturated(self, whole: i128) -> i128 {
        whole.clamp(*self.range().start(), *self.range().end())
    }

    /// The value of an integer type that has the low bits of `whole`. A float keeps all 64.
    pub fn wrapped(self, whole: i128) -> i128 {
        let (low, spare) = (whole as i64, 64 - self.bits());
        match self {
            Signed(_) => (low << spare >> spare).into(),
            Unsigned(_) => ((low << spare) as u64 >> spare).into(),
            Bool | Float(_) => low.into(),
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = SCALARS.iter().find(|(_, scalar)| scalar == self);
        formatter.write_str(known.map_or("bool", |(name, _)| name))
    }
}
