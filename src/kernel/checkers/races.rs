//! Finds two accesses to one place that nothing orders, of which at least one writes.
//!
//! It remembers the last writer and two readers of each place, so it can miss a race with an
//! earlier access, or with a group that is not run. It lets pass what is common and does no harm:
//! writes of equal values, a plain look at a global counter, and clashes that made-up indexes
//! cause.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Checker, Fault, Findings, Kind, Registration};
use crate::kernel::interpret::{Access, AccessKind, Event, Item, Moment, Provenance, Space, Value};
use crate::kernel::source::{Scalar, Site};

inventory::submit!(Registration { kind: Kind::RACE, start: || Box::<Races>::default() });

/// The history of a place in a buffer lasts as long as the run. This effort stands for its memory.
const HISTORY_EFFORT: usize = 40;

#[derive(Default)]
struct Races {
    clock: Clock,
    /// By the region's number.
    shadows: FxHashMap<u16, Shadow>,
}

/// How far the current group has come.
#[derive(Default)]
struct Clock {
    /// How many groups have begun.
    group: u32,
    /// How many barriers it has passed, and how many of them ordered each kind of memory.
    barriers: u32,
    local_fences: u32,
    global_fences: u32,
    /// How many barriers of its own each sub-group has passed.
    sub_group_barriers: FxHashMap<usize, u16>,
    /// The events of the copies that it has waited for.
    awaited: Vec<u16>,
}

/// The histories of a region's places, each of which is `width` bytes wide.
struct Shadow {
    is_local: bool,
    width: i64,
    histories: FxHashMap<i64, History>,
}

#[derive(Clone, Copy, Default)]
struct History {
    writer: Option<Touch>,
    /// Two readers are enough to know of one that is not the next writer.
    readers: [Option<Touch>; 2],
}

/// One work-item's access.
#[derive(Clone, Copy)]
struct Touch {
    group: u32,
    item: Item,
    /// How many barriers that order this memory the group had passed.
    fences: u32,
    /// The same for a read. A buffer's value has been read by the time of any barrier.
    barriers: u32,
    /// Its sub-group's place, and how many barriers of its own that had passed.
    sub_group: [u16; 2],
    statement: u32,
    kind: AccessKind,
    /// Whether the address follows from made-up data, so that a clash may be the data's fault.
    has_data_address: bool,
    /// Whether it is a write that left the place as it was.
    is_idle: bool,
    doubt: Provenance,
}

#[derive(Clone, Copy, PartialEq)]
enum Race {
    /// Several work-items read a value and write it back changed.
    LostUpdate,
    Collision,
    ReadAndWrite,
}

/// What a write does to a place.
struct Overwrite<'a> {
    address: &'a Value,
    old: &'a Value,
    new: &'a Value,
    scalar: Scalar,
    /// Real data may let only one work-item into a branch that made-up data lets many into.
    is_in_data_branch: bool,
}

impl Checker for Races {
    fn hear(&mut self, event: &Event, at: &Moment, findings: &mut Findings) {
        match *event {
            Event::Group => {
                self.clock = Clock { group: self.clock.group + 1, ..Clock::default() };
                self.shadows.retain(|_, shadow| !shadow.is_local);
            }
            Event::Barrier { orders_local, orders_global } => {
                self.clock.barriers += 1;
                self.clock.local_fences += u32::from(orders_local);
                self.clock.global_fences += u32::from(orders_global);
            }
            Event::SubGroupBarrier => {
                let places = at.items.iter().map(|&item| at.launch().sub_group_of(item));
                for place in BTreeSet::from_iter(places) {
                    let passed = self.clock.sub_group_barriers.entry(place).or_default();
                    *passed = passed.wrapping_add(1);
                }
            }
            Event::Wait(events) => self.clock.awaited.extend(events),
            Event::Access(ref access) => {
                (0..at.items.len()).for_each(|place| self.check(access, place, at, findings))
            }
            _ => {}
        }
    }
}

impl Races {
    /// Checks the access of the work-item that has this place among those at hand.
    fn check(&mut self, access: &Access, place: usize, at: &Moment, findings: &mut Findings) {
        let (clock, item, address) = (&self.clock, at.items[place], &access.addresses[place]);
        let (region, launch) = (at.region(address), at.launch());
        let is_local = region.space == Space::Local;
        let is_atomic_read = !access.is_write() && access.kind.is_atomic();
        if !(is_local || region.space == Space::Global)
            || (region.is_read_only && !access.is_write())
            || is_atomic_read
        {
            return;
        }
        let sub_group = launch.sub_group_of(item);
        let passed = clock.sub_group_barriers.get(&sub_group).copied().unwrap_or(0);
        let touch = Touch {
            sub_group: [sub_group as u16, passed],
            group: clock.group,
            item,
            fences: if is_local { clock.local_fences } else { clock.global_fences },
            barriers: if is_local { clock.local_fences } else { clock.barriers },
            statement: at.statement() as u32,
            kind: access.kind,
            has_data_address: address.origin.intersects(Provenance::DATA | Provenance::UNDEFINED),
            is_idle: false,
            doubt: at.doubt(item) | address.doubt(),
        };
        let new_shadow = || Shadow {
            is_local,
            width: access.number_bytes() as i64,
            histories: FxHashMap::default(),
        };
        let shadow = self.shadows.entry(address.region).or_insert_with(new_shadow);
        let (known, first_number) = (shadow.histories.len(), place * access.slots.len());
        for (number, slot) in (first_number..).zip(access.slots) {
            let (new, scalar, is_in_data_branch) =
                (&access.values.values[number], slot.scalar, at.is_in_data_branch());
            let overwrite = access.overwritten.map(|old| Overwrite {
                address,
                old: &old[number],
                new,
                scalar,
                is_in_data_branch,
            });
            for key in
                shadow.keys(address.bits.wrapping_add(slot.offset as i64), scalar.bytes() as i64)
            {
                let history = shadow.histories.entry(key).or_default();
                let clash = match &overwrite {
                    Some(overwrite) => history.write(touch, overwrite, is_local, clock),
                    None => history.read(touch, is_local, clock),
                };
                let Some((race, earlier)) = clash else { continue };
                let mut doubt = touch.doubt | earlier.doubt | at.barrier_doubt();
                if is_local || launch.program.outline(launch.kernel).has_barriers() {
                    doubt |= launch.group_doubt();
                }
                // A lost update shows first as a read during another's write, which says less.
                let distance = (race != Race::LostUpdate).into();
                findings.report(
                    Fault {
                        distance,
                        is_of_local_memory: is_local,
                        ..Fault::new(Kind::RACE, at, doubt)
                    },
                    || {
                        let element = format!("{}[{}]", region.name, region.index_of(address.bits));
                        let [own, other] =
                            [touch, earlier].map(|own| launch.program.line(own.statement as Site));
                        let elsewhere = if own == other {
                            String::new()
                        } else {
                            format!(" (see also {other})")
                        };
                        describe(race, &element, &earlier, &touch) + &elsewhere
                    },
                );
            }
        }
        if launch.is_actual && !is_local {
            at.add_effort(HISTORY_EFFORT * (shadow.histories.len() - known));
        }
    }
}

fn describe(race: Race, element: &str, earlier: &Touch, later: &Touch) -> String {
    match race {
        _ if earlier.group == later.group && matches!(earlier.kind, AccessKind::Copy(_)) => {
            format!("it uses {element} before the copy of it has been waited for")
        }
        Race::LostUpdate => {
            format!("several work-items update {element} without an atomic, so updates get lost")
        }
        Race::Collision => format!("several work-items write different values to {element}"),
        _ if earlier.group != later.group => {
            format!("one work-group writes {element} while another reads it")
        }
        _ => {
            let fence = if earlier.barriers == later.barriers {
                ""
            } else {
                " that has CLK_GLOBAL_MEM_FENCE"
            };
            format!(
                "one work-item writes {element} while another reads it, with no barrier between{fence}"
            )
        }
    }
}

impl Shadow {
    /// The places that a number covers. They are split first if it is narrower than they are.
    fn keys(&mut self, start: i64, bytes: i64) -> impl Iterator<Item = i64> + use<> {
        let width = 1 << (start | bytes | self.width).trailing_zeros();
        let parts = std::mem::replace(&mut self.width, width) / width;
        if parts > 1 {
            let split = |(key, history): (i64, History)| {
                (0..parts).map(move |part| (key * parts + part, history))
            };
            self.histories = self.histories.drain().flat_map(split).collect();
        }
        (0..bytes / width).map(move |part| (start / width).wrapping_add(part))
    }
}

impl Touch {
    fn is_same_item(&self, other: &Self) -> bool {
        (self.group, self.item) == (other.group, other.item)
    }

    /// Whether nothing orders it before a later access.
    fn is_concurrent(&self, later: &Self, is_read: bool, clock: &Clock) -> bool {
        match self.kind {
            _ if self.group != later.group => true,
            AccessKind::Copy(event) => {
                later.kind != self.kind && !clock.awaited.iter().rev().any(|own| *own == event)
            }
            _ if self.sub_group[0] == later.sub_group[0] && self.sub_group != later.sub_group => {
                false
            }
            _ if is_read => self.item != later.item && self.barriers == later.barriers,
            _ => self.item != later.item && self.fences == later.fences,
        }
    }
}

impl History {
    fn read(&mut self, touch: Touch, is_local: bool, clock: &Clock) -> Option<(Race, Touch)> {
        let [first, second] = &mut self.readers;
        match first {
            Some(earlier) if earlier.is_concurrent(&touch, true, clock) => *second = Some(touch),
            Some(earlier)
                if (earlier.barriers, earlier.sub_group, earlier.kind)
                    == (touch.barriers, touch.sub_group, touch.kind) => {}
            _ => self.readers = [Some(touch), None],
        }
        let clashes = |writer: &Touch| {
            writer.is_concurrent(&touch, false, clock) && harms(writer, &touch, is_local)
        };
        self.writer.filter(clashes).map(|writer| (Race::ReadAndWrite, writer))
    }

    fn write(
        &mut self,
        touch: Touch,
        overwrite: &Overwrite,
        is_local: bool,
        clock: &Clock,
    ) -> Option<(Race, Touch)> {
        let Overwrite { address, old, new, scalar, is_in_data_branch } = *overwrite;
        // Work-items that all write the same value, or write back what was there, do no harm.
        let is_same = old.bits == new.bits && !old.origin.contains(Provenance::UNSET);
        let earlier = self.writer.filter(|writer| writer.is_concurrent(&touch, false, clock));
        let is_idle =
            is_same && self.writer.is_none_or(|writer| writer.is_idle || earlier.is_none());
        let touch = Touch { is_idle, ..touch };
        // A work-item's own atomic does not order its earlier plain write before the others'.
        let is_unordered = |writer: Touch| {
            writer.kind == AccessKind::Plain
                && writer.is_same_item(&touch)
                && writer.fences == touch.fences
        };
        if !touch.kind.is_atomic() || !self.writer.is_some_and(is_unordered) {
            self.writer = Some(touch);
        }
        let readers = || self.readers.iter().flatten();
        if let Some(earlier) =
            earlier.filter(|earlier| !earlier.kind.is_atomic() || !touch.kind.is_atomic())
        {
            let is_read_here = readers().any(|reader| reader.statement == touch.statement);
            let is_count =
                is_read_here && !scalar.is_float() && new.origin.contains(Provenance::COUNTER);
            let is_update = (is_read_here
                || (!is_same && readers().any(|reader| reader.is_same_item(&touch))))
                && new.origin.contains(Provenance::DATA) == old.origin.contains(Provenance::DATA);
            // A caller may promise that the indexes it stores are all different, but not of a
            // count.
            let is_promised = address.origin.contains(Provenance::STORED_INDEX);
            if is_count || (is_update && !is_promised && !touch.kind.is_atomic()) {
                return Some((Race::LostUpdate, earlier));
            }
            let is_picked_by_data = is_in_data_branch && earlier.statement == touch.statement;
            // Indexes from data may be all different, but must not meet those of a pass over the
            // whole.
            let is_chance = match (earlier.has_data_address, touch.has_data_address) {
                (false, true) => {
                    earlier.statement == touch.statement
                        || touch.kind.is_atomic()
                        || is_in_data_branch
                }
                (is_first_by_data, _) => is_first_by_data,
            };
            if !(is_same || is_chance || is_picked_by_data) {
                return Some((Race::Collision, earlier));
            }
        }
        let clashes = |reader: &&Touch| {
            !is_same && reader.is_concurrent(&touch, true, clock) && harms(&touch, reader, is_local)
        };
        readers().find(clashes).map(|reader| (Race::ReadAndWrite, *reader))
    }
}

/// Whether it matters that a write and a read are not ordered.
fn harms(write: &Touch, read: &Touch, is_local: bool) -> bool {
    // A loop around an exchange reads the place plainly, and means to.
    let is_deliberate =
        write.kind == AccessKind::Exchange || (write.kind == AccessKind::Atomic && !is_local);
    // Whichever places a local histogram's data picks, they must not be read meanwhile.
    let is_chance = (write.has_data_address && !write.kind.is_atomic()) || read.has_data_address;
    !is_deliberate && !write.is_idle && !is_chance
}
