//! The parent's end of a launch's memory: sends it to the helper and reads it back, in chunks.

use std::time::Duration;

use crate::kernel::execute::jobs::{Download, Upload};
use crate::kernel::execute::launch::Launch;
use crate::kernel::infer::plan::Plan;
use starpu_machine::helper::{Fault, Helper};

const CHUNK_BYTES: usize = 1 << 20;

/// The buffers and images of a launch that a helper has prepared.
pub struct Contents<'a> {
    pub helper: &'a mut Helper,
    pub plan: &'a Plan,
    pub launch: &'a Launch,
    pub patience: Duration,
}

impl Contents<'_> {
    /// The places of the arguments that have memory on the device.
    fn arguments(&self) -> Vec<usize> {
        let values = &self.launch.values;
        (0..values.len()).filter(|&index| values[index].memory_bytes().is_some()).collect()
    }

    pub fn upload(&mut self) -> Result<(), Fault> {
        for argument in self.arguments() {
            for (place, chunk) in self.plan.arguments[argument].data.chunks(CHUNK_BYTES).enumerate()
            {
                let upload =
                    Upload { argument, offset: place * CHUNK_BYTES, bytes: chunk.to_vec().into() };
                self.helper.call(&upload, self.patience)?;
            }
        }
        Ok(())
    }

    /// Gives `visit` each argument's place, and each of its chunks with that chunk's offset.
    /// A chunk holds whole elements.
    pub fn visit(&mut self, mut visit: impl FnMut(usize, usize, &[u8])) -> Result<(), Fault> {
        for argument in self.arguments() {
            let planned = &self.plan.arguments[argument];
            let chunk_bytes = CHUNK_BYTES.next_multiple_of(planned.element.bytes());
            for offset in (0..planned.data.len()).step_by(chunk_bytes) {
                let length = chunk_bytes.min(planned.data.len() - offset);
                let chunk =
                    self.helper.call(&Download { argument, offset, length }, self.patience)?;
                visit(argument, offset, &chunk);
            }
        }
        Ok(())
    }

    /// For each argument, its contents if they are not the `known` ones.
    pub fn other_than(&mut self, known: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>, Fault> {
        let plan = self.plan;
        let mut contents: Vec<Option<Vec<u8>>> = vec![None; known.len()];
        self.visit(|argument, offset, chunk| {
            let (known, length) = (known[argument], plan.arguments[argument].data.len());
            if contents[argument].is_none()
                && known.len() == length
                && known[offset..].starts_with(chunk)
            {
                return;
            }
            let differing = contents[argument].get_or_insert_with(|| {
                let mut so_far = Vec::with_capacity(length);
                so_far.extend_from_slice(&known[..offset]);
                so_far
            });
            differing.extend_from_slice(chunk);
        })?;
        Ok(contents)
    }
}

/// Each argument's contents, from what [`Contents::other_than`] returned for `known`.
pub fn merged<'a>(known: &[&'a [u8]], other: &'a [Option<Vec<u8>>]) -> Vec<&'a [u8]> {
    known.iter().zip(other).map(|(known, other)| other.as_deref().unwrap_or(known)).collect()
}
