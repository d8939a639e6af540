//! Works out which values an argument must hold after the launch.

use std::sync::Arc;

use super::argument::{Argument, Expected, ExpectedLength};
use super::error::{ArgumentError, PlanError};
use super::launch_size::{LaunchSize, product};
use super::meaning::Models;
use crate::kernel::data::Fill;
use crate::kernel::spec::Expectation;

/// Flipping this bit of a value's last byte changes it greatly, whatever its type.
const SPOILING_BIT: u8 = 0x10;

impl Argument {
    /// Checks the expected values before the launch, and notes how to make them again.
    pub(super) fn set_expectation(
        &mut self,
        stated: &Expectation,
        size: &LaunchSize,
        models: &Models,
    ) -> Result<(), ArgumentError> {
        let element = stated.element.unwrap_or(self.element);
        let capacity = self.data.len() / element.bytes();
        // A buffer of guessed length has room to spare, and only its beginning means anything.
        let is_roomy = self.is_buffer() && self.guessed_count;
        let is_open_ended = is_roomy && !stated.fill.has_length();
        let count = if is_open_ended {
            Some(product(&size.problem).min(capacity))
        } else if is_roomy {
            None
        } else {
            Some(capacity)
        };
        let data = stated
            .fill
            .generate(element, count, self.seed, &mut self.notes)
            .map_err(|cause| self.blame_guessed_size(ArgumentError::ExpectedValues(cause)))?;
        if data.len() > self.data.len() {
            return Err(ArgumentError::TooManyExpected);
        }
        if self.guessed_values {
            self.spoil_matching_values(&data, element.scalar.bytes());
        }

        let count = data.len() / element.bytes();
        let length = if is_open_ended {
            let mut reduction_lengths = reduction_lengths(&stated.fill, size, models);
            reduction_lengths.retain(|&length| length <= capacity);
            ExpectedLength::OpenEnded { problem: count, reduction_lengths }
        } else {
            ExpectedLength::Exactly(count)
        };
        let streamed = stated.fill.is_stream().then(|| Arc::new(data));
        self.expected = Some(Expected { stated: stated.clone(), element, length, streamed });
        Ok(())
    }

    /// An output that the kernel skips must not hold the right value by chance.
    fn spoil_matching_values(&mut self, expected: &[u8], value_bytes: usize) {
        let inputs = Arc::make_mut(&mut self.data).chunks_exact_mut(value_bytes);
        for (input, expected) in inputs.zip(expected.chunks_exact(value_bytes)) {
            if input == expected {
                input[value_bytes - 1] ^= SPOILING_BIT;
            }
        }
    }

    /// Makes the bytes that the argument's contents `after` the launch must begin with.
    pub fn expected_data(
        &self,
        expected: &Expected,
        after: &[u8],
    ) -> Result<Arc<Vec<u8>>, PlanError> {
        if let Some(streamed) = &expected.streamed {
            return Ok(streamed.clone());
        }
        let count = match &expected.length {
            ExpectedLength::Exactly(count) => *count,
            ExpectedLength::OpenEnded { problem, reduction_lengths } => {
                let written =
                    self.written_length(after) * self.element.bytes() / expected.element.bytes();
                let reduced =
                    reduction_lengths.iter().find(|&&length| (1..=length).contains(&written));
                reduced.copied().unwrap_or(written.max(*problem))
            }
        };
        let Expected { stated, element, .. } = expected;
        match stated.fill.generate(*element, Some(count), self.seed, &mut Vec::new()) {
            Ok(data) => Ok(Arc::new(data)),
            Err(cause) => {
                Err(PlanError::argument(&self.name, ArgumentError::ExpectedValues(cause)))
            }
        }
    }
}

/// A bare number may be a reduction's result, given once or once for each work-group. A fill or a
/// range always means every element.
fn reduction_lengths(fill: &Fill, size: &LaunchSize, models: &Models) -> Vec<usize> {
    if !matches!(fill, Fill::List(_)) {
        return Vec::new();
    }
    let calls = |function| models.outline.calls_any(&[function]);
    match size.groups() {
        Some(groups) if calls("get_local_id") && calls("get_group_id") => {
            vec![1, groups]
        }
        _ => vec![1],
    }
}
