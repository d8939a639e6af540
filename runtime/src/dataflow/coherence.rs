//! Keeps the copies of data on the host and on devices in step, moving only what is out of date.
//!
//! A write is noted when its task takes the data, not when it ends. The graph keeps everyone else
//! away meanwhile, and the thread that runs kernels then never waits for a lock held by a copy.
//!
//! Only what is out of date somewhere is recorded, so data that is up to date costs one look,
//! however many pieces it was written in.

use std::sync::Arc;

use super::access::Access;
use super::allocation::{Allocation, Replica};
use super::places::Places;
use super::rect::Rect;
use super::rect_map::RectMap;
use super::storage::Storage;
use crate::error::Error;

/// An estimate looks at no more parts than this, and takes all of a piece that has more.
const MAX_ESTIMATED_PARTS: usize = 64;

/// The copies of one storage, on each device that has a part of it.
#[derive(Default)]
pub(crate) struct Copies(Vec<OnDevice>);

struct OnDevice {
    /// The index of the device's memory node.
    device: usize,
    places: Places,
    /// The elements that this device has written and the host lacks. Another device may have read
    /// them from here, but is then not ahead itself.
    ahead: RectMap<()>,
    /// The elements that this device lacks, or has out of date.
    behind: RectMap<()>,
}

impl Copies {
    /// Yields each device that would have to send elements of `rect` home, with about how many.
    pub fn elements_away(&self, rect: &Rect) -> impl Iterator<Item = (usize, usize)> {
        self.0.iter().map(|copy| (copy.device, estimate_count(&copy.ahead, rect)))
    }

    /// Returns about how many elements of `rect` would have to be sent to a device.
    pub fn elements_missing_on(&self, device: usize, rect: &Rect) -> usize {
        self.on(device).map_or(rect.len(), |copy| estimate_count(&copy.behind, rect))
    }

    pub(super) fn places_on(&mut self, device: usize) -> Option<&mut Places> {
        self.0.iter_mut().find(|copy| copy.device == device).map(|copy| &mut copy.places)
    }

    /// Gives `rect` a place in an allocation, as [`Places::add`] does.
    pub(super) fn place(
        &mut self,
        storage: &Storage,
        rect: &Rect,
        allocation: Arc<Allocation>,
    ) -> Replica {
        let device = allocation.node.index;
        if self.on(device).is_none() {
            let mut behind = RectMap::default();
            behind.include(&storage.whole);
            self.0.reserve_exact(1);
            self.0.push(OnDevice {
                device,
                places: Places::default(),
                ahead: RectMap::default(),
                behind,
            });
        }
        self.on_mut(device).places.add(storage, rect, allocation)
    }

    /// Gives up an allocation, after saving what only it holds. Returns the bytes moved.
    pub(super) fn evict(
        &mut self,
        storage: &Storage,
        allocation: &Arc<Allocation>,
    ) -> Result<usize, Error> {
        let copy = self.on_mut(allocation.node.index);
        let rects = allocation.rects.lock().clone();
        let mut bytes_moved = 0;
        for rect in &rects {
            bytes_moved += copy.send_home(storage, rect)?;
        }
        rects.iter().for_each(|rect| copy.behind.include(rect));
        copy.places.remove(allocation);
        self.0.retain(|copy| !copy.places.is_empty());
        allocation.node.card.residents.forget(allocation);
        Ok(bytes_moved)
    }

    fn on(&self, device: usize) -> Option<&OnDevice> {
        self.0.iter().find(|copy| copy.device == device)
    }

    fn on_mut(&mut self, device: usize) -> &mut OnDevice {
        let found = self.0.iter_mut().find(|copy| copy.device == device);
        found.expect("a device that has an allocation has a record")
    }

    /// Tells whether an access could use a device's replica as it is.
    pub(super) fn is_ready_on(&self, device: usize, access: &Access) -> bool {
        let is_missing = |copy: &OnDevice| copy.behind.overlapping(&access.rect).next().is_some();
        self.on(device).is_some_and(|copy| !access.reads() || !is_missing(copy))
    }

    /// Puts every device but `writer` out of date.
    fn note_write(&mut self, rect: &Rect, writer: Option<usize>) {
        for copy in self.0.iter_mut().filter(|copy| Some(copy.device) != writer) {
            copy.ahead.remove(rect);
            copy.behind.include(rect);
        }
    }

    /// Brings a replica what it lacks of `rect`, and returns the bytes moved.
    fn bring(&mut self, storage: &Storage, rect: &Rect, replica: &Replica) -> Result<usize, Error> {
        let (device, mut bytes_moved) = (replica.allocation.node.index, 0);
        for missing in self.on_mut(device).behind.parts_of(rect) {
            let mut brought = Vec::new();
            for other in self.0.iter_mut().filter(|other| other.device != device) {
                for part in other.ahead.parts_of(&missing) {
                    if other.send_to(replica, storage, &part)? {
                        bytes_moved += storage.bytes_of(&part);
                        brought.push(part);
                    } else {
                        bytes_moved += other.send_home(storage, &part)?;
                    }
                }
            }
            let behind = &mut self.on_mut(device).behind;
            brought.iter().for_each(|part| behind.remove(part));
            for part in behind.parts_of(&missing) {
                // SAFETY: it is this task's turn to read the part, so nobody is writing it.
                unsafe { replica.upload(storage, &part) }?;
                bytes_moved += storage.bytes_of(&part);
            }
        }
        Ok(bytes_moved)
    }
}

impl OnDevice {
    /// Copies a part that this device is ahead in straight to another, if there is a way to.
    fn send_to(&self, target: &Replica, storage: &Storage, part: &Rect) -> Result<bool, Error> {
        for source in self.places.overlapping(part) {
            if !target.copy_from(source, storage, &source.rect.intersection(part))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Copies to the host what it lacks of `rect` and this device has. Returns the bytes moved.
    fn send_home(&mut self, storage: &Storage, rect: &Rect) -> Result<usize, Error> {
        let mut bytes_moved = 0;
        for part in self.ahead.parts_of(rect) {
            for replica in self.places.overlapping(&part) {
                // SAFETY: the part is out of date on the host, so no task is using it there.
                unsafe { replica.download(storage, &replica.rect.intersection(&part)) }?;
            }
            self.ahead.remove(&part);
            bytes_moved += storage.bytes_of(&part);
        }
        Ok(bytes_moved)
    }
}

fn estimate_count(elements: &RectMap<()>, rect: &Rect) -> usize {
    let mut cells = elements.overlapping(rect);
    let first_cells = cells.by_ref().take(MAX_ESTIMATED_PARTS);
    let count = first_cells.map(|cell| cell.rect.intersection(rect).len()).sum();
    if cells.next().is_some() { rect.len() } else { count }
}

/// Makes the host's memory ready for accesses whose turn has come, and returns the bytes moved.
pub(crate) fn take_on_host(accesses: &[Access]) -> Result<usize, Error> {
    let mut bytes_moved = 0;
    for access in accesses {
        if access.storage.is_scratch {
            access.storage.allocate_on_host()?;
        } else {
            let mut copies = access.storage.copies.lock();
            for copy in copies.0.iter_mut().filter(|_| access.reads()) {
                bytes_moved += copy.send_home(&access.storage, &access.rect)?;
            }
            if access.writes() {
                copies.note_write(&access.rect, None);
            }
        }
    }
    Ok(bytes_moved)
}

/// Makes a pinned replica ready for an access whose turn has come, and returns the bytes moved.
pub(super) fn take_on_device(access: &Access, replica: &Replica) -> Result<usize, Error> {
    let Access { storage, rect, .. } = access;
    if storage.is_scratch || access.bytes() == 0 {
        return Ok(0);
    }
    let device = replica.allocation.node.index;
    let mut copies = storage.copies.lock();
    let bytes_moved = if access.reads() { copies.bring(storage, rect, replica)? } else { 0 };
    if access.writes() {
        copies.note_write(rect, Some(device));
    }
    let copy = copies.on_mut(device);
    copy.behind.remove(rect);
    copy.places.was_needed_whole |= *rect == storage.whole;
    if access.writes() {
        copy.ahead.include(rect);
    }
    Ok(bytes_moved)
}
