//! The model's memory. A buffer holds an actual launch's bytes, or else made-up data without end.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::value::{Inputs, Provenance, Value};
use super::{Item, Passed};
use crate::kernel::source::{Parameter, Scalar, Type};

/// How far apart the made-up row starts of a sparse matrix are.
pub const ROW_LENGTH: i64 = 2;
const BYTE: Scalar = Scalar::Unsigned(1);
const WIDEST_NUMBER: i64 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Space {
    /// A buffer or an image.
    Global,
    Local,
    #[default]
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
    pub fn number(&self, address: i64, scalar: Scalar, inputs: Inputs) -> Option<Value> {
        let start = usize::try_from(address).ok()?;
        let bytes = self.data.get(start..start.checked_add(scalar.bytes())?)?;
        let raw = bytes.iter().rev().fold(0, |raw, &byte| raw << 8 | u64::from(byte));
        let origin = Provenance::guessed_if(self.guessed[start % self.guessed.len()]);
        Some(Value { inputs, origin, ..Value::default() }.with_raw(raw, scalar))
    }
}

/// Cells never overlap.
#[derive(Clone, Copy)]
struct Cell {
    value: Value,
    scalar: Scalar,
}

/// A cell's work-item if the region is private, and its address.
type Key = (Item, i64);

/// A buffer, an image, or a variable that is reached through addresses.
#[derive(Default)]
pub struct Region {
    pub name: String,
    pub space: Space,
    pub element: Type,
    /// Its place among the kernel's parameters, if it was passed.
    pub parameter: Option<usize>,
    /// `None` for an argument whose length is not known.
    pub bytes: Option<usize>,
    pub is_length_guessed: bool,
    /// Whether it is declared `const`.
    pub is_read_only: bool,
    /// What a buffer was passed with, and what it holds beyond that.
    passed: Option<(Passed, Contents)>,
    /// Why a device may have written to it where the model has not.
    pub(super) doubt: Provenance,
    cells: FxHashMap<Key, Cell>,
    /// The sizes that its cells have had, as a bit for each.
    widths: usize,
}

impl Region {
    pub(super) fn new(name: String, space: Space, element: Type, bytes: Option<usize>) -> Self {
        Self { name, space, element, bytes, ..Self::default() }
    }

    pub(super) fn passed(
        place: usize,
        parameter: &Parameter,
        passed: &Passed,
        contents: Contents,
    ) -> Self {
        let space = if parameter.is_local { Space::Local } else { Space::Global };
        let mut region =
            Self::new(parameter.name.clone(), space, parameter.element().clone(), None);
        region.parameter = Some(place);
        region.passed = (!parameter.is_local).then(|| (passed.clone(), contents));
        if let &Passed::Actual { ref bytes, is_length_guessed, is_read_only } = passed {
            region.bytes = Some(bytes.data.len());
            (region.is_length_guessed, region.is_read_only) = (is_length_guessed, is_read_only);
        }
        region
    }

    /// Whether some bytes lie before its start, or past its end if that is known.
    pub fn is_outside(&self, start: i64, length: i64) -> bool {
        start < 0 || self.bytes.is_some_and(|bytes| start.saturating_add(length) > bytes as i64)
    }

    /// The index of the element in which a byte lies.
    pub fn index_of(&self, byte: i64) -> i64 {
        byte.div_euclid(self.element.bytes().max(1) as i64)
    }

    pub(super) fn clear(&mut self) {
        self.cells.clear();
        self.doubt = Provenance::empty();
    }

    /// The floats that were written, by their addresses.
    pub fn written_floats(&self) -> impl Iterator<Item = (i64, &Value)> {
        let cells = self.cells.iter().filter(|(_, cell)| cell.scalar.is_float());
        cells.map(|((_, address), cell)| (*address, &cell.value))
    }

    /// What lies at an address before anything is written there.
    fn initial(&self, address: i64, scalar: Scalar) -> Value {
        let (Some((passed, contents)), Some(parameter)) = (&self.passed, self.parameter) else {
            return Value::unset();
        };
        let made_up = |seed| made_up(seed, scalar, *contents);
        let field = |first: &[Value]| {
            let mut fields = first.iter().zip(self.element.slots());
            Some(*fields.find(|(_, slot)| slot.offset as i64 == address)?.0)
        };
        match passed {
            Passed::Actual { bytes, .. } => {
                let number = bytes.number(address, scalar, parameter_bit(parameter));
                let outside = || made_up(0).with_origin(Provenance::INEXACT);
                number.map_or_else(outside, |number| as_data(number, scalar))
            }
            Passed::RowStarts => Value {
                bits: (address / scalar.bytes() as i64).wrapping_mul(ROW_LENGTH),
                ..made_up(0)
            },
            Passed::Memory(first)
                if !first.is_empty()
                    && let Some(field) = field(first) =>
            {
                field
            }
            _ => made_up((parameter as u64) << 48 ^ address as u64),
        }
    }

    fn key(&self, item: Item, address: i64) -> Key {
        (if self.space == Space::Private { item } else { 0 }, address)
    }

    pub(super) fn read(&mut self, item: Item, address: i64, scalar: Scalar) -> Value {
        let key = self.key(item, address);
        match self.cells.get(&key).copied() {
            Some(cell) if cell.scalar.bytes() == scalar.bytes() => {
                cell.value.reinterpreted(cell.scalar, scalar)
            }
            _ if self.widths & !scalar.bytes() != 0 && self.split_cells(key, scalar) => {
                let value = self.join_bytes(key, scalar);
                self.put(key, Cell { value, scalar });
                value
            }
            _ => self.initial(address, scalar),
        }
    }

    /// Returns the number that was there before.
    pub(super) fn write(
        &mut self,
        item: Item,
        address: i64,
        scalar: Scalar,
        value: Value,
    ) -> Value {
        let old = self.read(item, address, scalar);
        self.put(self.key(item, address), Cell { value, scalar });
        old
    }

    fn put(&mut self, key: Key, cell: Cell) {
        self.widths |= cell.scalar.bytes();
        self.cells.insert(key, cell);
    }

    /// Breaks the cells that a number would overlap into bytes. Returns whether there were any.
    fn split_cells(&mut self, (item, address): Key, scalar: Scalar) -> bool {
        let mut has_overlap = false;
        for distance in 1 - WIDEST_NUMBER..scalar.bytes() as i64 {
            let start = address.wrapping_add(distance);
            let overlaps = |cell: &&Cell| distance + cell.scalar.bytes() as i64 > 0;
            let Some(&whole) = self.cells.get(&(item, start)).filter(overlaps) else { continue };
            let raw = whole.value.to_raw(whole.scalar);
            for byte in 0..whole.scalar.bytes() as i64 {
                let value = whole.value.derive(&whole.value, 0).with_raw(raw >> (8 * byte), BYTE);
                self.put((item, start.wrapping_add(byte)), Cell { value, scalar: BYTE });
            }
            has_overlap = true;
        }
        has_overlap
    }

    /// Takes out the bytes of a number, and joins them.
    fn join_bytes(&mut self, (item, address): Key, scalar: Scalar) -> Value {
        let (mut joined, mut raw, mut unset) = (Value::default(), 0, 0);
        for byte in 0..scalar.bytes() as i64 {
            let address = address.wrapping_add(byte);
            let cell = self.cells.remove(&(item, address));
            let value = cell.map_or_else(|| self.initial(address, BYTE), |cell| cell.value);
            unset += usize::from(value.origin.contains(Provenance::UNSET));
            raw |= (value.bits as u64 & 0xFF) << (8 * byte);
            joined.depend_on(&value);
        }
        // The bytes that are unset may be masked off.
        if (1..scalar.bytes()).contains(&unset) {
            joined.origin = (joined.origin - Provenance::UNSET) | Provenance::UNKNOWN;
            joined.unset_read = 0;
        }
        joined.with_raw(raw, scalar)
    }
}

const STORED_INTEGER: Provenance = Provenance::DATA.union(Provenance::STORED_INDEX);

/// Races and strays that guessed data leads to are judged as those of made-up data are.
fn as_data(number: Value, scalar: Scalar) -> Value {
    let origin = if scalar.is_float() { Provenance::DATA } else { STORED_INTEGER };
    if number.origin.contains(Provenance::GUESSED) { number.with_origin(origin) } else { number }
}

/// Parameters after the 64th have none.
pub fn parameter_bit(parameter: usize) -> Inputs {
    1u64.checked_shl(parameter as u32).unwrap_or(0)
}

/// A number from 0 to 1 that depends only on `seed`, and looks random.
fn scatter(seed: u64) -> f64 {
    let mixed = (seed ^ (seed >> 31)).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let mixed = (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (mixed >> 11) as f64 / (1u64 << 53) as f64
}

pub(super) fn made_up(seed: u64, scalar: Scalar, contents: Contents) -> Value {
    let share = scatter(seed);
    let real = |real: f64| Value::real(f64::from(real as f32));
    let value = match (scalar, contents) {
        (Scalar::Float(_), Contents::Positive | Contents::Bits) => real(0.25 + 0.75 * share),
        (Scalar::Float(_), Contents::Mixed) => real(3.0 * share - 1.0),
        (_, Contents::Bits) => Value::integer((share * 2.0) as i64),
        (_, Contents::Positive) => Value::integer(1 + (share * 7.0) as i64),
        (Scalar::Unsigned(1), Contents::Mixed) => Value::integer((share.powi(4) * 256.0) as i64),
        (Scalar::Signed(_), Contents::Mixed) => Value::integer((share * 9.0) as i64 - 1),
        (_, Contents::Mixed) => Value::integer((share * 8.0) as i64),
    };
    let is_index = !scalar.is_float() && scalar.bytes() >= 4;
    value.with_origin(if is_index { STORED_INTEGER } else { Provenance::DATA })
}
