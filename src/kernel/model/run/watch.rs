//! Watches each access to memory: notes it in the trace, and reports what is wrong with it.

use super::place::Place;

use super::memory::Space;
use super::races::{Clash, Touch, TouchKind};
use super::trace::{
    AccessKey, Accessed, Accesses, Class, Fault, GUARD_BYTES, Outside, RaceKind, Site,
};
use super::value::{Provenance, Value};
use super::{Interpreter, Item, Passed, Result, unsupported};
use crate::kernel::model::source::types::{Slot, Type};

impl Interpreter<'_> {
    pub(super) fn touch(&self, item: Item, address: &Value, kind: TouchKind) -> Touch {
        let has_data_address = address.origin.contains(Provenance::DATA);
        Touch {
            group: self.trace.groups_run as u32,
            item,
            barriers: if self.regions[usize::from(address.region) - 1].space == Space::Local {
                self.local_barriers
            } else {
                self.barriers
            },
            statement: self.statement,
            kind,
            has_data_address,
            is_in_data_branch: self.is_in_data_branch,
            is_idle: false,
            doubt: self.doubt(item) | address.doubt(),
        }
    }

    pub(super) fn report_clash(&mut self, clash: Option<Clash>, address: &Value, touch: Touch) {
        let Some(Clash(kind, earlier)) = clash else { return };
        // A lost update shows first as a read during another's write, which says less.
        if kind == RaceKind::LostUpdate
            && matches!(
                self.trace.faults.get(&self.statement),
                Some(Fault::Race { kind: RaceKind::ReadAndWrite { .. }, .. })
            )
        {
            self.trace.faults.remove(&self.statement);
        }
        let mut doubt = touch.doubt | earlier.doubt | self.barrier_doubt;
        if self.run.has_barriers
            || self.regions[usize::from(address.region) - 1].space == Space::Local
        {
            doubt |= self.group_doubt();
        }
        let rank = u64::from(kind != RaceKind::LostUpdate);
        self.report((self.statement, Class::Race), doubt, rank, |interpreter| {
            let region = &interpreter.regions[usize::from(address.region) - 1];
            let index = address.bits.div_euclid(region.element.bytes().max(1) as i64);
            Fault::Race { name: region.name.clone(), index, kind, other: earlier.statement }
        });
    }

    /// Whether `length` bytes at an address lie outside memory of known length, or before local
    /// memory.
    pub(super) fn is_outside(&self, address: &Value, length: i64) -> bool {
        let region = &self.regions[usize::from(address.region) - 1];
        let is_past_end =
            region.bytes.is_some_and(|bytes| address.bits.saturating_add(length) > bytes as i64);
        let is_endless = matches!(region.space, Space::Argument(_)) && region.bytes.is_none();
        !is_endless && (address.bits < 0 || is_past_end)
    }

    /// Notes accesses to buffers, and checks those to memory of known length.
    pub(super) fn record(
        &mut self,
        place: &Place,
        slots: &[Slot],
        accesses: (&[Item], &[Value]),
        site: Site,
        is_write: bool,
    ) -> Result<()> {
        let length =
            slots.iter().map(|slot| slot.offset + slot.primitive.bytes()).max().unwrap_or(1) as i64;
        let number_bytes = slots.first().map_or(1, |slot| slot.primitive.bytes());
        for (&item, address) in accesses.0.iter().zip(accesses.1) {
            self.require_set(item, address);
            let Some(region) = self.regions.get(usize::from(address.region).wrapping_sub(1)) else {
                return unsupported("a pointer that was made from a number, or never set");
            };
            self.trace.data_overruns_array |= address.origin.contains(Provenance::DATA)
                && region.bytes.is_some_and(|bytes| address.bits >= bytes as i64);
            let parameter = match region.space {
                Space::Argument(parameter) => Some(parameter),
                // Local memory that is passed in is among the first regions, one for each pointer.
                _ if region.bytes.is_none() => self.parameter_of_region(address.region),
                _ => None,
            };
            if let Some(parameter) = parameter {
                if region.element == Type::Void {
                    self.trace
                        .accessed_types
                        .entry(parameter)
                        .or_insert_with(|| place.value_type.clone());
                }
                let key =
                    AccessKey { target: Accessed { parameter, coordinate: None }, site, is_write };
                self.note_access(key, address, length, number_bytes);
            }
            if self.run.actual.is_none()
                && address.origin.intersects(Provenance::DATA | Provenance::UNSET)
            {
                continue;
            }
            if address.doubt().contains(Provenance::INEXACT) && self.run.actual.is_some() {
                self.trace.unsure.insert(self.statement);
            }
            let doubt = self.doubt(item) | address.doubt();
            if self.is_outside(address, length) {
                self.report_stray(address, length, is_write, doubt);
            } else if address.bits % number_bytes as i64 != 0 {
                self.report((self.statement, Class::Misaligned), doubt, 0, |interpreter| {
                    Fault::Misaligned {
                        name: interpreter.regions[usize::from(address.region) - 1].name.clone(),
                        alignment: number_bytes,
                        offset: address.bits,
                    }
                });
            }
        }
        Ok(())
    }

    fn report_stray(&mut self, address: &Value, length: i64, is_write: bool, doubt: Provenance) {
        let place = usize::from(address.region) - 1;
        let region = &self.regions[place];
        let (byte, distance, doubt) = if address.bits < 0 {
            (address.bits, address.bits.unsigned_abs(), doubt)
        } else {
            let last = address.bits.saturating_add(length - 1);
            let distance = last as u64 + 1 - region.bytes.unwrap_or(0) as u64;
            (last, distance, doubt | Provenance::guessed_if(region.is_length_guessed))
        };
        let outside = match region.space {
            Space::Argument(parameter) if distance <= GUARD_BYTES as u64 => {
                Outside::Buffer(parameter)
            }
            Space::Argument(parameter) => Outside::GuardZones(parameter),
            _ => Outside::Array,
        };
        let class = Class::Stray { is_read: !is_write, outside };
        self.report((self.statement, class), doubt, distance, |interpreter| {
            let region = &interpreter.regions[place];
            let element_bytes = region.element.bytes().max(1) as i64;
            Fault::OutsideArray {
                name: region.name.clone(),
                is_write,
                index: byte.div_euclid(element_bytes),
                length: region.bytes.map(|bytes| bytes as i64 / element_bytes),
            }
        });
    }

    fn parameter_of_region(&self, region: u16) -> Option<usize> {
        let arguments = self.run.arguments.iter().enumerate();
        arguments
            .filter(|(_, argument)| !matches!(argument, Passed::Values(_)))
            .nth(usize::from(region) - 1)
            .map(|(place, _)| place)
    }

    pub(super) fn note_access(
        &mut self,
        key: AccessKey,
        address: &Value,
        length: i64,
        number_bytes: usize,
    ) {
        let statement = self.statement;
        self.trace.uses.index |= address.inputs;
        if address.origin.contains(Provenance::STORED_INDEX) {
            self.trace.uses.stored_index |= address.inputs;
        }
        let accesses = self
            .trace
            .accesses
            .entry(key)
            .or_insert_with(|| Accesses::new(statement, number_bytes));
        accesses.add(address, length);
    }
}
