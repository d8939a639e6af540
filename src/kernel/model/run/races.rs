//! Decides whether two accesses to one cell of memory are a race.

use super::trace::{RaceKind, Site};
use super::value::{Provenance, Value};
use crate::kernel::model::source::types::Primitive;

/// One access to a cell.
#[derive(Clone, Copy)]
pub struct Touch {
    pub group: u32,
    pub item: u16,
    /// How many barriers the group had passed.
    pub barriers: u32,
    pub statement: Site,
    pub kind: TouchKind,
    /// Whether the address follows from made-up data, so that a clash may be the data's fault.
    pub has_data_address: bool,
    /// Whether made-up data decided that it happens. Real data may pick only one work-item.
    pub is_in_data_branch: bool,
    /// Whether it is a write that left the cell as it was.
    pub is_idle: bool,
    /// Why a device may not make this access.
    pub doubt: Provenance,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TouchKind {
    Plain,
    Atomic,
    /// An atomic exchange. Loops around one read the cell plainly, and mean to.
    Exchange,
}

impl Touch {
    fn is_same_item(&self, other: &Self) -> bool {
        (self.group, self.item) == (other.group, other.item)
    }

    /// Whether nothing orders the two accesses.
    fn is_concurrent(&self, other: &Self) -> bool {
        !self.is_same_item(other) && (self.group != other.group || self.barriers == other.barriers)
    }
}

/// A race, with the earlier access.
pub struct Clash(pub RaceKind, pub Touch);

/// What a write does to a cell.
pub struct Overwrite<'a> {
    pub address: &'a Value,
    pub old: Value,
    pub value: Value,
    pub primitive: Primitive,
}

/// The latest accesses to a cell.
#[derive(Clone, Copy, Default)]
pub struct History {
    writer: Option<Touch>,
    /// Two readers are enough to know of one that is not the next writer.
    readers: [Option<Touch>; 2],
}

impl History {
    pub fn is_written(&self) -> bool {
        self.writer.is_some()
    }

    pub fn read(&mut self, touch: Touch, is_local: bool) -> Option<Clash> {
        let [first, second] = &mut self.readers;
        match first {
            Some(earlier) if earlier.is_concurrent(&touch) => *second = Some(touch),
            Some(earlier) if earlier.barriers == touch.barriers => {}
            _ => self.readers = [Some(touch), None],
        }
        let writer = self.writer.filter(|writer| clashes_with_read(writer, &touch, is_local));
        writer.map(|writer| read_and_write(&writer, &touch))
    }

    pub fn write(&mut self, touch: Touch, overwrite: &Overwrite, is_local: bool) -> Option<Clash> {
        let Overwrite { address, old, value, primitive } = overwrite;
        // Work-items that all write the same value, or write back what was there, do no harm.
        let is_same = old.bits == value.bits && !old.origin.contains(Provenance::UNSET);
        let earlier = self.writer.filter(|writer| writer.is_concurrent(&touch));
        let touch = Touch {
            is_idle: is_same
                && self.writer.is_none_or(|writer| writer.is_idle || earlier.is_none()),
            ..touch
        };
        // A work-item's own atomic does not order its earlier plain write before the others'.
        let is_unordered = |writer: Touch| {
            writer.kind == TouchKind::Plain
                && writer.is_same_item(&touch)
                && writer.barriers == touch.barriers
        };
        if touch.kind == TouchKind::Plain || !self.writer.is_some_and(is_unordered) {
            self.writer = Some(touch);
        }
        let readers = || self.readers.iter().flatten();
        if let Some(earlier) = earlier
            .filter(|earlier| earlier.kind == TouchKind::Plain || touch.kind == TouchKind::Plain)
        {
            let is_read_here = readers().any(|reader| reader.statement == touch.statement);
            let is_count =
                is_read_here && !primitive.is_float() && value.origin.contains(Provenance::COUNTER);
            let is_update = (is_read_here
                || (!is_same && readers().any(|reader| reader.is_same_item(&touch))))
                && value.origin.contains(Provenance::DATA) == old.origin.contains(Provenance::DATA);
            // A caller may promise that the indexes it stores are all different, but not of a
            // count.
            if is_count
                || (is_update
                    && !address.origin.contains(Provenance::STORED_INDEX)
                    && touch.kind == TouchKind::Plain)
            {
                return Some(Clash(RaceKind::LostUpdate, earlier));
            }
            let is_picked_by_data = touch.is_in_data_branch && earlier.statement == touch.statement;
            if !(is_same || earlier.has_data_address || touch.has_data_address || is_picked_by_data)
            {
                return Some(Clash(RaceKind::Collision, earlier));
            }
        }
        let reader =
            readers().find(|reader| !is_same && clashes_with_read(&touch, reader, is_local));
        reader.map(|reader| read_and_write(reader, &touch))
    }
}

/// Looking at a global counter that others update atomically is a common and deliberate shortcut.
fn clashes_with_read(write: &Touch, read: &Touch, is_local: bool) -> bool {
    let is_deliberate = match write.kind {
        TouchKind::Plain => false,
        TouchKind::Atomic => !is_local,
        TouchKind::Exchange => true,
    };
    // Whichever cells a local histogram's data picks, they must not be read meanwhile.
    let is_chance =
        (write.has_data_address && write.kind == TouchKind::Plain) || read.has_data_address;
    write.is_concurrent(read) && !is_deliberate && !write.is_idle && !is_chance
}

fn read_and_write(earlier: &Touch, later: &Touch) -> Clash {
    Clash(RaceKind::ReadAndWrite { across_groups: earlier.group != later.group }, *earlier)
}
