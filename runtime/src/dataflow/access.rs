//! One task's use of one piece of data.

use std::sync::Arc;

use super::rect::Rect;
use super::storage::Storage;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Read,
    /// The task replaces every element, so the old values need not be brought.
    Write,
    ReadWrite,
}

pub(crate) struct Access {
    pub storage: Arc<Storage>,
    pub rect: Rect,
    pub mode: Mode,
}

impl Access {
    pub fn reads(&self) -> bool {
        self.mode != Mode::Write
    }

    pub fn writes(&self) -> bool {
        self.mode != Mode::Read
    }

    pub fn shares_storage_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.storage, &other.storage)
    }

    /// Tells whether one of the two writes an element that the other uses.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.shares_storage_with(other)
            && self.rect.overlaps(&other.rect)
            && (self.writes() || other.writes())
    }

    /// Returns the size of the piece, without the gaps between its rows.
    pub fn bytes(&self) -> usize {
        self.storage.bytes_of(&self.rect)
    }
}
