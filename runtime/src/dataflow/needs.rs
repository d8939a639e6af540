//! What a task needs on a device of each storage that it uses, and whether that fits.

use std::sync::Arc;

use super::access::Access;
use super::device::OpenDevice;
use super::rect::Rect;
use super::storage::Storage;

/// The rectangles of one storage that must each lie in one buffer. They are not empty, and do not
/// overlap, since a device has one place for each element.
pub(super) struct Need<'a> {
    pub storage: &'a Arc<Storage>,
    pub rects: Vec<Rect>,
}

impl<'a> Need<'a> {
    pub fn of(accesses: &'a [Access]) -> Vec<Self> {
        let mut needs: Vec<Self> = Vec::new();
        for Access { storage, rect, .. } in accesses.iter().filter(|access| access.bytes() > 0) {
            match needs.iter_mut().find(|need| Arc::ptr_eq(need.storage, storage)) {
                Some(need) => need.add(rect.clone()),
                None => needs.push(Self { storage, rects: vec![rect.clone()] }),
            }
        }
        needs
    }

    /// Returns the smallest rectangle that contains all the others.
    pub fn hull(&self) -> Rect {
        self.rects.iter().fold(self.rects[0].clone(), |hull, rect| hull.hull(rect))
    }

    /// Joins the rectangles into one, if the device needs that or it takes less room there.
    pub fn tighten(&mut self, device: &OpenDevice) {
        let hull = self.hull();
        let together = self.storage.span_of(&hull);
        let saves_room = together <= self.sizes().sum::<usize>() && device.has_buffer_of(together);
        // Buffers over the host's memory must not overlap, as those of tiles side by side would.
        if saves_room || device.zero_copy {
            self.rects = vec![hull];
        }
    }

    /// Yields the size of a buffer for each rectangle.
    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.rects.iter().map(|rect| self.storage.span_of(rect))
    }

    fn add(&mut self, mut rect: Rect) {
        while let Some(index) = self.rects.iter().position(|other| other.overlaps(&rect)) {
            rect = rect.hull(&self.rects.swap_remove(index));
        }
        self.rects.push(rect);
    }
}

/// Tells whether the device has room for these accesses once everything else has been evicted.
pub(crate) fn fits_on_device(accesses: &[Access], device: &OpenDevice) -> bool {
    // Most tasks are far from the limit, and this first test allocates nothing.
    if device.has_room_for(accesses.iter().map(|access| access.storage.whole_bytes())) {
        return true;
    }
    let mut needs = Need::of(accesses);
    needs.iter_mut().for_each(|need| need.tighten(device));
    device.has_room_for(needs.iter().flat_map(Need::sizes))
}
