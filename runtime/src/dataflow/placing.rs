//! Finds a place on a device for all that a task needs, evicting other data to make room.
//!
//! A storage is placed whole while that costs nothing, so that tasks on any of its pieces can use
//! the same buffer. Otherwise its pieces are placed as they come, tiles on shelves, until they
//! overlap or outgrow the whole. If even that leaves no room, the task gets the smallest buffers
//! that will do, packed if need be.

use std::sync::Arc;

use super::access::Access;
use super::allocation::{Allocation, Replica};
use super::lease::Lease;
use super::needs::{Layout, Need, wholes_surely_fit};
use super::places::shelf_bytes;
use super::rect::Rect;
use super::storage::Storage;
use crate::error::Error;

#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// Buffers may be larger than this task needs, for the sake of the next ones.
    Roomy,
    Tight(Layout),
}

enum Failure {
    /// The budget is taken by what this task has pinned.
    NoRoom,
    Driver(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

/// Returns an access's place, if it has one that can stay and that holds its data already.
pub(super) fn ready_place(lease: &Lease, access: &Access) -> Option<Replica> {
    let (storage, mut copies) = (&access.storage, access.storage.copies.lock());
    copies.is_ready_on(lease.node.index, access).then_some(())?;
    let places = copies
        .places_on(lease.node.index)
        .filter(|places| !places.is_larger_than_whole(storage))?;
    places
        .containing(&access.rect)
        .filter(|place| place.allocation.stride == storage.stride)
        .cloned()
}

/// Tells whether the places that these accesses have can be kept without a look at the budget.
pub(super) fn has_room_to_spare(lease: &Lease, accesses: &[Access]) -> bool {
    wholes_surely_fit(accesses, &lease.node)
}

/// Gives each access that is not empty a place, and pins it.
pub(super) fn place(lease: &mut Lease, accesses: &[Access], layout: Layout) -> Result<(), Error> {
    if layout == Layout::AsOnHost {
        match place_with_room_to_spare(lease, Need::of(accesses)) {
            Ok(()) => return Ok(()),
            Err(Failure::Driver(error)) if !error.is_lack_of_memory() => return Err(error),
            Err(_) => lease.unpin_all(),
        }
    }
    match place_tightly(lease, Need::of(accesses), layout) {
        Ok(()) => Ok(()),
        Err(Failure::Driver(error)) => Err(error),
        Err(Failure::NoRoom) => unreachable!("a tight fit goes over the budget rather than fail"),
    }
}

fn place_with_room_to_spare(lease: &mut Lease, mut needs: Vec<Need>) -> Result<(), Failure> {
    let wholes_fit = lease.node.has_room_for(needs.iter().map(|need| need.storage.whole_bytes()));
    let mut free_bytes = lease.node.card.free_bytes();
    // Evictions come first, because nothing that this task has pinned could be replaced.
    for need in &mut needs {
        let whole = &need.storage.whole;
        match survey(need, lease.node.index) {
            Found::Nothing if wholes_fit && need.storage.whole_bytes() <= free_bytes => {
                free_bytes -= need.storage.whole_bytes();
                need.rects = vec![whole.clone()];
            }
            Found::Clash | Found::WastefulPieces if wholes_fit => need.rects = vec![whole.clone()],
            Found::NeedlessWhole if !wholes_fit => evict_from(lease, need.storage, whole)?,
            _ => {}
        }
        for rect in &need.rects {
            let allocation = allocation_of(need.storage, rect, lease.node.index);
            if allocation.is_none_or(|found| found.stride != need.storage.stride) {
                evict_from(lease, need.storage, rect)?;
            }
        }
    }
    pin_or_allocate(lease, &needs, Fit::Roomy)
}

fn place_tightly(lease: &mut Lease, mut needs: Vec<Need>, layout: Layout) -> Result<(), Failure> {
    for need in &mut needs {
        need.tighten(&lease.node, layout);
        for rect in &need.rects {
            let allocation = allocation_of(need.storage, rect, lease.node.index);
            let will_do = |found: Arc<Allocation>| {
                found.charged_bytes <= layout.bytes(need.storage, rect)
                    && found.stride == layout.stride(need.storage, rect)
            };
            if !allocation.is_some_and(will_do) {
                evict_from(lease, need.storage, rect)?;
            }
        }
    }
    pin_or_allocate(lease, &needs, Fit::Tight(layout))
}

/// What a device has of a storage, compared with what a task needs.
enum Found {
    Nothing,
    /// A rectangle that is needed lies partly in some buffer.
    Clash,
    /// All of the storage is there, though tasks have only used pieces.
    NeedlessWhole,
    /// The pieces would take more room than the whole, as shelves for many shapes do.
    WastefulPieces,
    Usable,
}

fn survey(need: &Need, device: usize) -> Found {
    let mut copies = need.storage.copies.lock();
    let Some(places) = copies.places_on(device) else { return Found::Nothing };
    places.was_needed_whole |= need.rects[0] == need.storage.whole;
    let clashes =
        |rect| places.overlapping(rect).next().is_some_and(|there| !there.rect.contains(rect));
    if need.rects.iter().any(clashes) {
        Found::Clash
    } else if !places.was_needed_whole && places.containing(&need.storage.whole).is_some() {
        Found::NeedlessWhole
    } else if places.bytes_with(need.storage, &need.rects) > need.storage.whole_bytes() {
        Found::WastefulPieces
    } else {
        Found::Usable
    }
}

fn allocation_of(storage: &Storage, rect: &Rect, device: usize) -> Option<Arc<Allocation>> {
    Some(storage.copies.lock().places_on(device)?.containing(rect)?.allocation.clone())
}

/// Each rectangle must have a place already, or overlap none.
fn pin_or_allocate(lease: &mut Lease, needs: &[Need], fit: Fit) -> Result<(), Failure> {
    let mut unplaced = Vec::new();
    for need in needs {
        for rect in &need.rects {
            match allocation_of(need.storage, rect, lease.node.index) {
                Some(allocation) => lease.pin(&allocation),
                None => unplaced.push((need.storage, rect)),
            }
        }
    }
    for (storage, rect) in unplaced {
        let allocation = match fit {
            Fit::Roomy => find_shelf(lease, storage, rect)?,
            Fit::Tight(layout) => allocate(
                lease,
                storage,
                layout.stride(storage, rect),
                layout.bytes(storage, rect),
                fit,
            )?,
        };
        lease.pin(&allocation);
        storage.copies.lock().place(storage, rect, allocation);
    }
    Ok(())
}

fn find_shelf(
    lease: &mut Lease,
    storage: &Arc<Storage>,
    rect: &Rect,
) -> Result<Arc<Allocation>, Failure> {
    if let Some(places) = storage.copies.lock().places_on(lease.node.index)
        && let Some(shelf) = places.open_shelf(rect)
    {
        return Ok(shelf.clone());
    }
    let bytes = shelf_bytes(storage, rect);
    if !lease.node.has_room_for([bytes]) {
        return Err(Failure::NoRoom);
    }
    allocate(lease, storage, storage.stride, bytes, Fit::Roomy)
}

fn allocate(
    lease: &mut Lease,
    storage: &Arc<Storage>,
    stride: usize,
    bytes: usize,
    fit: Fit,
) -> Result<Arc<Allocation>, Failure> {
    while lease.node.card.free_bytes() < bytes {
        if evict_oldest(lease)?.is_none() {
            // A tight fit is within the budget, so the rest is data that is being dropped.
            if fit != Fit::Roomy || lease.node.card.free_bytes() >= bytes {
                break;
            }
            return Err(Failure::NoRoom);
        }
    }
    // Other programs may have taken memory that the budget counts on.
    loop {
        let error = match Allocation::on_device(&lease.node, storage, stride, bytes) {
            Err(error) if error.is_lack_of_memory() => error,
            result => return Ok(result?),
        };
        let mut freed_bytes = evict_oldest(lease)?.ok_or(error)?;
        while freed_bytes < bytes
            && let Some(more) = evict_oldest(lease)?
        {
            freed_bytes += more;
        }
    }
}

/// Evicts the allocation that has been unused for longest, or else waits for another task in
/// flight to let its own go. Returns the bytes that it evicted, or `None` if it could do neither.
fn evict_oldest(lease: &mut Lease) -> Result<Option<usize>, Error> {
    // This is read before the search, since a task that ends during it frees more buffers.
    let in_flight = *lease.node.card.tasks_in_flight.lock();
    if let Some((allocation, storage)) = lease.node.card.residents.least_recently_used() {
        lease.bytes_moved += storage.copies.lock().evict(&storage, &allocation)?;
        Ok(Some(allocation.charged_bytes))
    } else if in_flight == 1 {
        Ok(None)
    } else {
        lease.node.card.wait_for_fewer_tasks_than(in_flight);
        Ok(Some(0))
    }
}

/// Evicts every allocation that has an element of `rect`. The lease must have pinned none of them.
fn evict_from(lease: &mut Lease, storage: &Storage, rect: &Rect) -> Result<(), Error> {
    let device = lease.node.index;
    let next = || {
        Some(storage.copies.lock().places_on(device)?.overlapping(rect).next()?.allocation.clone())
    };
    while let Some(allocation) = next() {
        if allocation.is_pinned() {
            lease.node.card.wait_for_fewer_tasks_than(2);
        }
        lease.bytes_moved += storage.copies.lock().evict(storage, &allocation)?;
    }
    Ok(())
}
