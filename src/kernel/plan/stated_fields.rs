//! The values that a case gives to single fields of a struct, or expects of them.

use super::error::ArgumentError;
use crate::kernel::data::{Element, Fill, FillError, Number, Slot};

/// The values of one field, in one struct or in each of a buffer's.
#[derive(Clone, Debug)]
pub struct FieldValues {
    pub path: String,
    pub fill: Fill,
    pub slots: Vec<&'static Slot>,
    /// The numbers of a list or a file, which are read only once.
    listed: Option<Vec<u8>>,
    seed: u64,
}

impl FieldValues {
    pub(super) fn new(
        element: Element,
        path: &str,
        fill: &Fill,
        seed: u64,
        notes: &mut Vec<String>,
    ) -> Result<Self, ArgumentError> {
        let layout = element.layout.ok_or_else(|| match element.is_struct {
            true => ArgumentError::UnknownFields,
            false => ArgumentError::NotAStruct { field: path.into(), element },
        })?;
        let slots = layout.field(path)?;
        if slots.iter().any(|slot| slot.scalar != slots[0].scalar) {
            return Err(ArgumentError::MixedField { example: slots[0].name.clone() });
        }
        // Two random fields must not hold the same numbers.
        let seed = seed.wrapping_add((slots[0].offset as u64 + 1) << 32);
        let mut field = Self { path: path.into(), fill: fill.clone(), slots, listed: None, seed };
        if fill.has_length() {
            let listed = fill.generate(field.number(), None, seed, notes);
            field.listed = Some(listed.map_err(|cause| field.blame(cause))?);
        }
        Ok(field)
    }

    fn number(&self) -> Element {
        Element::of(self.slots[0].scalar, 1)
    }

    fn blame(&self, cause: FillError) -> ArgumentError {
        ArgumentError::Field { path: self.path.clone(), cause }
    }

    /// How many structs its list is for. A list for just one is repeated in all of them.
    pub fn count(&self) -> Option<usize> {
        let numbers = self.listed.as_ref()?.len() / self.number().bytes();
        (numbers > self.slots.len()).then_some(numbers / self.slots.len())
    }

    /// Sets the field in each struct of `data`.
    pub fn write(&self, element: Element, data: &mut [u8]) -> Result<(), ArgumentError> {
        let number = self.number();
        let wanted = data.len() / element.bytes() * self.slots.len();
        let made;
        let values = match &self.listed {
            Some(listed) => listed,
            None => {
                made = self.fill.generate(number, Some(wanted), self.seed, &mut Vec::new());
                &made.map_err(|cause| self.blame(cause))?
            }
        };
        let given = values.len() / number.bytes();
        if given != wanted && given != self.slots.len() {
            return Err(self.blame(FillError::WrongCount { given, wanted, element: number }));
        }
        let mut values = values.chunks_exact(number.bytes()).cycle();
        for one in data.chunks_exact_mut(element.bytes()) {
            for (slot, value) in self.slots.iter().zip(&mut values) {
                slot.of_mut(one).copy_from_slice(value);
            }
        }
        Ok(())
    }

    /// The number that it puts at this offset of a single struct.
    pub(super) fn number_at(&self, offset: usize, element: Element) -> Option<Number> {
        let slot = self.slots.iter().find(|slot| slot.offset == offset)?;
        let mut data = vec![0; element.bytes()];
        self.write(element, &mut data).ok()?;
        Some(slot.scalar.decode(slot.of(&data)))
    }
}
