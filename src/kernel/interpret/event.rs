//! What the interpreter tells its listener, and what a listener may ask of it.

use lang_c::ast::BinaryOperator;

use super::{Interpreter, Item, Launch, PerItem, Provenance, Region, Space, Value};
use crate::kernel::source::{Site, Slot, Type};

/// Something that the work-items of [`Moment::items`] have just done together. Values come in the
/// order of those work-items, with all of one's lanes together: see [`PerItem::each`].
pub enum Event<'e> {
    /// A work-group begins.
    Group,
    Statement,
    /// A variable that has an address was declared for the first time.
    Declaration(Space, &'e Type),
    Operation(Operation<'e>),
    /// A pointer was moved by these numbers of elements.
    Subscript(&'e PerItem),
    /// These floats were cut to integers.
    Truncation(&'e PerItem),
    /// These integers of 64 bits were cut to fewer.
    Narrowing(&'e PerItem),
    /// A built-in function was called.
    Call {
        name: &'e str,
        arguments: &'e [PerItem],
        result: &'e PerItem,
        site: Site,
    },
    /// These values decided an `if`, a `switch`, or another round of a loop.
    Branch {
        deciders: &'e PerItem,
        is_loop: bool,
    },
    Access(Access<'e>),
    /// Some of these addresses lead to no memory at all, so the run stops.
    NoMemory(&'e [Value]),
    Pixels(Pixels<'e>),
    /// A barrier, with the kinds of memory that it orders.
    Barrier {
        orders_local: bool,
        orders_global: bool,
    },
    /// A barrier of each sub-group among the work-items.
    SubGroupBarrier,
    /// The copies that have these events were waited for.
    Wait(&'e [u16]),
}

/// An operator on numbers. `x /= y`, `-x` and `x++` are told as such too.
pub struct Operation<'e> {
    pub operator: &'e BinaryOperator,
    /// The operands have been brought to one type, and a scalar widened to a vector's lanes.
    pub left: &'e PerItem,
    pub right: &'e PerItem,
    pub result: &'e PerItem,
    pub site: Site,
}

/// A read or a write of memory that has an address.
pub struct Access<'e> {
    pub kind: AccessKind,
    pub site: Site,
    /// There is one address for each work-item, and each of its numbers lies at a slot from there.
    pub addresses: &'e [Value],
    pub slots: &'e [Slot],
    pub values: &'e PerItem,
    /// What the compiler takes each address to be a multiple of.
    pub alignment: usize,
    /// For a write, the numbers that were there before.
    pub overwritten: Option<&'e [Value]>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AccessKind {
    Plain,
    Atomic,
    /// An atomic exchange.
    Exchange,
    /// A part of the group's asynchronous copy that has this event.
    Copy(u16),
}

impl AccessKind {
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::Exchange)
    }
}

impl Access<'_> {
    pub fn is_write(&self) -> bool {
        self.overwritten.is_some()
    }

    /// How many bytes it spans from each address.
    pub fn length(&self) -> i64 {
        self.slots.iter().map(|slot| slot.offset + slot.scalar.bytes()).max().unwrap_or(1) as i64
    }

    /// The size of its first number.
    pub fn number_bytes(&self) -> usize {
        self.slots.first().map_or(1, |slot| slot.scalar.bytes())
    }
}

/// A read or a write of an image.
pub struct Pixels<'e> {
    pub site: Site,
    /// The place of the image among the kernel's parameters.
    pub parameter: usize,
    pub name: &'e str,
    /// Whole numbers, with a lane for each of the image's axes.
    pub coordinates: &'e PerItem,
    /// Whether a sampler says what a read outside the image gives.
    pub is_clamped: bool,
    pub written: Option<&'e PerItem>,
}

/// Where something that was never set was first read.
#[derive(PartialEq)]
pub struct UnsetRead {
    pub statement: Site,
    pub name: String,
    pub is_local: bool,
}

/// The interpreter as it stands at an event.
pub struct Moment<'m> {
    pub items: &'m [Item],
    pub(super) interpreter: &'m Interpreter<'m>,
}

impl Moment<'_> {
    pub fn launch(&self) -> &Launch<'_> {
        self.interpreter.launch
    }

    pub fn statement(&self) -> Site {
        self.interpreter.statement
    }

    /// The group's place in the launch.
    pub fn group(&self) -> [usize; 3] {
        self.interpreter.group
    }

    /// How many of the group's work-items are being run.
    pub fn items_run(&self) -> usize {
        self.interpreter.items_run
    }

    /// The memory that an address of an [`Access`] leads into.
    pub fn region(&self, address: &Value) -> &Region {
        &self.interpreter.regions[address.region_index()]
    }

    /// Why a device's work-item may not come this way.
    pub fn doubt(&self, item: Item) -> Provenance {
        self.interpreter.doubt(item)
    }

    /// Why any of a device's group may go another way, or be in another group.
    pub fn doubt_of_group(&self) -> Provenance {
        self.interpreter.doubts.iter().fold(self.launch().group_doubt(), |any, doubt| any | *doubt)
    }

    /// Whether a value of a made-up launch comes from its data or is arbitrary, and so says nothing
    /// of a caller's.
    pub fn is_made_up(&self, value: &Value) -> bool {
        let arbitrary = Provenance::DATA | Provenance::UNSET | Provenance::UNDEFINED;
        !self.launch().is_actual && value.origin.intersects(arbitrary)
    }

    /// Why a device's group may have passed other barriers than the model's.
    pub fn barrier_doubt(&self) -> Provenance {
        self.interpreter.barrier_doubt
    }

    /// Whether made-up data decided that this happens.
    pub fn is_in_data_branch(&self) -> bool {
        self.interpreter.is_in_data_branch
    }

    /// If a value comes from something that was never set: the read of that.
    pub fn unset_read(&self, value: &Value) -> Option<&UnsetRead> {
        self.interpreter.unset_reads.get(usize::from(value.unset_read).checked_sub(1)?)
    }

    /// Counts a listener's own work or memory towards the bound on the run.
    pub fn add_effort(&self, more: usize) {
        self.interpreter.effort.update(|effort| effort + more);
    }
}
