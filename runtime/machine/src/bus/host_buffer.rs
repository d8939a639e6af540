//! Pageable host buffers, which a helper keeps between jobs because touching their pages for the
//! first time takes longer than measuring.

use memmap2::{MmapMut, MmapOptions};

use super::error::MeasureError;
use super::placement::Placement;

/// A copy on the host needs two buffers, and no job needs more.
const MAX_SPARE_BUFFERS: usize = 2;

/// The buffers that earlier jobs have left, the latest first.
#[derive(Default)]
pub(super) struct SpareBuffers(Vec<SpareBuffer>);

struct SpareBuffer {
    /// The OS index of the NUMA node that it was allocated on.
    node: usize,
    memory: MmapMut,
}

impl SpareBuffers {
    /// Returns a buffer of at least this size on the placement's node. The thread must have entered
    /// the placement, in case a new buffer is needed.
    pub fn take(&mut self, placement: &Placement, bytes: usize) -> Result<MmapMut, MeasureError> {
        let fits =
            |spare: &SpareBuffer| spare.node == placement.node && spare.memory.len() >= bytes;
        match self.0.iter().position(fits) {
            Some(index) => Ok(self.0.remove(index).memory),
            None => allocate(bytes),
        }
    }

    pub fn keep(&mut self, placement: &Placement, memory: MmapMut) {
        self.0.insert(0, SpareBuffer { node: placement.node, memory });
        self.0.truncate(MAX_SPARE_BUFFERS);
    }

    /// Enters the placement and allocates a buffer there for a later job. A failure is left for
    /// that job to meet and report.
    pub fn prepare(&mut self, placement: &Placement, bytes: usize) {
        placement.enter();
        if let Ok(memory) = allocate(bytes) {
            self.keep(placement, memory);
        }
    }
}

/// Allocates page-aligned memory with every page present, so that no page fault is ever timed.
fn allocate(bytes: usize) -> Result<MmapMut, MeasureError> {
    let memory = MmapOptions::new().len(bytes).populate().map_anon();
    memory.map_err(|source| MeasureError::HostMemory { bytes, source })
}
