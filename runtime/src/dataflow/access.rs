//! One task's use of one piece of data.

use std::collections::HashMap;
use std::sync::Arc;

use super::rect::Rect;
use super::rect_map::RectMap;
use super::reduction::Operator;
use super::storage::Storage;

/// Up to this many accesses, comparing each with each is the fastest way to find a conflict.
const FEW: usize = 16;

#[derive(Clone, PartialEq)]
pub(crate) enum Mode {
    Read,
    /// The task replaces every element, so the old values need not be brought.
    Write,
    ReadWrite,
    /// Like `ReadWrite`, in any order with the other such tasks on the same piece.
    Commute,
    /// The task changes a partial result, which is folded into the data before its next other use.
    Reduce(Operator),
}

pub(crate) struct Access {
    pub storage: Arc<Storage>,
    pub rect: Rect,
    pub mode: Mode,
}

impl Access {
    pub fn reads(&self) -> bool {
        !matches!(self.mode, Mode::Write)
    }

    /// Tells whether the values must be brought to the task's worker.
    pub fn needs_values(&self) -> bool {
        !matches!(self.mode, Mode::Write | Mode::Reduce(_))
    }

    pub fn writes(&self) -> bool {
        !matches!(self.mode, Mode::Read)
    }

    pub fn commutes(&self) -> bool {
        matches!(self.mode, Mode::Commute)
    }

    /// Tells whether one of the two writes an element that the other uses.
    fn conflicts_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
            && self.rect.overlaps(&other.rect)
            && (self.writes() || other.writes())
    }

    /// Returns the size of the piece, without the gaps between its rows.
    pub fn bytes(&self) -> usize {
        self.storage.bytes_of(&self.rect)
    }
}

/// Returns the indexes of two accesses of which one writes an element that the other uses.
pub(crate) fn find_conflict(accesses: &[Access]) -> Option<(usize, usize)> {
    let numbered = accesses.iter().enumerate();
    if accesses.len() <= FEW {
        return numbered.into_iter().find_map(|(second, access)| {
            Some((
                accesses[..second].iter().position(|other| other.conflicts_with(access))?,
                second,
            ))
        });
    }
    let mut written: HashMap<*const Storage, RectMap<usize>> = HashMap::new();
    let (writes, reads): (Vec<_>, Vec<_>) = numbered.partition(|(_, access)| access.writes());
    for (index, access) in writes.into_iter().chain(reads) {
        let written = written.entry(Arc::as_ptr(&access.storage)).or_default();
        if let Some(other) = written.overlapping(&access.rect).next() {
            return Some((index.min(other.value), index.max(other.value)));
        }
        if access.writes() {
            written.set(&access.rect, index);
        }
    }
    None
}
