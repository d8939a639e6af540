//! The host's ends of the copies to devices, which a helper keeps between jobs, because touching
//! and pinning their pages takes longer than many a measurement.

use memmap2::{MmapMut, MmapOptions};

use super::error::MeasureError;
use super::placement::Placement;
use crate::api::{DeviceAddress, DeviceError, PinnedMemory, Transfers};

/// The buffers of the NUMA node that was used last. The thread must have entered a placement before
/// it asks for memory there.
#[derive(Default)]
pub(super) struct HostBuffers {
    pub pageable: PageableBuffer,
    pub pinned: PinnedBuffer,
}

#[derive(Default)]
pub(super) struct PageableBuffer(Option<(usize, MmapMut)>);

impl PageableBuffer {
    pub fn get(&mut self, placement: &Placement, bytes: usize) -> Result<&mut [u8], MeasureError> {
        let fits =
            |(node, memory): &(usize, MmapMut)| *node == placement.node && memory.len() >= bytes;
        let kept = match self.0.take().filter(fits) {
            Some(kept) => kept,
            None => (placement.node, allocate(bytes)?),
        };
        Ok(&mut self.0.insert(kept).1[..bytes])
    }
}

#[derive(Default)]
pub(super) struct PinnedBuffer(Option<Pinned>);

struct Pinned {
    /// The OS index of the NUMA node that it was allocated on.
    node: usize,
    pinned_for: DeviceAddress,
    memory: Box<dyn PinnedMemory>,
}

impl PinnedBuffer {
    /// Where a driver pins for one device only, the same pages are pinned again if it allows that.
    pub fn get(
        &mut self,
        placement: &Placement,
        bytes: usize,
        address: DeviceAddress,
        device: &dyn Transfers,
    ) -> Result<&mut [u8], DeviceError> {
        let mut kept = self.0.take().filter(|kept| kept.node == placement.node);
        let fits = kept.as_mut().is_some_and(|kept| {
            (kept.pinned_for == address || kept.memory.serves_every_device())
                && kept.memory.bytes().len() >= bytes
        });
        let pinned = match kept {
            Some(kept) if fits => kept,
            unfit => {
                let memory = device.pin(bytes, unfit.and_then(|kept| kept.memory.release()))?;
                Pinned { node: placement.node, pinned_for: address, memory }
            }
        };
        Ok(&mut self.0.insert(pinned).memory.bytes()[..bytes])
    }
}

/// Allocates page-aligned memory with every page present, so that no page fault is ever timed.
pub(super) fn allocate(bytes: usize) -> Result<MmapMut, MeasureError> {
    let memory = MmapOptions::new().len(bytes).populate().map_anon();
    memory.map_err(|source| MeasureError::HostMemory { bytes, source })
}
