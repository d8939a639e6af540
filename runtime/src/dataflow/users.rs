//! Finds the nodes that the next user of some elements must wait for: a reader waits for their last
//! writers, and a writer also for the readers since.
//!
//! Readers of the same rectangle form a group with a gate at each end. So N readers between N
//! writers of pieces and N more take a number of edges in proportion to N, not to its square.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::access::Access;
use super::graph::Node;
use super::rect::Rect;
use super::rect_map::RectMap;

#[derive(Default)]
pub(crate) struct Users {
    /// The last writer of each part. One that has finished may be left out.
    writers: RectMap<Arc<Node>>,
    /// The groups that have read each part since it was last written. Those that overlap are in
    /// different layers.
    readers: Vec<RectMap<Arc<ReadGroup>>>,
    last_wide_read: Option<Box<WideRead>>,
}

/// The nodes that read one rectangle, with no write to it between them.
struct ReadGroup {
    rect: Rect,
    /// The writer of the values that they read, or a gate behind all the writers.
    source: Option<Arc<Node>>,
    /// A gate behind all the readers, which is started when the group is closed.
    end: Arc<Node>,
    /// Only the holder of the lock on the users touches this.
    is_closed: AtomicBool,
}

/// A rectangle that was read after several writers. Its later writers come after that read, and so
/// after those, and are all that its next read has to wait for.
struct WideRead {
    rect: Rect,
    later_writers: Vec<Arc<Node>>,
    /// With more later writers than this, a new search costs no more than the list.
    writer_count: usize,
}

impl Users {
    /// Has `node` wait for those before it, and notes it for those after. The node's other accesses
    /// must not conflict with this one, or it would wait for itself.
    pub(super) fn add(&mut self, node: &Arc<Node>, access: &Access) {
        if access.rect.is_empty() {
            return;
        }
        if access.writes() {
            self.add_writer(node, &access.rect);
        } else if let Some(group) = self.open_group(&access.rect) {
            group.admit(node);
        } else {
            self.start_group(&access.rect).admit(node);
        }
    }

    fn add_writer(&mut self, node: &Arc<Node>, rect: &Rect) {
        // Most tasks write just what an earlier one wrote, which takes no search.
        if let Some(writer) = self.writers.exactly_mut(rect) {
            node.follow(&writer.value);
            writer.value = node.clone();
        } else {
            self.writers.overlapping(rect).for_each(|writer| node.follow(&writer.value));
            self.writers.set(rect, node.clone());
        }
        self.readers.retain_mut(|layer| {
            for group in layer.overlapping(rect).map(|cell| &cell.value) {
                group.close();
                node.follow(&group.end);
            }
            layer.remove(rect);
            !layer.is_empty()
        });
        if let Some(read) = self.last_wide_read.as_mut().filter(|read| read.rect.overlaps(rect)) {
            read.later_writers.push(node.clone());
            if read.later_writers.len() > read.writer_count {
                self.last_wide_read = None;
            }
        }
    }

    fn open_group(&self, rect: &Rect) -> Option<&ReadGroup> {
        let groups = self.readers.iter().filter_map(|layer| layer.exactly(rect));
        groups.map(|cell| &*cell.value).find(|group| !group.is_closed())
    }

    fn start_group(&mut self, rect: &Rect) -> Arc<ReadGroup> {
        let group = Arc::new(ReadGroup {
            rect: rect.clone(),
            source: Node::one_for(self.unfinished_writers(rect)),
            end: Node::gate(),
            is_closed: AtomicBool::new(false),
        });
        let mut is_listed = false;
        self.readers.retain_mut(|layer| {
            if clear_for(layer, rect) && !is_listed {
                layer.set(rect, group.clone());
                is_listed = true;
            }
            !layer.is_empty()
        });
        if !is_listed {
            let mut layer = RectMap::default();
            layer.set(rect, group.clone());
            self.readers.push(layer);
        }
        group
    }

    /// Returns the writers that a new group over `rect` must wait for.
    fn unfinished_writers(&mut self, rect: &Rect) -> Vec<Arc<Node>> {
        if let Some(read) = self.last_wide_read.as_mut().filter(|read| read.rect == *rect) {
            return std::mem::take(&mut read.later_writers);
        }
        let (mut writers, mut finished) = (Vec::new(), Vec::new());
        for cell in self.writers.overlapping(rect) {
            if cell.value.is_finished() {
                finished.push(cell.rect.clone());
            } else {
                writers.push(cell.value.clone());
            }
        }
        finished.iter().for_each(|part| self.writers.remove(part));
        // A narrower read would push out the one that saves most.
        let is_widest =
            self.last_wide_read.as_ref().is_none_or(|read| 2 * writers.len() > read.writer_count);
        if writers.len() > 1 && is_widest {
            let read = WideRead {
                rect: rect.clone(),
                later_writers: Vec::new(),
                writer_count: writers.len(),
            };
            self.last_wide_read = Some(Box::new(read));
        }
        writers
    }
}

/// Takes the groups out of a layer that a new one over `rect` makes needless, up to the first that
/// it does not. Tells whether the layer then has room for the new one.
fn clear_for(layer: &mut RectMap<Arc<ReadGroup>>, rect: &Rect) -> bool {
    loop {
        let Some(cell) = layer.overlapping(rect).next() else { return true };
        if !cell.value.retire_for(rect) {
            return false;
        }
        layer.remove(&cell.rect.clone());
    }
}

impl ReadGroup {
    fn admit(&self, reader: &Arc<Node>) {
        if let Some(source) = &self.source {
            reader.follow(source);
        }
        self.end.follow(reader);
    }

    fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    fn close(&self) {
        if !self.is_closed.swap(true, Ordering::Relaxed) {
            self.end.start_gate();
        }
    }

    /// Tells whether a writer who waits for a new group over `rect` need not wait for this one too.
    fn retire_for(&self, rect: &Rect) -> bool {
        if self.is_closed() {
            // The writer that closed it comes after it, and before any new reader of all of it.
            self.end.is_finished() || rect.contains(&self.rect)
        } else {
            self.end.waits_for_nobody()
        }
    }
}
