//! What a task needs on a device of each storage that it uses, and whether that fits.

use std::collections::HashMap;
use std::sync::Arc;

use super::access::Access;
use super::memory_node::MemoryNode;
use super::rect::Rect;
use super::rect_map::RectMap;
use super::storage::Storage;

/// How the rows of a task's pieces lie on a device.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Layout {
    /// They are as far apart as on the host, so kernels can rely on a matrix's leading dimension.
    AsOnHost,
    /// They have no gaps. This is only for a task that does not fit otherwise.
    Packed,
}

/// The rectangles of one storage that must each lie in one buffer. They are not empty, and do not
/// overlap, since a device has one place for each element.
pub(super) struct Need<'a> {
    pub storage: &'a Arc<Storage>,
    pub rects: Vec<Rect>,
}

impl Layout {
    /// Returns the number of elements from one row of `rect` to the next, in a buffer of its own.
    pub fn stride(self, storage: &Storage, rect: &Rect) -> usize {
        if self == Self::Packed && rect.rows.len() > 1 {
            rect.columns.len()
        } else {
            storage.stride
        }
    }

    /// Returns the size of that buffer.
    pub fn bytes(self, storage: &Storage, rect: &Rect) -> usize {
        if self == Self::Packed { storage.bytes_of(rect) } else { storage.span_of(rect) }
    }
}

impl<'a> Need<'a> {
    pub fn of(accesses: &'a [Access]) -> Vec<Self> {
        let (mut found, mut indexes) = (Vec::new(), HashMap::new());
        for Access { storage, rect, .. } in accesses.iter().filter(|access| access.bytes() > 0) {
            let index = *indexes.entry(Arc::as_ptr(storage)).or_insert(found.len());
            if index == found.len() {
                found.push((storage, RectMap::default()));
            }
            add_joined(&mut found[index].1, rect.clone());
        }
        let need = |(storage, rects): (&'a Arc<Storage>, RectMap<()>)| {
            let rects = rects.overlapping(&storage.whole).map(|cell| cell.rect.clone()).collect();
            Self { storage, rects }
        };
        found.into_iter().map(need).collect()
    }

    /// Returns the smallest rectangle that contains all the others.
    pub fn hull(&self) -> Rect {
        self.rects.iter().fold(self.rects[0].clone(), |hull, rect| hull.hull(rect))
    }

    /// Joins the rectangles into one, if the device needs that or it takes less room there.
    pub fn tighten(&mut self, node: &MemoryNode, layout: Layout) {
        let hull = self.hull();
        let together = layout.bytes(self.storage, &hull);
        let saves_room =
            together <= self.sizes(layout).sum::<usize>() && node.has_buffer_of(together);
        // Buffers over the host's memory must not overlap, as those of tiles side by side would.
        if saves_room || node.description.zero_copy {
            self.rects = vec![hull];
        }
    }

    /// Yields the size of a buffer for each rectangle.
    fn sizes(&self, layout: Layout) -> impl Iterator<Item = usize> {
        self.rects.iter().map(move |rect| layout.bytes(self.storage, rect))
    }
}

/// Adds a rectangle, grown to take in all those that it overlaps.
fn add_joined(rects: &mut RectMap<()>, mut rect: Rect) {
    loop {
        let Some(other) = rects.overlapping(&rect).next().map(|cell| cell.rect.clone()) else {
            break;
        };
        rects.remove(&other);
        rect = rect.hull(&other);
    }
    rects.set(&rect, ());
}

/// Tells whether the device has room for all of each storage. Most tasks are that far from the
/// limit, and this test allocates nothing.
pub(super) fn wholes_surely_fit(accesses: &[Access], node: &MemoryNode) -> bool {
    node.has_room_for(accesses.iter().map(|access| access.storage.whole_bytes()))
}

/// Returns the layout in which the device has room for these accesses once everything else has been
/// evicted, if there is one.
pub(super) fn layout_that_fits(
    accesses: &[Access],
    node: &MemoryNode,
    may_pack: bool,
) -> Option<Layout> {
    if wholes_surely_fit(accesses, node) {
        return Some(Layout::AsOnHost);
    }
    [Layout::AsOnHost].into_iter().chain(may_pack.then_some(Layout::Packed)).find(|&layout| {
        let mut needs = Need::of(accesses);
        needs.iter_mut().for_each(|need| need.tighten(node, layout));
        node.has_room_for(needs.iter().flat_map(|need| need.sizes(layout)))
    })
}
