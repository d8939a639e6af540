//! The model's memory. A buffer holds an actual launch's bytes, or else made-up data without end.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::races::{Clash, History, Overwrite, Touch, TouchKind};
use super::value::{Inputs, Provenance, Value, scatter};
use crate::kernel::model::source::as_written;
use crate::kernel::model::source::types::{Primitive, Type};

/// How far apart the made-up row starts of a sparse matrix are.
pub const ROW_LENGTH: i64 = 2;
const BYTE: Primitive = Primitive::Unsigned(1);
const WIDEST_NUMBER: i64 = 8;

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

/// What an actual launch passes in one argument.
#[derive(Clone, Hash)]
pub struct Bytes {
    pub data: Arc<Vec<u8>>,
    /// Whether each byte of an element was guessed. The pattern repeats.
    pub guessed: Vec<bool>,
}

impl Bytes {
    /// `None` if the number does not lie within the data.
    pub fn number(&self, address: i64, primitive: Primitive, inputs: Inputs) -> Option<Value> {
        let start = usize::try_from(address).ok()?;
        let bytes = self.data.get(start..start.checked_add(primitive.bytes())?)?;
        let raw = bytes.iter().rev().fold(0, |raw, &byte| raw << 8 | u64::from(byte));
        let origin = Provenance::guessed_if(self.guessed[start % self.guessed.len()]);
        Some(Value { inputs, origin, ..Value::default() }.with_raw(raw, primitive))
    }
}

/// Cells never overlap.
#[derive(Clone, Copy)]
struct Cell {
    value: Value,
    primitive: Primitive,
    history: History,
}

/// A cell's work-item if the region is private, and its address.
type Key = (u16, i64);

/// A buffer, an image, or a variable that is reached through addresses.
pub struct Region {
    pub name: String,
    pub space: Space,
    pub element: Type,
    /// `None` for an argument whose length is not known.
    pub bytes: Option<usize>,
    pub is_length_guessed: bool,
    pub given: Option<Bytes>,
    /// Whether it is declared `const`, so that its readers need not be remembered.
    pub is_read_only: bool,
    /// Whether its integers rise, as the row starts of a sparse matrix do.
    pub holds_row_starts: bool,
    /// Whether a write has given a cell another value.
    pub is_changed: bool,
    /// Why a device may have written to it where the model has not.
    pub doubt: Provenance,
    cells: FxHashMap<Key, Cell>,
    /// The sizes that its cells have had, as a bit for each.
    widths: usize,
}

impl Region {
    pub fn new(name: &str, space: Space, element: Type, bytes: Option<usize>) -> Self {
        Self {
            name: as_written(name),
            space,
            element,
            bytes,
            is_length_guessed: false,
            given: None,
            is_read_only: false,
            holds_row_starts: false,
            is_changed: false,
            doubt: Provenance::empty(),
            cells: FxHashMap::default(),
            widths: 0,
        }
    }

    pub fn clear(&mut self) {
        self.cells.clear();
        self.doubt = Provenance::empty();
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// The floats that were written, by their addresses.
    pub fn written_floats(&self) -> impl Iterator<Item = (i64, &Value)> {
        let is_wanted = |cell: &Cell| cell.primitive.is_float() && cell.history.is_written();
        let cells = self.cells.iter().filter(move |(_, cell)| is_wanted(cell));
        cells.map(|((_, address), cell)| (*address, &cell.value))
    }

    /// What lies at an address before anything is written there.
    fn initial(&self, address: i64, primitive: Primitive, contents: Contents) -> Value {
        let Space::Argument(parameter) = self.space else { return Value::unset() };
        if let Some(given) = &self.given {
            let Some(number) = given.number(address, primitive, parameter_bit(parameter)) else {
                return made_up(0, primitive, contents).with_origin(Provenance::INEXACT);
            };
            // Races and strays that guessed data leads to are judged as those of made-up data are.
            let is_guessed = number.origin.contains(Provenance::GUESSED);
            let as_data = if primitive.is_float() { Provenance::DATA } else { STORED_INTEGER };
            return if is_guessed { number.with_origin(as_data) } else { number };
        } else if self.holds_row_starts {
            let bits = (address / primitive.bytes() as i64).wrapping_mul(ROW_LENGTH);
            return Value { bits, ..made_up(0, primitive, contents) };
        }
        made_up((parameter as u64) << 48 ^ address as u64, primitive, contents)
    }

    fn cell(
        &mut self,
        item: u16,
        address: i64,
        primitive: Primitive,
        contents: Contents,
    ) -> &mut Cell {
        let key = (if self.space == Space::Private { item } else { 0 }, address);
        let has_width = |cell: &Cell| cell.primitive.bytes() == primitive.bytes();
        if !self.cells.get(&key).is_some_and(has_width) {
            self.widths |= primitive.bytes();
            let cell = if !self.widths.is_power_of_two() && self.split_cells(key, primitive) {
                self.join_bytes(key, primitive, contents)
            } else {
                let value = self.initial(address, primitive, contents);
                Cell { value, primitive, history: History::default() }
            };
            self.cells.insert(key, cell);
        }
        self.cells.get_mut(&key).expect("the cell was just made")
    }

    /// Breaks the cells that a number would overlap into bytes. Returns whether there were any.
    fn split_cells(&mut self, (item, address): Key, primitive: Primitive) -> bool {
        let mut has_overlap = false;
        for distance in 1 - WIDEST_NUMBER..primitive.bytes() as i64 {
            let start = address.wrapping_add(distance);
            let overlaps = |cell: &&Cell| distance + cell.primitive.bytes() as i64 > 0;
            let Some(&whole) = self.cells.get(&(item, start)).filter(overlaps) else { continue };
            let raw = whole.value.to_raw(whole.primitive);
            for byte in 0..whole.primitive.bytes() as i64 {
                let value = whole.value.derive(&whole.value, 0).with_raw(raw >> (8 * byte), BYTE);
                let cell = Cell { value, primitive: BYTE, ..whole };
                self.cells.insert((item, start.wrapping_add(byte)), cell);
            }
            self.widths |= BYTE.bytes();
            has_overlap = true;
        }
        has_overlap
    }

    /// Takes out the bytes of a number, and makes one cell of them.
    fn join_bytes(
        &mut self,
        (item, address): Key,
        primitive: Primitive,
        contents: Contents,
    ) -> Cell {
        let (mut joined, mut raw, mut history, mut unset) = (Value::default(), 0, None, 0);
        for byte in 0..primitive.bytes() as i64 {
            let address = address.wrapping_add(byte);
            let cell = self.cells.remove(&(item, address));
            history = history.or(cell.map(|cell| cell.history));
            let value = match cell {
                Some(cell) => cell.value,
                None => self.initial(address, BYTE, contents),
            };
            unset += usize::from(value.origin.contains(Provenance::UNSET));
            raw |= (value.bits as u64 & 0xFF) << (8 * byte);
            joined.depend_on(&value);
        }
        // The bytes that are unset may be masked off.
        if (1..primitive.bytes()).contains(&unset) {
            joined.origin = (joined.origin - Provenance::UNSET) | UNKNOWN;
            joined.unset_read = 0;
        }
        let value = joined.with_raw(raw, primitive);
        Cell { value, primitive, history: history.unwrap_or_default() }
    }

    pub fn read(
        &mut self,
        address: i64,
        primitive: Primitive,
        touch: Touch,
        contents: Contents,
    ) -> (Value, Option<Clash>) {
        if self.is_read_only && self.cells.is_empty() {
            return (self.initial(address, primitive, contents), None);
        }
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
        let cell = self.cell(touch.item, address.bits, primitive, contents);
        let old = reinterpreted(cell.value, cell.primitive, primitive);
        (cell.value, cell.primitive) = (value, primitive);
        let overwrite = Overwrite { address, old, value, primitive };
        let clash = match space {
            Space::Private | Space::Constant => None,
            _ => cell.history.write(touch, &overwrite, space == Space::Local),
        };
        self.is_changed |= old.bits != value.bits;
        clash
    }
}

/// The origin of a number that the model does not compute.
pub const UNKNOWN: Provenance = Provenance::DATA.union(Provenance::INEXACT);
const STORED_INTEGER: Provenance = Provenance::DATA.union(Provenance::STORED_INDEX);

/// Parameters after the 64th have none.
pub fn parameter_bit(parameter: usize) -> Inputs {
    1u64.checked_shl(parameter as u32).unwrap_or(0)
}

/// The bits of a number of one type, read as another of the same size.
pub fn reinterpreted(value: Value, from: Primitive, to: Primitive) -> Value {
    if from == to || value.region != 0 { value } else { value.with_raw(value.to_raw(from), to) }
}

pub fn made_up(seed: u64, primitive: Primitive, contents: Contents) -> Value {
    let share = scatter(seed);
    let real = |real: f64| Value::real(f64::from(real as f32));
    let value = match (primitive, contents) {
        (Primitive::Float(_), Contents::Positive | Contents::Bits) => real(0.25 + 0.75 * share),
        (Primitive::Float(_), Contents::Mixed) => real(3.0 * share - 1.0),
        (_, Contents::Bits) => Value::integer((share * 2.0) as i64),
        (_, Contents::Positive) => Value::integer(1 + (share * 7.0) as i64),
        (Primitive::Unsigned(1), Contents::Mixed) => Value::integer((share.powi(4) * 256.0) as i64),
        (Primitive::Signed(_), Contents::Mixed) => Value::integer((share * 9.0) as i64 - 1),
        (_, Contents::Mixed) => Value::integer((share * 8.0) as i64),
    };
    let is_index = !primitive.is_float() && primitive.bytes() >= 4;
    value.with_origin(if is_index { STORED_INTEGER } else { Provenance::DATA })
}
