//! Where the parts of one storage lie on one device.
//!
//! Rows stay as far apart as on the host, so a tile in a buffer of its own would take as much room
//! as a whole band of its matrix. Tiles of one shape therefore stand side by side on a *shelf*, in
//! the order in which they arrive, wherever in the matrix they are from.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::allocation::{Allocation, Replica};
use super::rect::Rect;
use super::rect_map::RectMap;
use super::storage::Storage;

#[derive(Default)]
pub(super) struct Places {
    replicas: RectMap<Replica>,
    /// The shelves that have room left, by the shape of their tiles.
    open_shelves: BTreeMap<(usize, usize), Arc<Allocation>>,
    /// The size of all the allocations together.
    bytes: usize,
    /// Whether a task has used all of the storage at once.
    pub was_needed_whole: bool,
}

impl Places {
    pub fn is_empty(&self) -> bool {
        self.replicas.is_empty()
    }

    pub fn is_larger_than_whole(&self, storage: &Storage) -> bool {
        self.bytes > storage.whole_bytes()
    }

    pub fn containing(&self, rect: &Rect) -> Option<&Replica> {
        self.replicas.containing(rect).map(|cell| &cell.value)
    }

    pub fn overlapping<'a>(&'a self, rect: &Rect) -> impl Iterator<Item = &'a Replica> + use<'a> {
        self.replicas.overlapping(rect).map(|cell| &cell.value)
    }

    pub fn open_shelf(&self, tile: &Rect) -> Option<&Arc<Allocation>> {
        self.open_shelves.get(&tile.shape())
    }

    /// Puts `rect`, which has no place yet, in a new allocation or on its open shelf.
    pub fn add(&mut self, storage: &Storage, rect: &Rect, allocation: Arc<Allocation>) -> Replica {
        let width = rect.columns.len() * storage.element_bytes;
        let offset = {
            let mut rects = allocation.rects.lock();
            rects.push(rect.clone());
            (rects.len() - 1) * width
        };
        if offset == 0 {
            self.bytes += allocation.charged_bytes;
        }
        let is_shelf = allocation.stride == storage.stride;
        if is_shelf && offset + width + storage.span_of(rect) <= allocation.charged_bytes {
            self.open_shelves.insert(rect.shape(), allocation.clone());
        } else {
            self.close_shelf(rect, &allocation);
        }
        let replica = Replica { allocation, rect: rect.clone(), offset };
        self.replicas.set(rect, replica.clone());
        replica
    }

    /// Returns the size that the allocations would have together, if `rects` were placed too.
    pub fn bytes_with(&self, storage: &Storage, rects: &[Rect]) -> usize {
        let needs_shelf =
            |rect: &&Rect| self.containing(rect).is_none() && self.open_shelf(rect).is_none();
        self.bytes
            + rects.iter().filter(needs_shelf).map(|rect| shelf_bytes(storage, rect)).sum::<usize>()
    }

    pub fn remove(&mut self, allocation: &Arc<Allocation>) {
        for rect in allocation.rects.lock().iter() {
            self.replicas.remove(rect);
            self.close_shelf(rect, allocation);
        }
        self.bytes -= allocation.charged_bytes;
    }

    fn close_shelf(&mut self, tile: &Rect, allocation: &Arc<Allocation>) {
        if self.open_shelf(tile).is_some_and(|shelf| Arc::ptr_eq(shelf, allocation)) {
            self.open_shelves.remove(&tile.shape());
        }
    }
}

/// Returns the size of a shelf for tiles like this one. A single row has no gaps to fill.
pub(super) fn shelf_bytes(storage: &Storage, tile: &Rect) -> usize {
    let (rows, columns) = tile.shape();
    let tile_count = if rows == 1 { 1 } else { storage.whole.columns.len() / columns };
    storage.span_of(&Rect::whole(rows, tile_count * columns))
}
