//! What a kernel left in its buffers and images.

use std::io;
use std::path::Path;
use std::sync::Arc;

use starpu_machine::units::count;

use super::compare::{self, Mismatch, ROUNDING};
use super::rounding::{Differences, Followed};
use crate::kernel::data::{Element, file};
use crate::kernel::infer::{Argument, Plan};
use crate::kernel::model::Inspection;
use crate::kernel::spec::Tolerance;

/// A buffer or an image that the kernel may write, after the launch.
pub struct Output {
    /// Its index among the arguments.
    pub index: usize,
    pub name: String,
    pub element: Element,
    pub data: Arc<Vec<u8>>,
    pub changed: bool,
    pub is_scratch: bool,
    /// How much of `data` means something.
    pub used_bytes: usize,
}

impl Output {
    /// How it differs from what another variant left, beyond rounding. `inspections` are those of
    /// its own launch and of the other's.
    pub fn mismatch_with(
        &self,
        other: &Self,
        inspections: [Option<&Inspection>; 2],
    ) -> Option<Mismatch> {
        let Self { index: parameter, element, .. } = *self;
        let sides = inspections
            .map(|inspection| Some(Followed { inspection: inspection?, parameter, element }));
        if self.is_scratch
            || sides.iter().flatten().any(|side| side.inspection.usage[parameter].is_in_any_order)
        {
            return None;
        }
        let is_followed =
            sides.iter().all(|side| side.is_some_and(|side| side.inspection.is_whole()));
        let tolerance =
            if is_followed { Tolerance { absolute: 0.0, ..ROUNDING } } else { ROUNDING };
        let wrong = compare::wrong_values(element, &other.data, &self.data, tolerance);
        let differences = Differences::new(wrong, element, ROUNDING.absolute, sides);
        let compared =
            self.used_bytes.max(other.used_bytes) / element.bytes() * element.number_count();
        if differences.may_be_close_calls(compared) {
            return None;
        }
        compare::summarise(&self.name, element, compared, differences.into_values().into_iter())
    }

    /// Warns if this is not what another device gave, apart from rounding.
    pub fn warn_if_different(&self, other: &Self, other_device: &str) -> Option<String> {
        let mismatch =
            compare::mismatch(&self.name, self.element, &other.data, &self.data, ROUNDING)
                .filter(|_| !self.is_scratch)?;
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
