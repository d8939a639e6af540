//! The data that probes send, and the check of what comes back.

use super::error::ProbeError;

/// Values that all differ, so that data at the wrong offset is noticed.
pub(super) fn distinct_values(count: usize) -> Vec<u32> {
    /// Knuth's hashing multiplier spreads consecutive numbers over all the bits.
    const MULTIPLIER: u32 = 2_654_435_761;
    (0..count as u32).map(|index| index.wrapping_mul(MULTIPLIER)).collect()
}

pub(super) fn verify<T: PartialEq>(actual: &[T], expected: &[T]) -> Result<(), ProbeError> {
    match actual.iter().zip(expected).position(|(actual, expected)| actual != expected) {
        Some(index) => Err(ProbeError::WrongData { index }),
        None => Ok(()),
    }
}
