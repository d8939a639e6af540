//! Rounds floats as a device does, and follows how far that takes each from the true result.
//!
//! Errors are taken to be independent, so they add as the sides of a right triangle do. A bound on
//! the worst case would grow so fast in a long computation that it excused any result.

use super::value::{Provenance, Value};
use crate::kernel::source::Scalar;

/// Two ways of computing one number rarely differ by more than this many of its errors.
pub const ERRORS_APART: f64 = 8.0;
/// A `double` whose fraction ends in this many zeros is taken to be an exact result.
const EXACT_ZEROS: u32 = 12;

/// The largest error of one rounding, as a share of the result.
pub fn unit_error(scalar: Scalar) -> f64 {
    0.5 * match scalar.bytes() {
        2 => half::f16::EPSILON.to_f64(),
        4 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

pub fn combined(first: f64, second: f64) -> f64 {
    (first * first + second * second).sqrt()
}

impl Value {
    /// The same value with the number `real`, whose operands' errors amount to `error`.
    pub fn rounded(self, real: f64, error: f64, scalar: Scalar) -> Self {
        let held = match scalar.bytes() {
            2 => half::f16::from_f64(real).to_f64(),
            4 => f64::from(real as f32),
            _ => real,
        };
        let is_exact = held == real && real.to_bits().trailing_zeros() >= EXACT_ZEROS;
        let own = if is_exact { 0.0 } else { held.abs() * unit_error(scalar) };
        let error = if held.is_finite() { combined(error, own) } else { 0.0 };
        Self { bits: held.to_bits() as i64, error: error as f32, ..self }
    }

    /// The next float of its type, upwards or downwards.
    pub fn stepped(self, scalar: Scalar, is_upwards: bool) -> Self {
        let (real, raw) = (self.as_real(scalar), self.to_raw(scalar));
        let next = match real == 0.0 {
            true => u64::from(!is_upwards) << (scalar.bits() - 1) | 1,
            false => raw.wrapping_add_signed(if (real > 0.0) == is_upwards { 1 } else { -1 }),
        };
        self.with_raw(next, scalar)
    }

    /// Whether rounding could put it on the other side of a whole number.
    pub fn is_near_whole(&self, scalar: Scalar) -> bool {
        let real = self.as_real(scalar);
        (real - real.round()).abs() < f64::from(self.error) * ERRORS_APART
    }

    /// Whether rounding could change how it compares with another float. Two that are equal were
    /// probably computed alike, and so are equal on a device too.
    pub fn is_close_to(&self, other: &Self, scalar: Scalar) -> bool {
        let distance = (self.as_real(scalar) - other.as_real(scalar)).abs();
        distance > 0.0 && distance < f64::from(self.error + other.error) * ERRORS_APART
    }

    /// Its error, unless the model may have computed another number than a device does.
    pub fn known_error(&self) -> Option<f32> {
        Some(self.error)
            .filter(|error| error.is_finite() && !self.origin.contains(Provenance::INEXACT))
    }
}
