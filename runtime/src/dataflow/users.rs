//! Finds the nodes that the next user of some elements must wait for: a reader waits for their last
//! writers, and a writer also for the readers since.
//!
//! Readers of the same rectangle form a group with a gate at each end. So N readers between N
//! writers of pieces and N more take a number of edges in proportion to N, not to its square.
//! Tasks that commute or reduce form a team, which stands between two gates as one writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::access::{Access, Mode};
use super::bundle::Bundle;
use super::graph::Node;
use super::rect::Rect;
use super::rect_map::RectMap;

#[derive(Default)]
pub(crate) struct Users {
    /// The last writer of each part. One that has finished may be left out.
    writers: RectMap<Writer>,
    /// The groups that have read each part since it was last written. Those that overlap are in
    /// different layers.
    readers: Vec<RectMap<Arc<ReadGroup>>>,
    last_wide_read: Option<Box<WideRead>>,
    /// The teams that may still be joined. Any other use of an element closes its team.
    open_teams: RectMap<Team>,
}

#[derive(Clone)]
enum Writer {
    One(Arc<Node>),
    Many(Arc<Bundle>),
}

/// The nodes that commute on one rectangle, or that are one reduction into it. They wait for
/// `start`, and not for each other.
#[derive(Clone)]
struct Team {
    mode: Mode,
    start: Arc<Node>,
    /// A gate behind all of them, which is started when the team is closed.
    end: Arc<Node>,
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
    /// The closed groups that this one stands for, if it does.
    bundle: Option<Box<Bundle>>,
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
        if let Mode::Commute | Mode::Reduce(_) = access.mode {
            let Team { start, end, .. } = self.team_for(access);
            node.follow(start);
            return end.follow(node);
        }
        self.close_teams(&access.rect);
        if access.writes() {
            self.add_writer(node, &access.rect);
        } else if let Some(group) = self.open_group(&access.rect) {
            group.admit(node);
        } else {
            self.start_group(&access.rect).admit(node);
        }
    }

    fn team_for(&mut self, Access { rect, mode, .. }: &Access) -> &Team {
        if self.open_teams.exactly(rect).is_none_or(|team| team.value.mode != *mode) {
            self.close_teams(rect);
            let (start, end) = (Node::gate(), Node::gate());
            self.add_writer(&start, rect);
            start.start_gate();
            self.add_writer(&end, rect);
            self.open_teams.set(rect, Team { mode: mode.clone(), start, end });
        }
        &self.open_teams.exactly(rect).expect("the team is open").value
    }

    fn close_teams(&mut self, rect: &Rect) {
        while !self.open_teams.is_empty() {
            let Some(team) = self.open_teams.overlapping(rect).next() else { return };
            team.value.end.start_gate();
            self.open_teams.remove(&team.rect.clone());
        }
    }

    fn bundle_writers(&mut self, rect: &Rect) {
        if let Some(bundle) = Bundle::across(&self.writers, rect, Writer::alone) {
            self.writers.set(&bundle.hull.clone(), Writer::Many(Arc::new(bundle)));
        }
    }

    fn add_writer(&mut self, node: &Arc<Node>, rect: &Rect) {
        // Most tasks write just what an earlier one wrote, which takes no search.
        if let Some(writer) = self.writers.exactly_mut(rect) {
            writer.value.for_each_over(rect, |earlier| node.follow(earlier));
            writer.value = Writer::One(node.clone());
        } else {
            self.bundle_writers(rect);
            for cell in self.writers.overlapping(rect) {
                cell.value
                    .for_each_over(&cell.rect.intersection(rect), |earlier| node.follow(earlier));
            }
            self.writers.set(rect, Writer::One(node.clone()));
        }
        self.readers.retain_mut(|layer| {
            layer.overlapping(rect).for_each(|cell| cell.value.close());
            if let Some(bundle) = Bundle::across(layer, rect, |group| group.alone()) {
                layer.set(&bundle.hull.clone(), Arc::new(ReadGroup::of(bundle)));
            }
            for cell in layer.overlapping(rect) {
                match &cell.value.bundle {
                    Some(bundle) => {
                        bundle.for_each_over(&cell.rect.intersection(rect), |end| node.follow(end))
                    }
                    None => node.follow(&cell.value.end),
                }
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
            bundle: None,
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
        self.bundle_writers(rect);
        let (mut writers, mut finished) = (Vec::new(), Vec::new());
        for cell in self.writers.overlapping(rect) {
            if cell.value.is_finished() {
                finished.push(cell.rect.clone());
            } else {
                let part = cell.rect.intersection(rect);
                cell.value.for_each_over(&part, |writer| writers.push(writer.clone()));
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

impl Writer {
    fn alone(&self) -> Option<&Arc<Node>> {
        match self {
            Self::One(node) => Some(node),
            Self::Many(_) => None,
        }
    }

    fn is_finished(&self) -> bool {
        match self {
            Self::One(node) => node.is_finished(),
            Self::Many(bundle) => bundle.end.is_finished(),
        }
    }

    fn for_each_over(&self, part: &Rect, mut meet: impl FnMut(&Arc<Node>)) {
        match self {
            Self::One(node) => meet(node),
            Self::Many(bundle) => bundle.for_each_over(part, meet),
        }
    }
}

impl ReadGroup {
    fn of(bundle: Bundle) -> Self {
        Self {
            rect: bundle.hull.clone(),
            source: None,
            end: bundle.end.clone(),
            is_closed: AtomicBool::new(true),
            bundle: Some(Box::new(bundle)),
        }
    }

    fn alone(&self) -> Option<&Arc<Node>> {
        self.bundle.is_none().then_some(&self.end)
    }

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
