//! What a kernel left in its buffers and images.

use std::io;
use std::path::Path;
use std::sync::Arc;

use starpu_machine::units::count;

use super::compare::{self, Mismatch, ROUNDING};
use super::rounding::{Differences, Followed};
use crate::kernel::data::{Element, file};
use crate::kernel::execute::Executor;
use crate::kernel::plan::{Argument, Plan};
use crate::kernel::spec::Tolerance;
use crate::kernel::trace::Inspection;

/// Variants may differ as much as a change of this share in their inputs would make them.
const VARIANTS_NUDGE: f64 = 1e-4;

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
    /// its own launch, which `plan` repeats, and of the other's.
    pub fn mismatch_with(
        &self,
        other: &Self,
        inspections: [Option<&Inspection>; 2],
        plan: &Plan,
        executor: &mut Executor,
    ) -> Option<Mismatch> {
        let Self { index: parameter, element, .. } = *self;
        let sides = inspections
            .map(|inspection| Some(Followed { inspection: inspection?, parameter, element }));
        if self.is_scratch
            || sides.iter().flatten().any(|side| side.inspection.usage[parameter].is_in_any_order)
        {
            return None;
        }
        let tolerance = Tolerance { absolute: 0.0, ..ROUNDING };
        let wrong = compare::wrong_values(element, &other.data, &self.data, tolerance);
        let mut differences = Differences::new(wrong, element, VARIANTS_NUDGE, sides);
        differences.nudge(plan, &self.data, |nudged| {
            let launched = executor.launch(&nudged.launch_for(executor), |contents| {
                contents.read_if_different(&nudged.inputs())
            });
            launched.outcome.ok()?.read.swap_remove(parameter).map(Arc::new)
        });
        let compared =
            self.used_bytes.max(other.used_bytes) / element.bytes() * element.number_count();
        if differences.may_be_close_calls(compared) {
            return None;
        }
        compare::summarise(&self.name, element, compared, differences.left())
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
