//! Device memory with a guard zone on each side, in which stray writes show.

use starpu_machine::api::opencl::{Buffer, ClError};

use super::program::OpenDevice;
use crate::kernel::execute::launch::Guard;

pub struct GuardedMemory {
    /// This holds the first zone, the contents, and the second zone.
    pub whole: Buffer,
    pub content_bytes: usize,
    pub guard: Guard,
}

impl GuardedMemory {
    pub fn new(device: &OpenDevice, content_bytes: usize, guard: Guard) -> Result<Self, ClError> {
        let whole = device.context.buffer(content_bytes + 2 * guard.bytes)?;
        if guard.bytes > 0 {
            let zone = vec![guard.filler; guard.bytes];
            device.queue.write_at(&whole, 0, &zone)?;
            device.queue.write_at(&whole, guard.bytes + content_bytes, &zone)?;
        }
        Ok(Self { whole, content_bytes, guard })
    }

    fn whole_bytes(&self) -> usize {
        self.content_bytes + 2 * self.guard.bytes
    }

    /// Makes a copy on the device, for [`Self::restore`].
    pub fn back_up(&self, device: &OpenDevice) -> Result<Buffer, ClError> {
        let backup = device.context.buffer(self.whole_bytes())?;
        device.queue.copy(&self.whole, &backup, self.whole_bytes())?;
        Ok(backup)
    }

    pub fn restore(&self, device: &OpenDevice, backup: &Buffer) -> Result<(), ClError> {
        device.queue.copy(backup, &self.whole, self.whole_bytes())
    }

    /// Returns, for each zone that was written to, the written byte that is nearest to the
    /// contents. The offsets are counted from the start of the contents.
    pub fn stray_offsets(&self, device: &OpenDevice) -> Result<Vec<i64>, ClError> {
        let Guard { bytes: zone_bytes, filler } = self.guard;
        let mut offsets = Vec::new();
        if zone_bytes == 0 {
            return Ok(offsets);
        }
        // Comparing a whole zone with a clean one is much faster than searching it.
        let clean = vec![filler; zone_bytes];
        let mut zone = vec![0; zone_bytes];
        device.queue.read_at(&self.whole, 0, &mut zone)?;
        if zone != clean
            && let Some(last) = zone.iter().rposition(|&byte| byte != filler)
        {
            offsets.push(last as i64 - zone_bytes as i64);
        }
        device.queue.read_at(&self.whole, zone_bytes + self.content_bytes, &mut zone)?;
        if zone != clean
            && let Some(first) = zone.iter().position(|&byte| byte != filler)
        {
            offsets.push((self.content_bytes + first) as i64);
        }
        Ok(offsets)
    }
}
