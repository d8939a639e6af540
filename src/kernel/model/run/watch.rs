//! Watches each access to memory: notes it in the trace, and reports what is wrong with it.

use super::place::Place;

use super::memory::Space;
use super::races::{Clash, Touch, TouchKind};
use super::trace::{AccessKey, Accessed, Accesses, Fault, RaceKind, Site};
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
        }
    }

    pub(super) fn report_clash(&mut self, clash: Option<Clash>, address: &Value) {
        let Some(Clash(kind, other)) = clash else { return };
        // A lost update shows first as a read during another's write, which says less.
        if kind == RaceKind::LostUpdate
            && matches!(
                self.trace.faults.get(&self.statement),
                Some(Fault::Race { kind: RaceKind::ReadAndWrite { .. }, .. })
            )
        {
            self.trace.faults.remove(&self.statement);
        }
        self.report(|interpreter| {
            let region = &interpreter.regions[usize::from(address.region) - 1];
            let index = address.bits.div_euclid(region.element.bytes().max(1) as i64);
            Fault::Race { name: region.name.clone(), index, kind, other }
        });
    }

    /// Whether `length` bytes at an address lie outside a variable, or before local memory.
    pub(super) fn is_outside(&self, address: &Value, length: i64) -> bool {
        let region = &self.regions[usize::from(address.region) - 1];
        let is_past_end =
            region.bytes.is_some_and(|bytes| address.bits.saturating_add(length) > bytes as i64);
        !matches!(region.space, Space::Argument(_)) && (address.bits < 0 || is_past_end)
    }

    /// Notes accesses to buffers, and checks those to variables.
    pub(super) fn record(
        &mut self,
        place: &Place,
        slots: &[Slot],
        addresses: &[Value],
        site: Site,
        is_write: bool,
    ) -> Result<()> {
        let length =
            slots.iter().map(|slot| slot.offset + slot.primitive.bytes()).max().unwrap_or(1) as i64;
        let number_bytes = slots.first().map_or(1, |slot| slot.primitive.bytes());
        for address in addresses {
            self.require_set(address);
            let Some(region) = self.regions.get(usize::from(address.region).wrapping_sub(1)) else {
                return unsupported("a pointer that was made from a number, or never set");
            };
            self.trace.data_overruns_array |= address.origin.contains(Provenance::DATA)
                && region.bytes.is_some_and(|bytes| address.bits >= bytes as i64);
            let is_certain = !address.origin.intersects(Provenance::DATA | Provenance::UNSET);
            let (name, element_bytes) =
                (|| region.name.clone(), region.element.bytes().max(1) as i64);
            let fault = if !is_certain || self.trace.faults.contains_key(&self.statement) {
                None
            } else if self.is_outside(address, length) {
                let end = if address.bits < 0 {
                    address.bits
                } else {
                    address.bits.saturating_add(length - 1)
                };
                let length = region.bytes.map(|bytes| bytes as i64 / element_bytes);
                Some(Fault::OutsideArray {
                    name: name(),
                    is_write,
                    index: end.div_euclid(element_bytes),
                    length,
                })
            } else if address.bits % number_bytes as i64 != 0 {
                Some(Fault::Misaligned {
                    name: name(),
                    alignment: number_bytes,
                    offset: address.bits,
                })
            } else {
                None
            };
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
            if let Some(fault) = fault {
                self.report(|_| fault);
            }
        }
        Ok(())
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
        let accesses = self
            .trace
            .accesses
            .entry(key)
            .or_insert_with(|| Accesses::new(statement, number_bytes));
        accesses.add(address, length);
    }
}
