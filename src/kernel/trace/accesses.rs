//! Where each place in the code read or wrote, in bytes and in rows and columns.

use std::collections::BTreeMap;

use crate::kernel::interpret::{Inputs, Provenance, Value};
use crate::kernel::source::Site;

/// A column this far below 0 is no neighbour of the first.
const MIRROR_MARGIN: i64 = 4;

/// While they are measured, strides are the primes from this on. No size is one of those, so the
/// stride that a row comes from can be told by division.
pub const FIRST_MARK: i64 = 1009;

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { least: i64::MAX, most: i64::MIN }
    }
}

impl Bounds {
    pub fn include(&mut self, least: i64, most: i64) {
        *self = Self { least: self.least.min(least), most: self.most.max(most) };
    }

    pub fn is_empty(self) -> bool {
        self.least > self.most
    }
}

/// What an access is to: a buffer, or one coordinate of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Accessed {
    pub parameter: usize,
    pub coordinate: Option<usize>,
}

/// All that one place in the code read, or wrote, of one target. Positions are in bytes.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    pub statement: Site,
    /// Where the accesses that do not follow from made-up data lay.
    pub bytes: Bounds,
    /// Where all of them lay.
    pub all_bytes: Bounds,
    pub origin: Provenance,
    pub inputs: Inputs,
    /// The size of the numbers that were accessed.
    pub number_bytes: usize,
    /// The bits that are set in any address.
    pub address_bits: i64,
    /// The alignment that some address lacked, or else 0.
    pub lacked_alignment: usize,
    /// The part of the addresses that came from offsets.
    pub offsets: Bounds,
    /// The columns and the rows of the accesses whose shape is known, by stride.
    pub columns: Bounds,
    pub rows: BTreeMap<i64, Bounds>,
}

impl Accesses {
    pub fn new(statement: Site, number_bytes: usize) -> Self {
        Self { statement, number_bytes, ..Self::default() }
    }

    /// Notes an access of `length` bytes. A sample is run to measure strides, and so `is_sample`
    /// takes the rows of every address, however it came about.
    pub fn add(&mut self, address: &Value, length: i64, is_sample: bool) {
        let last_byte = address.bits.saturating_add(length - 1);
        self.all_bytes.include(address.bits, last_byte);
        self.origin |= address.origin;
        self.inputs |= address.inputs;
        self.address_bits |= address.bits;
        self.offsets.include(address.shape.offset.into(), address.shape.offset.into());
        let is_arbitrary =
            address.origin.intersects(Provenance::DATA | Provenance::UNSET | Provenance::UNDEFINED);
        if !is_arbitrary {
            self.bytes.include(address.bits, last_byte);
        }
        let is_regular = !is_arbitrary && !address.origin.contains(Provenance::IRREGULAR);
        if address.origin.varies() && (is_regular || is_sample) {
            self.add_shape(address, length, is_sample);
        }
    }

    fn add_shape(&mut self, address: &Value, length: i64, is_sample: bool) {
        let mut terms = address.shape.terms;
        terms.sort_by_key(|term| std::cmp::Reverse(term.stride));
        // A shift by whole rows, as in `i + width`, is a step to a neighbouring row.
        let mut shift = i64::from(address.shape.shift);
        let column = address.shape.column(address.bits);
        // In `width - 1 - x` it is not, since the column counts down from it.
        let counts_down = shift > 0 && column < -MIRROR_MARGIN * length;
        // While strides are measured, a long shift is a constant number of rows of its own.
        if is_sample
            && shift.abs() >= FIRST_MARK
            && terms.iter().all(|term| term.stride == 0 || shift % i64::from(term.stride) != 0)
        {
            self.rows.entry(std::mem::take(&mut shift).abs()).or_default().include(0, 1);
        }
        for term in terms.into_iter().filter(|term| term.stride > 0) {
            let stride = i64::from(term.stride);
            let further = if counts_down { 0 } else { shift / stride };
            let step = i64::from(term.step) + further;
            shift -= further * stride;
            self.rows.entry(stride).or_default().include(step, step);
        }
        let column = column.saturating_add(shift);
        self.columns.include(column, column.saturating_add(length - 1));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessKey {
    pub target: Accessed,
    pub site: Site,
    pub is_write: bool,
}
