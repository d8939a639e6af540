//! What a kernel left in its buffers and images.

use std::io;
use std::path::Path;
use std::sync::Arc;

use starpu_machine::units::count;

use super::compare::{self, ROUNDING};
use crate::kernel::data::{Element, file};
use crate::kernel::infer::{Argument, Plan};

/// A buffer or an image that the kernel may write, after the launch.
pub struct Output {
    /// Its index among the arguments.
    pub index: usize,
    pub name: String,
    pub element: Element,
    pub data: Arc<Vec<u8>>,
    pub changed: bool,
    /// How much of `data` means something.
    pub used_bytes: usize,
}

impl Output {
    /// Warns if this is not what another device gave, apart from rounding.
    pub fn warn_if_different(&self, other: &Self, other_device: &str) -> Option<String> {
        let mismatch =
            compare::mismatch(&self.name, self.element, &other.data, &self.data, ROUNDING)?;
        Some(format!(
            "it differs from {other_device} in {}; {} is {} here and {} there",
            count(mismatch.differing, "value"),
            mismatch.worst.at,
            mismatch.worst.actual,
            mismatch.worst.expected
        ))
    }
}

/// A buffer of guessed length is saved only as far as the launch covers it or the kernel wrote it.
pub fn save(path: &Path, argument: &Argument, after: &[u8], plan: &Plan) -> io::Result<()> {
    let count = argument.used_length(after, plan.problem_items);
    file::save(path, argument.element, &after[..count * argument.element.bytes()])
}
