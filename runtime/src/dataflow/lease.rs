//! Puts one task's data on a device and keeps it there, evicting other data to make room.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Instant;

use starpu_machine::api::opencl::ClError;

use super::access::Access;
use super::coherence::{Replica, take_on_device, take_on_host};
use super::device::OpenDevice;
use super::storage::Storage;
use super::windows::{choose_windows, earlier_use_of_storage};
use crate::error::Error;

/// A task's buffers on a device, which cannot be evicted while this lives.
pub(crate) struct Lease {
    /// The buffer of each of the task's accesses.
    pub(super) replicas: Vec<Arc<Replica>>,
    /// The bytes that were copied to take the lease, with those evicted.
    pub bytes_moved: usize,
    pub device: Arc<OpenDevice>,
}

impl Lease {
    /// Brings the data of a task whose turn has come. Only one thread may take leases on a device,
    /// or two could each wait for the other's to end.
    pub fn take(accesses: &[Access], device: &Arc<OpenDevice>) -> Result<Self, Error> {
        // The lease is made first, so that dropping it undoes whatever came before a failure.
        *device.tasks_in_flight.lock() += 1;
        let mut lease = Self { replicas: Vec::new(), bytes_moved: 0, device: device.clone() };
        let windows = choose_windows(accesses, device)
            .ok_or_else(|| Error::Resource("the task's data does not fit on the device".into()))?;
        let taken = if device.zero_copy {
            lease.use_host_memory(accesses, windows)
        } else {
            lease.copy_to_device(accesses, windows)
        };
        taken.map_err(Error::driver)?;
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
            let region = replica.locate(access.region()).joined();
            for row in 0..region.rows {
                let offset = region.offset + row * region.pitch;
                self.device.compute_queue.sync_to_host(&replica.buffer, offset, region.width)?;
            }
        }
        Ok(())
    }

    /// Each task gets new buffers, because OpenCL promises only that a buffer has the host's
    /// contents when it is created.
    fn use_host_memory(
        &mut self,
        accesses: &[Access],
        windows: Vec<Range<usize>>,
    ) -> Result<(), ClError> {
        self.bytes_moved = take_on_host(accesses)?;
        for (index, (access, window)) in accesses.iter().zip(windows).enumerate() {
            let replica = match earlier_use_of_storage(accesses, index) {
                Some(earlier) => self.replicas[earlier].clone(),
                // SAFETY: the window was chosen for this storage, which the task holds until its
                // queue is finished and this lease is dropped.
                None => unsafe { Replica::over_host(&self.device, &access.storage, window) }?,
            };
            self.hold(replica);
        }
        Ok(())
    }

    fn copy_to_device(
        &mut self,
        accesses: &[Access],
        windows: Vec<Range<usize>>,
    ) -> Result<(), ClError> {
        // This comes first, because a buffer could not be replaced once this task had pinned it.
        for (access, window) in accesses.iter().zip(&windows) {
            self.evict_if_window_differs(&access.storage, window)?;
        }
        for (index, (access, window)) in accesses.iter().zip(windows).enumerate() {
            let replica = match earlier_use_of_storage(accesses, index) {
                Some(earlier) => self.replicas[earlier].clone(),
                None => self.find_or_allocate(&access.storage, window)?,
            };
            self.hold(replica);
            self.bytes_moved += take_on_device(access, &self.replicas[index])?;
        }
        Ok(())
    }

    fn hold(&mut self, replica: Arc<Replica>) {
        replica.pin();
        self.replicas.push(replica);
    }

    fn evict_if_window_differs(
        &mut self,
        storage: &Storage,
        window: &Range<usize>,
    ) -> Result<(), ClError> {
        let differs = storage
            .copies
            .lock()
            .resident_on(self.device.node)
            .is_some_and(|resident| resident.replica.window != *window);
        if differs {
            self.wait_for_other_tasks();
            self.evict(storage)?;
        }
        Ok(())
    }

    fn find_or_allocate(
        &mut self,
        storage: &Arc<Storage>,
        window: Range<usize>,
    ) -> Result<Arc<Replica>, ClError> {
        if let Some(resident) = storage.copies.lock().resident_on(self.device.node) {
            resident.last_used = Instant::now();
            return Ok(resident.replica.clone());
        }
        self.make_room(window.len())?;
        let replica = Replica::allocate(&self.device, window)?;
        storage.copies.lock().add(replica.clone());

        let mut residents = self.device.residents.lock();
        residents
            .retain(|other| other.strong_count() > 0 && other.as_ptr() != Arc::as_ptr(storage));
        residents.push(Arc::downgrade(storage));
        Ok(replica)
    }

    fn make_room(&mut self, bytes: usize) -> Result<(), ClError> {
        while self.device.used_bytes.load(Ordering::Relaxed) + bytes > self.device.budget_bytes {
            // This is read before the search, since a task that ends during it frees more buffers.
            let was_alone = *self.device.tasks_in_flight.lock() == 1;
            if let Some(storage) = self.least_recently_used() {
                self.evict(&storage)?;
            } else if was_alone {
                // This task's windows fit the budget, so the rest belongs to data that another
                // thread is dropping right now.
                break;
            } else {
                self.wait_for_other_tasks();
            }
        }
        Ok(())
    }

    /// Returns the data whose buffer has been unused for longest, among those that are not pinned.
    fn least_recently_used(&self) -> Option<Arc<Storage>> {
        let residents: Vec<_> =
            self.device.residents.lock().iter().filter_map(Weak::upgrade).collect();
        let idle_since = |storage: &Storage| {
            let mut copies = storage.copies.lock();
            let resident = copies.resident_on(self.device.node)?;
            (!resident.replica.is_pinned()).then_some(resident.last_used)
        };
        let idle = residents.iter().filter_map(|storage| Some((idle_since(storage)?, storage)));
        let (_, oldest) = idle.min_by_key(|&(since, _)| since)?;
        Some(oldest.clone())
    }

    fn evict(&mut self, storage: &Storage) -> Result<(), ClError> {
        self.bytes_moved += storage.copies.lock().evict(storage, self.device.node)?;
        Ok(())
    }

    /// Waits until this lease is the only one on the device.
    fn wait_for_other_tasks(&self) {
        let mut in_flight = self.device.tasks_in_flight.lock();
        self.device.task_left.wait_while(&mut in_flight, |count| *count > 1);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        for replica in self.replicas.drain(..) {
            replica.unpin();
        }
        *self.device.tasks_in_flight.lock() -= 1;
        self.device.task_left.notify_all();
    }
}
