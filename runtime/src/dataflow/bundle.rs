//! Lets many strips that lie across each other, such as rows and then columns, wait through one
//! gate.

use std::ops::Range;
use std::sync::Arc;

use super::graph::Node;
use super::rect::Rect;
use super::rect_map::RectMap;

/// Fewer strips than this are met one by one.
const LEAST_STRIPS: usize = 8;

/// The earlier users of strips that lie side by side and have one length.
pub(super) struct Bundle {
    pub hull: Rect,
    /// A gate behind all of them.
    pub end: Arc<Node>,
    members: RectMap<Arc<Node>>,
    lie: Lie,
    /// A rectangle meets every strip if it starts before the end of the first and ends after the
    /// start of the last.
    first_end: usize,
    last_start: usize,
}

#[derive(Clone, Copy)]
enum Lie {
    AsRows,
    AsColumns,
}

impl Lie {
    fn along(self, rect: &Rect) -> &Range<usize> {
        match self {
            Self::AsRows => &rect.columns,
            Self::AsColumns => &rect.rows,
        }
    }

    fn across(self, rect: &Rect) -> &Range<usize> {
        match self {
            Self::AsRows => &rect.rows,
            Self::AsColumns => &rect.columns,
        }
    }
}

impl Bundle {
    /// Bundles the cells that `rect` crosses, if they are many strips that reach beyond it.
    /// `node_of` gives the node that stands for a cell, or none for one that is a bundle itself.
    pub fn across<T: Clone>(
        map: &RectMap<T>,
        rect: &Rect,
        node_of: impl Fn(&T) -> Option<&Arc<Node>>,
    ) -> Option<Self> {
        map.overlapping(rect)
            .take_while(|cell| !rect.contains(&cell.rect))
            .nth(LEAST_STRIPS - 1)?;
        let cells = Vec::from_iter(map.overlapping(rect));
        let first = &cells[0].rect;
        let is_shared =
            |lie: &Lie| cells.iter().all(|cell| lie.along(&cell.rect) == lie.along(first));
        let lie = [Lie::AsRows, Lie::AsColumns].into_iter().find(is_shared)?;
        let hull = cells.iter().fold(first.clone(), |hull, cell| hull.hull(&cell.rect));
        map.overlapping(&hull).nth(cells.len()).is_none().then_some(())?;
        let nodes: Vec<_> =
            cells.iter().map(|cell| node_of(&cell.value).cloned()).collect::<Option<_>>()?;

        let mut members = RectMap::default();
        cells.iter().zip(&nodes).for_each(|(cell, node)| members.set(&cell.rect, node.clone()));
        let ranges = cells.iter().map(|cell| lie.across(&cell.rect));
        Some(Self {
            hull,
            end: Node::one_for(nodes)?,
            members,
            lie,
            first_end: ranges.clone().map(|range| range.end).min()?,
            last_start: ranges.map(|range| range.start).max()?,
        })
    }

    /// Shows `meet` the nodes that the next user of `part`, which lies within the hull, must wait
    /// for.
    pub fn for_each_over(&self, part: &Rect, mut meet: impl FnMut(&Arc<Node>)) {
        let across = self.lie.across(part);
        if across.start < self.first_end && across.end > self.last_start {
            meet(&self.end);
        } else {
            self.members.overlapping(part).for_each(|member| meet(&member.value));
        }
    }
}
