//! The model's memory. Buffers have no end, and hold made-up data.

use rustc_hash::FxHashMap;

use super::races::{Clash, History, Overwrite, Touch, TouchKind};
use super::value::{Provenance, Value, scatter};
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
    /// Also 0, negative values and large bytes, which take a kernel down more of its branches.
    Mixed,
    /// As the first, but integers are 0 or 1, for a kernel that indexes a very short array by them.
    Bits,
}

#[derive(Clone, Copy)]
struct Cell {
    value: Value,
    primitive: Primitive,
    history: History,
}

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
        self.cells.entry(key).or_insert(Cell { value, primitive, history: History::default() })
    }

    fn is_within_cell(&self, (item, address): (u16, i64), width: i64) -> bool {
        address % width != 0
            && self.cells.get(&(item, address - address % width)).is_some_and(|cell| {
                cell.primitive.bytes() as i64 == width
                    && !cell.value.origin.contains(Provenance::UNSET)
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
        (value, cell.history.read(touch, space == Space::Local))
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
        cell.history.write(
            touch,
            &Overwrite { address, old, value, primitive },
            space == Space::Local,
        )
    }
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
        Provenance::empty()
    } else {
        Provenance::DATA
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
        (Primitive::Unsigned(1), Contents::Mixed) => Value::integer((share.powi(4) * 256.0) as i64),
        (Primitive::Signed(_), Contents::Mixed) => Value::integer((share * 9.0) as i64 - 1),
        (_, Contents::Mixed) => Value::integer((share * 8.0) as i64),
    };
    let is_index = !primitive.is_float() && primitive.bytes() >= 4;
    value.with_origin(if is_index {
        Provenance::DATA | Provenance::STORED_INDEX
    } else {
        Provenance::DATA
    })
}
