//! What the interpreter is asked to run.

use std::collections::BTreeSet;

use super::Item;
use super::memory::{Bytes, Contents};
use super::value::{Provenance, Value};
use crate::kernel::source::{Function, Program};

pub struct Launch<'a> {
    pub program: &'a Program,
    pub kernel: &'a Function,
    pub arguments: Vec<Passed>,
    pub extent: Extent,
    pub sampling: Sampling,
    /// What the buffers hold that were given no bytes.
    pub contents: Contents,
    /// Whether it is one that a device is about to get, and not one that was made up.
    pub is_actual: bool,
}

/// What is passed for one parameter.
#[derive(Clone)]
pub enum Passed {
    /// The numbers of a scalar, a vector or a struct.
    Values(Vec<Value>),
    /// A buffer or local memory without end. A buffer begins with these numbers, if any.
    Memory(Vec<Value>),
    /// A buffer of rising integers.
    RowStarts,
    /// An image, with its width, height and depth.
    Image([Value; 3]),
    /// A buffer of an actual launch, or its local memory, of which only the length counts.
    Actual { bytes: Bytes, is_length_guessed: bool, is_read_only: bool },
}

impl Passed {
    /// A sampler that is passed in has `CLK_ADDRESS_CLAMP_TO_EDGE`.
    pub fn sampler() -> Self {
        Self::Values(vec![Value::integer(2)])
    }
}

/// Where the work-items of a launch lie, and how much of that the user stated.
#[derive(Clone, Debug, Default, Hash)]
pub struct Extent {
    pub dimensions: usize,
    pub global: [usize; 3],
    pub offset: [usize; 3],
    /// The group need not divide the launch.
    pub group: [usize; 3],
    /// How many work-items make a sub-group, in the order of their places in the group.
    pub sub_group: usize,
    pub is_global_guessed: bool,
    pub is_group_guessed: bool,
    /// The work-items before this place exist in any launch that suits what was stated.
    pub certain: [usize; 3],
}

/// The size of sub-groups unless the kernel or its contract asks for another.
pub const USUAL_SUB_GROUP: usize = 32;

/// How much of a launch is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Sampling {
    /// The groups at the corners, and as many others as are cheap.
    Groups,
    /// A few work-items of the groups at the corners. What work-items share then goes wrong.
    Corners,
    /// A few work-items of the last group.
    Last,
}

impl Extent {
    pub fn groups(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.global[axis].div_ceil(self.group[axis]))
    }

    /// Every combination of a place on each axis, with the first axis changing fastest.
    pub fn grid(places: [BTreeSet<usize>; 3]) -> impl Iterator<Item = [usize; 3]> {
        let [xs, ys, zs] = places.map(Vec::from_iter);
        (0..xs.len() * ys.len() * zs.len()).map(move |index| {
            [
                xs[index % xs.len()],
                ys[index / xs.len() % ys.len()],
                zs[index / (xs.len() * ys.len())],
            ]
        })
    }
}

impl Launch<'_> {
    /// Why a device's work-groups may share and wait otherwise than the model's.
    pub fn group_doubt(&self) -> Provenance {
        Provenance::guessed_if(self.extent.is_group_guessed)
    }

    /// Why a device's sub-groups may be other than the model's.
    pub fn sub_group_doubt(&self) -> Provenance {
        self.group_doubt() | Provenance::guessed_if(self.kernel.required_sub_group.is_none())
    }

    /// The place of a work-item's sub-group in its group.
    pub fn sub_group_of(&self, item: Item) -> usize {
        usize::from(item) / self.extent.sub_group.max(1)
    }

    pub(super) fn local_position(&self, item: Item) -> [usize; 3] {
        let ([width, height, _], item) = (self.extent.group, usize::from(item));
        [item % width, item / width % height, item / (width * height)]
    }

    pub(super) fn position(&self, group: [usize; 3], item: Item) -> [usize; 3] {
        let local = self.local_position(item);
        [0, 1, 2].map(|axis| group[axis] * self.extent.group[axis] + local[axis])
    }

    pub(super) fn is_before(&self, group: [usize; 3], item: Item, end: [usize; 3]) -> bool {
        self.position(group, item).into_iter().zip(end).all(|(place, end)| place < end)
    }

    pub(super) fn items_of(&self, group: [usize; 3]) -> Vec<Item> {
        let [width, height, _] = self.extent.group;
        let places = self.extent.group.map(|side| match self.sampling {
            Sampling::Groups => (0..side).collect(),
            Sampling::Corners | Sampling::Last => [0, 1.min(side - 1), side / 2, side - 1].into(),
        });
        let items = Extent::grid(places).map(|[x, y, z]| (x + width * (y + height * z)) as Item);
        items.filter(|&item| self.is_before(group, item, self.extent.global)).collect()
    }
}
