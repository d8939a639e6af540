//! The model's memory. Buffers have no end, and every cell remembers who touched it.

use rustc_hash::FxHashMap;

use super::trace::{RaceKind, Site};
use super::value::{Origin, Value, scatter};
use crate::kernel::model::source::types::{Primitive, Type};

/// How far apart the made-up row starts of a sparse matrix are.
pub const ROW_LENGTH: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Space {
    /// A buffer or an image, by its parameter's place.
    Argument(usize),
    Local,
    Private,
    /// A variable of the program's scope.
    Constant,
}

/// What the model's buffers hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Contents {
    /// As a launch's guessed buffers: floats from 0.25 to 1, and integers from 1 to 7.
    Positive,
    /// Also 0 and negative values, which take a kernel down more of its branches.
    Mixed,
    /// As the first, but integers are 0 or 1, for a kernel that indexes a very short array by them.
    Bits,
}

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
    pub is_by_data: bool,
    /// Whether made-up data decided that it happens. Real data may pick only one work-item.
    pub is_under_data: bool,
    /// Whether it is a write that left the cell as it was.
    pub is_idle: bool,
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

#[derive(Clone, Copy)]
struct Cell {
    value: Value,
    primitive: Primitive,
    writer: Option<Touch>,
    /// Two readers are enough to know of one that is not the next writer.
    readers: [Option<Touch>; 2],
}

/// A race, with the statement of the earlier access.
pub struct Clash(pub RaceKind, pub Site);

/// A buffer, an image, or a variable that is reached through addresses.
pub struct Region {
    pub name: String,
    pub space: Space,
    pub element: Type,
    /// `None` for an argument, whose length the kernel does not know.
    pub bytes: Option<usize>,
    /// Whether its integers rise, as the row starts of a sparse matrix do.
    pub holds_row_starts: bool,
    /// Whether a write has given a cell another value.
    pub is_changed: bool,
    /// A cell for each number, by its work-item if the region is private, and by its address.
    cells: FxHashMap<(u16, i64), Cell>,
}

impl Region {
    pub fn new(name: &str, space: Space, element: Type, bytes: Option<usize>) -> Self {
        Self {
            name: name.into(),
            space,
            element,
            bytes,
            holds_row_starts: false,
            is_changed: false,
            cells: FxHashMap::default(),
        }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
    }

    /// A buffer's cell that was never written holds made-up data, and any other is unset.
    fn cell(
        &mut self,
        item: u16,
        address: i64,
        primitive: Primitive,
        contents: Contents,
    ) -> &mut Cell {
        let key = (if self.space == Space::Private { item } else { 0 }, address);
        let value = match self.space {
            _ if self.cells.contains_key(&key) => Value::default(),
            Space::Argument(_) if self.holds_row_starts => Value {
                bits: (address / primitive.bytes() as i64).wrapping_mul(ROW_LENGTH),
                ..made_up(0, primitive, contents)
            },
            Space::Argument(parameter) => {
                made_up((parameter as u64) << 48 ^ address as u64, primitive, contents)
            }
            // The bytes may have been set as part of a wider number.
            _ if [2, 4, 8].iter().any(|width| self.is_within_cell(key, *width)) => {
                made_up(address as u64, primitive, contents)
            }
            _ => Value::unset(),
        };
        self.cells.entry(key).or_insert(Cell { value, primitive, writer: None, readers: [None; 2] })
    }

    fn is_within_cell(&self, (item, address): (u16, i64), width: i64) -> bool {
        address % width != 0
            && self.cells.get(&(item, address - address % width)).is_some_and(|cell| {
                cell.primitive.bytes() as i64 == width && !cell.value.origin.contains(Origin::UNSET)
            })
    }

    pub fn read(
        &mut self,
        address: i64,
        primitive: Primitive,
        touch: Touch,
        contents: Contents,
    ) -> (Value, Option<Clash>) {
        let space = self.space;
        let cell = self.cell(touch.item, address, primitive, contents);
        let value = reinterpreted(cell.value, cell.primitive, primitive);
        if matches!(space, Space::Private | Space::Constant) || touch.kind != TouchKind::Plain {
            return (value, None);
        }
        let [first, second] = &mut cell.readers;
        match first {
            Some(earlier) if earlier.is_concurrent(&touch) => *second = Some(touch),
            Some(earlier) if earlier.barriers == touch.barriers => {}
            _ => cell.readers = [Some(touch), None],
        }
        let writer = cell.writer.filter(|writer| clashes_with_read(writer, &touch, space));
        (value, writer.map(|writer| read_and_write(&writer, &touch)))
    }

    pub fn write(
        &mut self,
        address: &Value,
        primitive: Primitive,
        value: Value,
        touch: Touch,
        contents: Contents,
    ) -> Option<Clash> {
        let space = self.space;
        if !self.is_changed {
            self.is_changed =
                self.cell(touch.item, address.bits, primitive, contents).value.bits != value.bits;
        }
        let cell = self.cell(touch.item, address.bits, primitive, contents);
        let old = std::mem::replace(&mut cell.value, value);
        cell.primitive = primitive;
        if matches!(space, Space::Private | Space::Constant) {
            return None;
        }
        // Work-items that all write the same value, or write back what was there, do no harm.
        let is_same = old.bits == value.bits && !old.origin.contains(Origin::UNSET);
        let earlier = cell.writer.filter(|writer| writer.is_concurrent(&touch));
        let touch = Touch {
            is_idle: is_same
                && cell.writer.is_none_or(|writer| writer.is_idle || earlier.is_none()),
            ..touch
        };
        // A work-item's own atomic does not order its earlier plain write before the others'.
        let is_unordered = |writer: Touch| {
            writer.kind == TouchKind::Plain
                && writer.is_same_item(&touch)
                && writer.barriers == touch.barriers
        };
        if touch.kind == TouchKind::Plain || !cell.writer.is_some_and(is_unordered) {
            cell.writer = Some(touch);
        }
        let readers = || cell.readers.iter().flatten();
        if let Some(earlier) = earlier
            .filter(|earlier| earlier.kind == TouchKind::Plain || touch.kind == TouchKind::Plain)
        {
            let is_read_here = readers().any(|reader| reader.statement == touch.statement);
            let is_count =
                is_read_here && !primitive.is_float() && value.origin.contains(Origin::COUNTER);
            let is_update = (is_read_here
                || (!is_same && readers().any(|reader| reader.is_same_item(&touch))))
                && value.origin.contains(Origin::DATA) == old.origin.contains(Origin::DATA);
            // A caller may promise that the indexes it stores are all different, but not of a
            // count.
            if is_count
                || (is_update
                    && !address.origin.contains(Origin::STORED_INDEX)
                    && touch.kind == TouchKind::Plain)
            {
                return Some(Clash(RaceKind::LostUpdate, earlier.statement));
            }
            let is_picked_by_data = touch.is_under_data && earlier.statement == touch.statement;
            if !(is_same || earlier.is_by_data || touch.is_by_data || is_picked_by_data) {
                return Some(Clash(RaceKind::Collision, earlier.statement));
            }
        }
        let reader = readers().find(|reader| !is_same && clashes_with_read(&touch, reader, space));
        reader.map(|reader| read_and_write(reader, &touch))
    }
}

/// Looking at a global counter that others update atomically is a common and deliberate shortcut.
fn clashes_with_read(write: &Touch, read: &Touch, space: Space) -> bool {
    let is_deliberate = match write.kind {
        TouchKind::Plain => false,
        TouchKind::Atomic => space != Space::Local,
        TouchKind::Exchange => true,
    };
    // Whichever cells a local histogram's data picks, they must not be read meanwhile.
    let is_chance = (write.is_by_data && write.kind == TouchKind::Plain) || read.is_by_data;
    write.is_concurrent(read) && !is_deliberate && !write.is_idle && !is_chance
}

fn read_and_write(earlier: &Touch, later: &Touch) -> Clash {
    Clash(RaceKind::ReadAndWrite { across_groups: earlier.group != later.group }, earlier.statement)
}

/// The bits of a number of one type, read as another.
pub fn reinterpreted(value: Value, from: Primitive, to: Primitive) -> Value {
    if from == to || value.region != 0 {
        return value;
    }
    let raw = match from {
        Primitive::Float(4) => (value.as_real(from) as f32).to_bits().into(),
        _ => value.bits,
    };
    let bits = match to {
        Primitive::Float(4) => Value::real(f32::from_bits(raw as u32).into()).bits,
        _ => raw,
    };
    let is_exact = from.bytes() == to.bytes();
    Value { bits, ..value }.wrapped(to).with_origin(if is_exact {
        Origin::empty()
    } else {
        Origin::DATA
    })
}

pub fn made_up(seed: u64, primitive: Primitive, contents: Contents) -> Value {
    let share = scatter(seed);
    let value = match (primitive, contents) {
        (Primitive::Float(_), Contents::Positive | Contents::Bits) => {
            Value::real(0.25 + 0.75 * share)
        }
        (Primitive::Float(_), Contents::Mixed) => Value::real(3.0 * share - 1.0),
        (_, Contents::Bits) => Value::integer((share * 2.0) as i64),
        (_, Contents::Positive) => Value::integer(1 + (share * 7.0) as i64),
        (Primitive::Signed(_), Contents::Mixed) => Value::integer((share * 9.0) as i64 - 1),
        (_, Contents::Mixed) => Value::integer((share * 8.0) as i64),
    };
    let is_index = !primitive.is_float() && primitive.bytes() >= 4;
    value.with_origin(if is_index { Origin::DATA | Origin::STORED_INDEX } else { Origin::DATA })
}
