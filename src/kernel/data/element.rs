//! The type of one element of a buffer: a scalar, a vector or a struct.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::layout::{Layout, Slot};
use super::number::Number;
use super::scalar::EncodeError;
use crate::kernel::source::Scalar;

/// An element holds one value in each lane. A struct has one lane of `uchar` for each of its
/// bytes, whether or not its fields are known.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Element {
    pub scalar: Scalar,
    pub lanes: usize,
    pub is_struct: bool,
    #[serde(skip)]
    pub layout: Option<&'static Layout>,
}

#[derive(Debug, thiserror::Error)]
#[error("{values} values do not make whole elements of {element}")]
pub struct PartialElement {
    values: usize,
    element: Element,
}

impl Element {
    pub const fn of(scalar: Scalar, lanes: usize) -> Self {
        Self { scalar, lanes, is_struct: false, layout: None }
    }

    /// A type of which only the size is known.
    pub const fn opaque(bytes: usize) -> Self {
        let lanes = if bytes == 0 { 1 } else { bytes };
        Self { scalar: Scalar::Unsigned(1), lanes, is_struct: true, layout: None }
    }

    /// Reads a name such as `float4` or `unsigned int`.
    pub fn parse(name: &str) -> Option<Self> {
        let (scalar, lanes) = Scalar::with_lanes_named(&name.replace("unsigned ", "u"))?;
        Some(Self::of(scalar, lanes))
    }

    /// The size includes padding: a vector of three takes the room of four.
    pub fn bytes(self) -> usize {
        let padded_lanes = if self.lanes == 3 && !self.is_struct { 4 } else { self.lanes };
        padded_lanes * self.scalar.bytes()
    }

    /// Returns how many elements this many values make.
    pub fn count_for(self, values: usize) -> Result<usize, PartialElement> {
        if !values.is_multiple_of(self.lanes) {
            return Err(PartialElement { values, element: self });
        }
        Ok(values / self.lanes)
    }

    /// Yields the bytes of each value in `data`, and skips the padding.
    pub fn values(self, data: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
        data.chunks_exact(self.bytes())
            .flat_map(move |element| element.chunks_exact(self.scalar.bytes()).take(self.lanes))
    }

    /// Encodes `count` elements, from the values that `value_at` gives for 0, 1, 2 and so on.
    pub fn build(
        self,
        count: usize,
        mut value_at: impl FnMut(usize) -> Number,
    ) -> Result<Vec<u8>, EncodeError> {
        let mut data = vec![0; count * self.bytes()];
        let slots = data
            .chunks_exact_mut(self.bytes())
            .flat_map(|element| element.chunks_exact_mut(self.scalar.bytes()).take(self.lanes));
        slots
            .enumerate()
            .try_for_each(|(index, slot)| self.scalar.encode(value_at(index), slot))?;
        Ok(data)
    }

    /// Yields the type and the bytes of each number in `data`. Those of a struct are its fields',
    /// if they are known.
    pub fn numbers(self, data: &[u8]) -> impl Iterator<Item = (Scalar, &[u8])> + Clone {
        let slots: &[Slot] = self.layout.map_or(&[], |layout| &layout.slots);
        let (structs, others) = if slots.is_empty() { (&[][..], data) } else { (data, &[][..]) };
        let fields = structs
            .chunks_exact(self.bytes())
            .flat_map(move |one| slots.iter().map(move |slot| (slot.scalar, slot.of(one))));
        fields.chain(self.values(others).map(move |value| (self.scalar, value)))
    }

    /// How many of [`Self::numbers`] one element has.
    pub fn number_count(self) -> usize {
        self.layout.map_or(self.lanes, |layout| layout.slots.len())
    }

    /// Where the one of a buffer's numbers that has this index begins, in bytes.
    pub fn offset_of(self, number_index: usize) -> usize {
        let lane = number_index % self.number_count();
        let within =
            self.layout.map_or(lane * self.scalar.bytes(), |layout| layout.slots[lane].offset);
        number_index / self.number_count() * self.bytes() + within
    }

    /// Returns `[3]`, `[3].s1` or `[3].mass` for the one of a buffer's numbers that has this index.
    pub fn subscript(self, number_index: usize) -> String {
        let index = number_index / self.number_count();
        let lane = number_index % self.number_count();
        if let Some(layout) = self.layout {
            format!("[{index}].{}", layout.slots[lane].name)
        } else if self.is_struct {
            format!("[{index}] byte {lane}")
        } else if self.lanes == 1 {
            format!("[{index}]")
        } else {
            format!("[{index}].s{lane:x}")
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_struct {
            write!(formatter, "{}-byte struct", self.lanes)
        } else if self.lanes == 1 {
            write!(formatter, "{}", self.scalar)
        } else {
            write!(formatter, "{}{}", self.scalar, self.lanes)
        }
    }
}
