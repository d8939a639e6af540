//! Puts one task's data on a device, and keeps it there until the task is done.

use std::sync::Arc;

use starpu_machine::api::opencl::ClError;

use super::access::Access;
use super::allocation::{Allocation, Replica};
use super::coherence::{take_on_device, take_on_host};
use super::device::OpenDevice;
use super::needs::Need;
use super::placing;
use crate::error::Error;

/// A task's buffers on a device, which cannot be evicted while this lives.
pub(crate) struct Lease {
    /// The place of each of the task's accesses.
    pub(super) replicas: Vec<Replica>,
    /// The allocations that this has pinned, each once.
    pinned: Vec<Arc<Allocation>>,
    /// The bytes that were copied to take the lease, with those evicted.
    pub bytes_moved: usize,
    pub device: Arc<OpenDevice>,
}

impl Lease {
    /// Brings the data of a task whose turn has come, and which fits on the device. Only one thread
    /// may take leases on a device, or two could each wait for the other's to end.
    pub fn take(accesses: &[Access], device: &Arc<OpenDevice>) -> Result<Self, Error> {
        // The lease is made first, so that dropping it undoes whatever came before a failure.
        *device.tasks_in_flight.lock() += 1;
        let mut lease = Self {
            replicas: Vec::new(),
            pinned: Vec::new(),
            bytes_moved: 0,
            device: device.clone(),
        };
        if device.zero_copy {
            lease.bytes_moved = take_on_host(accesses)?;
            lease.use_host_memory(accesses).map_err(Error::driver)?;
        } else {
            lease.copy_to_device(accesses).map_err(Error::driver)?;
        }
        Ok(lease)
    }

    /// Makes what a task's kernels wrote visible on the host, once they have ended. The driver of a
    /// zero-copy device may have cached the host's memory.
    pub(super) fn publish_writes(&self, accesses: &[Access]) -> Result<(), ClError> {
        if !self.device.zero_copy {
            return Ok(());
        }
        for (access, replica) in accesses.iter().zip(&self.replicas) {
            if !access.writes() || access.bytes() == 0 {
                continue;
            }
            // This goes row by row, since the gaps between the rows belong to other tasks.
            let region = replica.locate(&access.storage, &access.rect).joined();
            for row in 0..region.rows {
                let offset = region.offset + row * region.pitch;
                let buffer = &replica.allocation.buffer;
                self.device.compute_queue.sync_to_host(buffer, offset, region.width)?;
            }
        }
        Ok(())
    }

    /// Keeps all that the task's kernels may touch from ever being freed.
    pub(super) fn leave_to_driver(&self, accesses: &[Access]) {
        for (access, replica) in accesses.iter().zip(&self.replicas) {
            replica.allocation.leave_to_driver();
            if self.device.zero_copy {
                access.storage.leave_to_driver();
            }
        }
    }

    pub(super) fn pin(&mut self, allocation: &Arc<Allocation>) {
        if !self.pinned.iter().any(|pinned| Arc::ptr_eq(pinned, allocation)) {
            allocation.pin();
            self.device.residents.note_use(allocation);
            self.pinned.push(allocation.clone());
        }
    }

    pub(super) fn unpin_all(&mut self) {
        for allocation in self.pinned.drain(..) {
            allocation.unpin();
        }
    }

    /// Each task gets new buffers, because OpenCL promises only that a buffer has the host's
    /// contents when it is created.
    fn use_host_memory(&mut self, accesses: &[Access]) -> Result<(), ClError> {
        let mut buffers = Vec::new();
        for need in Need::of(accesses) {
            // A buffer over all of a storage starts at an aligned address.
            let is_whole = self.device.has_buffer_of(need.storage.whole_bytes());
            let rect = if is_whole { need.storage.whole.clone() } else { need.hull() };
            // SAFETY: the rectangle is part of this storage, which the task holds until its queue
            // is finished. If that fails, the memory is never freed.
            let allocation = unsafe { Allocation::over_host(&self.device, need.storage, &rect) }?;
            buffers.push((need.storage, Replica { allocation, rect, offset: 0 }));
        }
        self.find_replicas(accesses, |access| {
            let found = buffers.iter().find(|(storage, _)| Arc::ptr_eq(storage, &access.storage));
            found.map(|(_, replica)| replica.clone())
        })
    }

    fn copy_to_device(&mut self, accesses: &[Access]) -> Result<(), ClError> {
        placing::place(self, accesses)?;
        let device = self.device.index;
        self.find_replicas(accesses, |access| {
            access.storage.copies.lock().places_on(device)?.containing(&access.rect).cloned()
        })?;
        for (access, replica) in accesses.iter().zip(&self.replicas) {
            self.bytes_moved += take_on_device(access, replica)?;
        }
        Ok(())
    }

    /// `find` is asked only about accesses that are not empty.
    fn find_replicas(
        &mut self,
        accesses: &[Access],
        find: impl Fn(&Access) -> Option<Replica>,
    ) -> Result<(), ClError> {
        for access in accesses {
            self.replicas.push(if access.bytes() == 0 {
                let allocation = Allocation::placeholder(&self.device)?;
                Replica { allocation, rect: access.rect.clone(), offset: 0 }
            } else {
                find(access).expect("every need has been given a place")
            });
        }
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.replicas.clear();
        self.unpin_all();
        *self.device.tasks_in_flight.lock() -= 1;
        self.device.task_left.notify_all();
    }
}
