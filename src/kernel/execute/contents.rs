//! Carries a launch's buffers to the helper and back. They travel in chunks, so that neither
//! process holds a large buffer twice.

use std::time::Duration;

use starpu_machine::helper::{Fault, Helper};

use super::driver::{Digest, Download, Reupload, Upload};
use super::launch::{Input, Launch};

pub const CHUNK_BYTES: usize = 1 << 20;

/// The buffers and images of a launch, while they are on the device.
pub struct Contents<'a> {
    pub(super) helper: &'a mut Helper,
    pub(super) launch: &'a Launch<'a>,
    /// The time limit for each chunk.
    pub(super) timeout: Duration,
}

/// A part of one argument's contents. It holds whole elements.
pub struct Chunk<'a> {
    pub argument: usize,
    /// Where it starts in the argument's contents, in bytes.
    pub offset: usize,
    pub bytes: &'a [u8],
    argument_bytes: usize,
}

impl Contents<'_> {
    pub(super) fn upload(&mut self) -> Result<(), Fault> {
        for &Input { argument, data, .. } in &self.launch.inputs {
            for (index, chunk) in data.chunks(CHUNK_BYTES).enumerate() {
                let offset = index * CHUNK_BYTES;
                let reupload = || Reupload { argument, offset, digest: Digest::of(chunk) };
                if !(self.launch.setup.keeps_inputs
                    && self.helper.call(&reupload(), self.timeout)?)
                {
                    let upload = Upload { argument, offset, bytes: chunk.to_vec().into() };
                    self.helper.call(&upload, self.timeout)?;
                }
            }
        }
        Ok(())
    }

    /// Reads every buffer and image, in order, and keeps nothing of them.
    pub fn for_each_chunk(&mut self, mut visit: impl FnMut(Chunk)) -> Result<(), Fault> {
        for &Input { argument, data, element_bytes } in &self.launch.inputs {
            let chunk_bytes = CHUNK_BYTES.next_multiple_of(element_bytes);
            for (index, input) in data.chunks(chunk_bytes).enumerate() {
                let offset = index * chunk_bytes;
                let download =
                    Download { argument, offset, length: input.len(), before: Digest::of(input) };
                let changed = self.helper.call(&download, self.timeout)?;
                let bytes = changed.as_ref().map_or(input, |bytes| bytes);
                visit(Chunk { argument, offset, bytes, argument_bytes: data.len() });
            }
        }
        Ok(())
    }

    /// Returns each argument's contents, or `None` where they equal the `known` ones. So a buffer
    /// that did not change takes no further memory.
    pub fn read_if_different(&mut self, known: &[&[u8]]) -> Result<Vec<Option<Vec<u8>>>, Fault> {
        let mut contents: Vec<Option<Vec<u8>>> = vec![None; known.len()];
        self.for_each_chunk(|Chunk { argument, offset, bytes, argument_bytes }| {
            let known = known[argument];
            let is_same_so_far = contents[argument].is_none()
                && known.len() == argument_bytes
                && known[offset..].starts_with(bytes);
            if is_same_so_far {
                return;
            }
            let different = contents[argument].get_or_insert_with(|| {
                let mut so_far = Vec::with_capacity(argument_bytes);
                so_far.extend_from_slice(&known[..offset]);
                so_far
            });
            different.extend_from_slice(bytes);
        })?;
        Ok(contents)
    }
}
