//! Host memory that is locked in place, so that a device can reach it without a staging copy.

use memmap2::{Advice, MmapMut};

use super::transfers::DeviceError;

const PAGE_BYTES: usize = 4096;

/// Memory that stays pinned until it is dropped or released.
pub trait PinnedMemory: Send {
    fn bytes(&mut self) -> &mut [u8];

    /// Whether the other devices of the same driver take it for pinned memory too.
    fn serves_every_device(&self) -> bool {
        false
    }

    /// Unpins it, and gives back the memory if that is not the driver's own.
    fn release(self: Box<Self>) -> Option<HugePages> {
        None
    }
}

/// Memory for a driver to pin in place. Touching and pinning it take half the time that small pages
/// need, where the system grants huge ones.
pub struct HugePages(pub(super) MmapMut);

impl HugePages {
    /// Takes `spare` if that is large enough, and otherwise allocates and touches new memory.
    pub(super) fn reuse_or_allocate(
        spare: Option<Self>,
        bytes: usize,
    ) -> Result<Self, DeviceError> {
        if let Some(spare) = spare.filter(|spare| spare.0.len() >= bytes) {
            return Ok(spare);
        }
        let mut memory = MmapMut::map_anon(bytes).map_err(DeviceError::driver)?;
        // Small pages work as well, only more slowly.
        _ = memory.advise(Advice::HugePage);
        memory.iter_mut().step_by(PAGE_BYTES).for_each(|byte| *byte = 1);
        Ok(Self(memory))
    }
}
