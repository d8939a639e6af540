//! What one run of the model saw: how inputs were used, where memory was touched, and faults.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;

use super::Stop;
use super::value::{Inputs, Provenance, Value};
use crate::kernel::model::source::types::{Primitive, Type};

/// A place in the parsed text.
pub type Site = usize;

/// A column this far below 0 is no neighbour of the first.
const MIRROR_MARGIN: i64 = 4;

/// The least and the greatest of some numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub least: i64,
    pub most: i64,
}

impl Bounds {
    pub const EMPTY: Self = Self { least: i64::MAX, most: i64::MIN };

    pub fn include(&mut self, least: i64, most: i64) {
        *self = Self { least: self.least.min(least), most: self.most.max(most) };
    }

    pub fn is_empty(self) -> bool {
        self.least > self.most
    }
}

/// The inputs that took part in each kind of operation with a value that varies.
#[derive(Clone, Copy, Default)]
pub struct Uses {
    /// As the limit of an index or a loop.
    pub limit: Inputs,
    pub factor: Inputs,
    pub addend: Inputs,
    pub divisor: Inputs,
    /// Subtracted, as a border is.
    pub subtrahend: Inputs,
    /// In a mask, as a power of two is.
    pub bitwise: Inputs,
    /// As the distance of a shift.
    pub exponent: Inputs,
    /// Within a global index.
    pub index: Inputs,
    /// As an index on its own, or times another input.
    pub subscript: Inputs,
    /// As the limit of something that differs between a group's work-items.
    pub item_limit: Inputs,
    /// In a test of whether a work-item is at an edge, as in `x == width - 1`.
    pub edge: Inputs,
    /// With a minus sign of its own, as a radius is.
    pub negated: Inputs,
    /// In a test of which value is the greater, a minimum or a maximum, other than with 0.
    pub compared: Inputs,
    /// In the condition of a loop.
    pub looped: Inputs,
    /// Within an index that holds a buffer's integer as it was stored.
    pub stored_index: Inputs,
}

impl std::ops::BitOrAssign for Uses {
    fn bitor_assign(&mut self, other: Self) {
        self.limit |= other.limit;
        self.factor |= other.factor;
        self.addend |= other.addend;
        self.divisor |= other.divisor;
        self.subtrahend |= other.subtrahend;
        self.bitwise |= other.bitwise;
        self.exponent |= other.exponent;
        self.index |= other.index;
        self.subscript |= other.subscript;
        self.item_limit |= other.item_limit;
        self.edge |= other.edge;
        self.negated |= other.negated;
        self.compared |= other.compared;
        self.looped |= other.looped;
        self.stored_index |= other.stored_index;
    }
}

/// One place where a work-item's position on an axis is compared with a fixed limit.
#[derive(Clone, Debug)]
pub struct Guard {
    pub axis: usize,
    pub limit: i64,
    pub inputs: Inputs,
    /// What the compared value came from.
    pub origin: Provenance,
    /// The greatest common divisor of the values that were compared.
    pub spacing: i64,
    /// The least value that was compared, by the group's place on the axis.
    pub least_by_group: BTreeMap<usize, i64>,
}

impl Guard {
    /// How many groups it takes for some work-item to meet the limit.
    pub fn groups_to_cover(&self) -> Option<usize> {
        let (&last, &end) = self.least_by_group.last_key_value()?;
        // A test of the lower border may have kept the first group's work-items from this one.
        let start = self.least_by_group.get(&0).copied().unwrap_or(0);
        let step = ((end as f64 - start as f64) / last as f64).round();
        let groups = ((self.limit as f64 - end as f64) / step + last as f64).floor() + 1.0;
        (last > 0 && step >= 1.0 && groups >= 1.0).then_some(groups as usize)
    }
}

/// What an access is to: a buffer, or one coordinate of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Accessed {
    pub parameter: usize,
    pub coordinate: Option<usize>,
}

/// All that one place in the code read, or wrote, of one target. Positions are in bytes.
#[derive(Clone, Debug)]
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
    /// The part of the addresses that came from offsets.
    pub offsets: Bounds,
    /// The columns and the rows of the accesses whose shape is known, by stride.
    pub columns: Bounds,
    pub rows: BTreeMap<i64, Bounds>,
}

impl Accesses {
    pub fn new(statement: Site, number_bytes: usize) -> Self {
        Self {
            statement,
            bytes: Bounds::EMPTY,
            all_bytes: Bounds::EMPTY,
            origin: Provenance::empty(),
            inputs: 0,
            number_bytes,
            offsets: Bounds::EMPTY,
            columns: Bounds::EMPTY,
            rows: BTreeMap::new(),
        }
    }

    /// Notes an access of `length` bytes.
    pub fn add(&mut self, address: &Value, length: i64) {
        let last_byte = address.bits.saturating_add(length - 1);
        self.all_bytes.include(address.bits, last_byte);
        self.origin |= address.origin;
        self.inputs |= address.inputs;
        self.offsets.include(address.shape.offset.into(), address.shape.offset.into());
        if address.origin.intersects(Provenance::DATA | Provenance::UNSET) {
            return;
        }
        self.bytes.include(address.bits, last_byte);
        if address.origin.varies() && !address.origin.contains(Provenance::IRREGULAR) {
            self.add_shape(address, length);
        }
    }

    fn add_shape(&mut self, address: &Value, length: i64) {
        let mut terms: [_; 3] = address.shape.terms;
        terms.sort_by_key(|term| std::cmp::Reverse(term.stride));
        // A shift by whole rows, as in `i + width`, is a step to a neighbouring row.
        let mut shift = i64::from(address.shape.shift);
        let column = address.shape.column(address.bits);
        // In `width - 1 - x` it is not, since the column counts down from it.
        let counts_down = shift > 0 && column < -MIRROR_MARGIN * length;
        for term in terms.into_iter().filter(|term| term.stride > 0) {
            let stride = i64::from(term.stride);
            let further = if counts_down { 0 } else { shift / stride };
            let step = i64::from(term.step) + further;
            shift -= further * stride;
            self.rows.entry(stride).or_insert(Bounds::EMPTY).include(step, step);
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

/// Something that is wrong. Only an actual launch holds accesses to the buffers' lengths.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// `index` is in elements of an array that has `length` of them, if that is known.
    OutsideArray {
        name: String,
        is_write: bool,
        index: i64,
        length: Option<i64>,
    },
    OutsideImage {
        name: String,
        is_write: bool,
        axis: usize,
        coordinate: i64,
    },
    Misaligned {
        name: String,
        alignment: usize,
        offset: i64,
    },
    Unset {
        name: String,
    },
    Race {
        name: String,
        index: i64,
        kind: RaceKind,
        other: Site,
    },
    DivergentBarrier {
        arrived: usize,
        group: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RaceKind {
    /// Several work-items read a value and write it back changed.
    LostUpdate,
    Collision,
    ReadAndWrite {
        across_groups: bool,
    },
}

/// A stray access this many bytes from its buffer, or more, is beyond the guard zones.
pub const GUARD_BYTES: usize = 128 << 10;

/// Faults of one class at one statement are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Stray { is_read: bool, outside: Outside },
    Misaligned,
    DivergentBarrier,
    Race,
    Unset,
}

/// What an access lies outside of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outside {
    /// A buffer, by its parameter's place, but not its guard zones.
    Buffer(usize),
    GuardZones(usize),
    /// Local, private or constant memory of the kernel's own, which has no guard zones.
    Array,
    Image,
}

bitflags::bitflags! {
    /// What suggests that the inputs lie outside those that a kernel was written for.
    #[derive(Clone, Copy, Default)]
    pub struct Mishaps: u8 {
        const DIVISION_BY_ZERO = 1;
        const SIGNED_OVERFLOW = 1 << 1;
        const NAN = 1 << 2;
    }
}

/// The faults of an actual launch are told apart by this.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FaultKey {
    pub class: Class,
    pub statement: Site,
    pub is_guessed: bool,
}

#[derive(Default)]
pub struct Trace {
    pub uses: Uses,
    pub guards: BTreeMap<Site, Guard>,
    pub accesses: BTreeMap<AccessKey, Accesses>,
    /// The first fault of each statement.
    pub faults: BTreeMap<Site, Fault>,
    /// Those of an actual launch, each with how far it strays. The nearest stray is kept.
    pub actual_faults: BTreeMap<FaultKey, (u64, Fault)>,
    /// The statements at which an actual launch may have a fault that the model cannot be sure of.
    pub unsure: BTreeSet<Site>,
    /// How often rounding could have turned a comparison, or the whole part of a float.
    pub close_calls: usize,
    pub mishaps: Mishaps,
    /// The buffers that atomics were used on.
    pub accumulators: BTreeSet<usize>,
    pub statements_run: FxHashSet<Site>,
    /// Whether a buffer or an image was given another value.
    pub changed_output: bool,
    /// Whether made-up data decided a branch.
    pub branches_on_data: bool,
    /// Whether made-up data led past the end of a local or private array.
    pub data_overruns_array: bool,
    /// Whether made-up data decided where a buffer was written, or whether.
    pub steered_by_data: bool,
    /// The buffers whose contents were used as limits, as the row starts of a sparse matrix are.
    pub limit_buffers: FxHashSet<usize>,
    /// What each `void` buffer was first accessed as.
    pub accessed_types: BTreeMap<usize, Type>,
    /// The dimensions of the local arrays that were declared.
    pub local_arrays: Vec<Vec<usize>>,
    /// For each axis, the constants that a group's place was multiplied by.
    pub group_factors: [BTreeSet<i64>; 3],
    /// The constants that an index or a loop was compared with.
    pub constant_limits: BTreeSet<i64>,
    /// Whether a NaN or an infinity was written to a buffer or an image.
    pub wrote_non_finite: bool,
    /// Whether one was written that no data and no float input had a part in.
    pub is_surely_non_finite: bool,
    /// Whether an index of rows and columns was compared as a whole. Its columns may then be meant
    /// to run over into the next row.
    pub limits_whole_index: bool,
    pub groups_run: usize,
    pub effort: usize,
    /// What the run saw is worth having even if it stopped early.
    pub stop: Option<Stop>,
}

impl Trace {
    pub fn note_comparison(&mut self, operands: &[Value]) {
        let is_zero = |value: &Value| value.bits == 0 && value.inputs == 0;
        if operands.len() > 2 || !operands.iter().any(is_zero) {
            operands.iter().for_each(|operand| self.uses.compared |= operand.inputs);
        }
    }

    pub fn note_nan(&mut self, value: &Value, primitive: Primitive) {
        if value.as_real(primitive).is_nan() {
            self.mishaps |= Mishaps::NAN;
        }
    }

    pub fn note_output(&mut self, number: &Value, primitive: Primitive) {
        if !number.as_real(primitive).is_finite() {
            self.wrote_non_finite = true;
            self.is_surely_non_finite |=
                !number.origin.intersects(Provenance::DATA | Provenance::IRREGULAR);
        }
    }
}
