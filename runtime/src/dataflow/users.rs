//! Finds the nodes that the next user of some elements must wait for: a reader waits for their last
//! writers, and a writer also for the readers since.
//!
//! Readers of the same rectangle form a group with a gate at each end. So N readers between N
//! writers of pieces and N more take a number of edges in proportion to N, not to its square.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::access::Access;
use super::graph::{Dependency, Node};
use super::rect::Rect;
use super::rect_map::RectMap;

#[derive(Default)]
pub(crate) struct Users {
    /// The last writer of each part. One that is known to have succeeded may be left out.
    writers: RectMap<Arc<Node>>,
    /// The groups that have read each part since it was last written.
    readers: RectMap<Vec<Arc<ReadGroup>>>,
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

impl Users {
    /// Has `node` wait for those before it, and notes it for those after. The node's other accesses
    /// must not conflict with this one, or it would wait for itself.
    pub(super) fn add(&mut self, node: &Arc<Node>, access: &Access) {
        if access.rect.is_empty() {
            return;
        }
        if access.writes() {
            self.add_writer(node, access);
        } else {
            self.add_reader(node, &access.rect);
        }
    }

    fn add_writer(&mut self, node: &Arc<Node>, access: &Access) {
        let dependency = if access.reads() { Dependency::OnResult } else { Dependency::OnOrder };
        // Most tasks write just what an earlier one wrote, which takes no search.
        if let Some(writer) = self.writers.exactly_mut(&access.rect) {
            node.follow(&writer.value, dependency);
            writer.value = node.clone();
        } else {
            for writer in self.writers.overlapping(&access.rect) {
                node.follow(&writer.value, dependency);
            }
            self.writers.set(&access.rect, node.clone());
        }
        if self.readers.is_empty() {
            return;
        }
        for group in self.readers.overlapping(&access.rect).flat_map(|cell| &cell.value) {
            group.close();
            node.follow(&group.end, Dependency::OnOrder);
        }
        self.readers.remove(&access.rect);
    }

    fn add_reader(&mut self, node: &Arc<Node>, rect: &Rect) {
        match self.open_group(rect) {
            Some(group) => group.admit(node),
            None => self.start_group(rect).admit(node),
        }
    }

    /// An open group is listed all over its rectangle, so any one cell will do.
    fn open_group(&self, rect: &Rect) -> Option<&Arc<ReadGroup>> {
        let groups = &self.readers.overlapping(rect).next()?.value;
        groups.iter().rfind(|group| group.rect == *rect && !group.is_closed())
    }

    fn start_group(&mut self, rect: &Rect) -> Arc<ReadGroup> {
        let group = Arc::new(ReadGroup {
            rect: rect.clone(),
            source: self.source_of(rect),
            end: Node::gate(),
            is_closed: AtomicBool::new(false),
        });
        let mut shared_parts = Vec::new();
        for cell in self.readers.overlapping(rect) {
            let mut groups = cell.value.clone();
            groups.retain(|earlier| !earlier.retire_for(rect));
            if !groups.is_empty() {
                groups.push(group.clone());
                shared_parts.push((cell.rect.intersection(rect), groups));
            }
        }
        self.readers.set(rect, vec![group.clone()]);
        for (part, groups) in shared_parts {
            self.readers.set(&part, groups);
        }
        group
    }

    /// Returns one node that stands for all the writers of `rect` that still matter.
    fn source_of(&mut self, rect: &Rect) -> Option<Arc<Node>> {
        let (mut writers, mut settled) = (Vec::new(), Vec::new());
        for cell in self.writers.overlapping(rect) {
            if cell.value.has_succeeded() {
                settled.push(cell.rect.clone());
            } else {
                writers.push(cell.value.clone());
            }
        }
        for part in settled {
            self.writers.remove(&part);
        }
        if writers.len() <= 1 {
            return writers.pop();
        }
        let gate = Node::gate();
        for writer in &writers {
            gate.follow(writer, Dependency::OnResult);
        }
        gate.start_gate();
        Some(gate)
    }
}

impl ReadGroup {
    fn admit(&self, reader: &Arc<Node>) {
        if let Some(source) = &self.source {
            reader.follow(source, Dependency::OnResult);
        }
        self.end.follow(reader, Dependency::OnOrder);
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
    /// If so it is closed, since it is about to be listed in only some of its cells.
    fn retire_for(&self, rect: &Rect) -> bool {
        if self.is_closed() {
            // The writer that closed it comes after it, and before any new reader of all of it.
            return self.end.is_finished() || rect.contains(&self.rect);
        }
        let is_idle = self.end.waits_for_nobody();
        if is_idle {
            self.close();
        }
        is_idle
    }
}
