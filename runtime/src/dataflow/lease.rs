//! Puts one task's data on a device, and keeps it there until the task is done.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use super::access::Access;
use super::allocation::{Allocation, Replica};
use super::coherence::{take_on_device, take_on_host};
use super::inputs::Inputs;
use super::job::Job;
use super::memory_node::MemoryNode;
use super::needs::{Layout, Need};
use super::placing;
use crate::device::{Call, Placed, Run};
use crate::error::Error;

/// A task's buffers on a device, which cannot be evicted while this lives.
pub(crate) struct Lease {
    /// The place of each of the task's accesses.
    replicas: SmallVec<[Replica; 1]>,
    /// The allocations that this has pinned, each once.
    pinned: SmallVec<[Arc<Allocation>; 2]>,
    /// Its number among the leases of its card.
    number: u64,
    /// The bytes that were copied to take the lease, with those evicted.
    pub bytes_moved: usize,
    pub node: Arc<MemoryNode>,
}

struct LeasedCall<'a> {
    lease: &'a Lease,
    inputs: &'a Inputs,
}

impl Lease {
    /// Brings the data of a task whose turn has come, and which fits on the device.
    /// `before_waiting` is called first if that may take long, or may have to wait for the end of
    /// other leases.
    pub fn take(
        job: &Job,
        node: &Arc<MemoryNode>,
        mut before_waiting: impl FnMut(),
    ) -> Result<Self, Error> {
        let (accesses, card) = (&job.inputs.accesses, &node.card);
        let mut leases_taken = card.leases_taken.try_lock().unwrap_or_else(|| {
            before_waiting();
            card.leases_taken.lock()
        });
        *leases_taken += 1;
        // The lease is made first, so that dropping it undoes whatever came before a failure.
        *card.tasks_in_flight.lock() += 1;
        let mut lease = Self {
            replicas: SmallVec::new(),
            pinned: SmallVec::new(),
            number: *leases_taken,
            bytes_moved: 0,
            node: node.clone(),
        };
        if node.description.zero_copy {
            lease.bytes_moved = take_on_host(accesses)?;
            lease.use_host_memory(accesses)?;
            return Ok(lease);
        }
        if !lease.use_ready_places(accesses) {
            before_waiting();
            lease.find_places(accesses, node.layout_for(job).unwrap_or(Layout::AsOnHost))?;
        }
        for (access, replica) in accesses.iter().zip(&lease.replicas) {
            lease.bytes_moved += take_on_device(access, replica)?;
        }
        Ok(lease)
    }

    /// Calls the job's codelet, for the device's worker number `rank`.
    pub fn run(&self, job: &Job, rank: usize) -> Run {
        let implementation = job.codelet.implementation(self.node.description.kind);
        let call = LeasedCall { lease: self, inputs: &job.inputs };
        self.node.device().run(rank, implementation.expect("the node can run it"), &call)
    }

    /// Keeps all that the task's kernels may touch from ever being freed.
    pub fn leave_to_driver(&self, accesses: &[Access]) {
        for (access, replica) in accesses.iter().zip(&self.replicas) {
            replica.allocation.leave_to_driver();
            if self.node.description.zero_copy {
                access.storage.leave_to_driver();
            }
        }
    }

    pub(super) fn pin(&mut self, allocation: &Arc<Allocation>) {
        if allocation.last_lease.swap(self.number, Ordering::Relaxed) != self.number {
            allocation.pin();
            self.node.card.residents.note_use(allocation);
            self.pinned.push(allocation.clone());
        }
    }

    pub(super) fn unpin_all(&mut self) {
        for allocation in self.pinned.drain(..) {
            _ = allocation.last_lease.compare_exchange(
                self.number,
                0,
                Ordering::Relaxed,
                Ordering::Relaxed,
            );
            allocation.unpin();
        }
    }

    /// Each task gets new buffers, because a driver promises only that a buffer has the host's
    /// contents when it is created.
    fn use_host_memory(&mut self, accesses: &[Access]) -> Result<(), Error> {
        let mut buffers = HashMap::new();
        for need in Need::of(accesses) {
            // A buffer over all of a storage starts at an aligned address.
            let is_whole = self.node.has_buffer_of(need.storage.whole_bytes());
            let rect = if is_whole { need.storage.whole.clone() } else { need.hull() };
            // SAFETY: the rectangle is part of this storage, which the task holds until its kernels
            // have ended. If that is never known, the memory is never freed.
            let allocation = unsafe { Allocation::over_host(&self.node, need.storage, &rect) }?;
            buffers.insert(Arc::as_ptr(need.storage), Replica { allocation, rect, offset: 0 });
        }
        self.find_replicas(accesses, |access| buffers.get(&Arc::as_ptr(&access.storage)).cloned())
    }

    /// Tells whether all the data was there already.
    fn use_ready_places(&mut self, accesses: &[Access]) -> bool {
        let places = accesses.iter().map(|access| placing::ready_place(self, access));
        let found: Option<SmallVec<_>> =
            placing::has_room_to_spare(self, accesses).then(|| places.collect()).flatten();
        let Some(replicas) = found else { return false };
        replicas.iter().for_each(|replica: &Replica| self.pin(&replica.allocation));
        self.replicas = replicas;
        true
    }

    fn find_places(&mut self, accesses: &[Access], layout: Layout) -> Result<(), Error> {
        placing::place(self, accesses, layout)?;
        let node = self.node.index;
        self.find_replicas(accesses, |access| {
            access.storage.copies.lock().places_on(node)?.containing(&access.rect).cloned()
        })
    }

    /// `find` is asked only about accesses that are not empty.
    fn find_replicas(
        &mut self,
        accesses: &[Access],
        find: impl Fn(&Access) -> Option<Replica>,
    ) -> Result<(), Error> {
        for access in accesses {
            self.replicas.push(if access.bytes() == 0 {
                let allocation = Allocation::placeholder(&self.node, &access.storage)?;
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
        *self.node.card.tasks_in_flight.lock() -= 1;
        self.node.card.task_left.notify_all();
    }
}

impl Call for LeasedCall<'_> {
    fn piece_count(&self) -> usize {
        self.lease.replicas.len()
    }

    fn piece(&self, index: usize) -> Result<Placed<'_>, Error> {
        let (access, replica) = (self.inputs.access(index)?, &self.lease.replicas[index]);
        let (Access { storage, rect, .. }, allocation) = (access, &replica.allocation);
        Ok(Placed {
            buffer: &allocation.buffer,
            region: replica.locate(storage, rect),
            shape: rect.shape(),
            element_bytes: storage.element_bytes,
            leading_dimension: allocation.stride,
            is_written: access.writes(),
            is_packed: rect.rows.len() > 1 && allocation.stride != storage.expected_stride,
        })
    }

    fn value(&self) -> Option<&(dyn Any + Send)> {
        self.inputs.value.as_deref()
    }
}
