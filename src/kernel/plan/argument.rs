//! One argument of a plan.

use std::path::PathBuf;
use std::sync::Arc;

use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler};
use starpu_machine::units::sizes;

use super::error::ArgumentError;
use super::fields::in_braces;
use super::stated_fields::FieldValues;
use crate::kernel::data::{Element, Fill, Slot};
use crate::kernel::spec::{Expectation, Tolerance};

/// How an argument is passed to the kernel.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Value,
    /// `is_global` is false for a buffer in constant memory.
    Buffer {
        writable: bool,
        is_global: bool,
    },
    NullBuffer,
    Local,
    Image {
        shape: ImageShape,
        format: ImageFormat,
        writable: bool,
    },
    Sampler(Sampler),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: String,
    pub role: Role,
    pub element: Element,
    pub fill: Fill,
    /// Its bytes before the launch. They are shared, so that a plan is cheap to clone.
    pub data: Arc<Vec<u8>>,
    /// How many elements `data` has, or had before it was released.
    pub count: usize,
    /// What was left out of its data files.
    pub notes: Vec<String>,
    /// Whether the case leaves its values open, and its length.
    pub guessed_values: bool,
    pub guessed_count: bool,
    /// Whether each byte of an element is a guess, be it left open or given as one. If they are all
    /// alike, there is one entry.
    pub guessed_bytes: Vec<bool>,
    /// Whether its length is left open, or given as a guess.
    pub is_count_guess: bool,
    /// Words for a struct's guessed fields, whose fill is only bytes.
    pub guessed_fields: Option<String>,
    /// Whether it is a `void` buffer whose element is the type that the code accesses it as.
    pub guessed_type: bool,
    /// Whether it is an integer that seems to be a count, a size or a stride.
    pub is_size: bool,
    pub expected: Option<Expected>,
    /// These are written over whatever `fill` gives.
    pub fields: Vec<FieldValues>,
    pub expected_fields: Vec<(FieldValues, Tolerance)>,
    /// Whether the case gives it a type in place of the declared one.
    pub is_retyped: bool,
    pub save: Option<PathBuf>,
    pub is_scratch: bool,
    pub seed: u64,
}

/// What an argument must hold after the launch. The values are not kept, so that they take no
/// memory meanwhile: [`Argument::expected_data`] makes them again.
#[derive(Clone, Debug)]
pub struct Expected {
    pub stated: Expectation,
    pub element: Element,
    pub(super) length: ExpectedLength,
    /// Values that came through a pipe cannot be made again, and so are kept.
    pub(super) streamed: Option<Arc<Vec<u8>>>,
}

/// How many elements, from a buffer's start, are compared.
#[derive(Clone, Debug)]
pub(super) enum ExpectedLength {
    Exactly(usize),
    /// Neither the buffer nor the values have a stated length. The comparison then covers the
    /// problem and all that the kernel wrote, unless the kernel seems to be a reduction.
    OpenEnded {
        problem: usize,
        /// The numbers of results that a reduction may leave, in rising order.
        reduction_lengths: Vec<usize>,
    },
}

impl Argument {
    pub fn is_value(&self) -> bool {
        matches!(self.role, Role::Value)
    }

    pub fn is_buffer(&self) -> bool {
        matches!(self.role, Role::Buffer { .. })
    }

    /// Whether it is a buffer or an image, and so has contents on the device.
    pub fn has_contents(&self) -> bool {
        matches!(self.role, Role::Buffer { .. } | Role::Image { .. })
    }

    pub fn has_guessed_bytes(&self) -> bool {
        self.guessed_bytes.contains(&true)
    }

    pub fn is_writable(&self) -> bool {
        matches!(
            self.role,
            Role::Buffer { writable: true, .. } | Role::Image { writable: true, .. }
        )
    }

    /// Counts the elements up to the last one that the kernel changed.
    pub fn written_length(&self, after: &[u8]) -> usize {
        let last = self.data.iter().zip(after).rposition(|(before, after)| before != after);
        last.map_or(0, |byte| byte / self.element.bytes() + 1)
    }

    /// How many elements mean something. A buffer of guessed length has room to spare.
    pub fn used_length(&self, after: &[u8], problem_items: usize) -> usize {
        if self.is_buffer() && self.guessed_count {
            self.written_length(after).max(problem_items).min(self.count)
        } else {
            self.count
        }
    }

    /// The number that the case gives to the field at this offset.
    pub(super) fn stated_field(&self, offset: usize) -> Option<f64> {
        let mut numbers =
            self.fields.iter().filter_map(|field| field.number_at(offset, self.element));
        numbers.next_back().map(|number| number.as_f64())
    }

    /// Writes the stated fields into its data, and leaves only the others to be shown as guesses.
    pub(super) fn set_fields(&mut self) -> Result<(), ArgumentError> {
        let Some(layout) = self.element.layout.filter(|_| !self.fields.is_empty()) else {
            return Ok(());
        };
        for field in &self.fields {
            field.write(self.element, &mut Arc::make_mut(&mut self.data)[..])?;
        }
        let is_open = |slot: &&Slot| self.fields.iter().all(|field| !field.slots.contains(slot));
        self.guessed_values &= layout.slots.iter().any(|slot| is_open(&slot));
        let is_guess = |slot: &&Slot| self.guessed_bytes[slot.offset];
        let show = |slot: &Slot| format!("{}={}", slot.name, slot.scalar.show(slot.of(&self.data)));
        let open: Vec<_> = layout.slots.iter().filter(is_guess).map(show).collect();
        if open.is_empty() {
            self.guessed_bytes = vec![false];
        }
        if self.is_value() {
            self.guessed_fields = Some(in_braces(open));
        } else {
            let words = match (open.is_empty(), &self.guessed_fields) {
                (true, _) => "the stated fields",
                (false, Some(_)) => "random fields beside the stated ones",
                (false, None) => "zeroed fields beside the stated ones",
            };
            self.guessed_fields = Some(words.into());
        }
        Ok(())
    }

    /// Returns the value of an argument that is a size, once that is known and if it is above 0.
    pub fn size(&self) -> Option<usize> {
        if !self.is_size {
            return None;
        }
        let first = self.element.values(&self.data).next()?;
        let size = self.element.scalar.decode(first).as_f64() as usize;
        (size > 0).then_some(size)
    }

    /// Describes what was guessed, in the words of the flag that would state it.
    pub(super) fn assumption(&self) -> Option<String> {
        let Self { name, element, count, .. } = self;
        let is_zeroed = element.is_struct && self.guessed_values;
        let plain = if is_zeroed { "zeroed".into() } else { self.fill.to_string() };
        let mut fill = self.guessed_fields.clone().unwrap_or(plain);
        if self.guessed_type {
            fill += &format!(" (as {element})");
        }
        let is_guess = self.has_guessed_bytes() && !matches!(self.fill, Fill::Given(_));
        let has_guess = self.is_count_guess || (is_guess && self.expected.is_none());
        match self.role {
            Role::Value if is_guess => Some(format!("{name}={fill}")),
            Role::Buffer { .. } if has_guess => Some(format!("{name}[{count}]={fill}")),
            Role::Local if self.is_count_guess => Some(format!("{name}[{count}] local")),
            Role::Image { shape, .. } if has_guess => {
                Some(format!("{name}[{}]={fill} ({element} pixels)", sizes(&shape.sizes())))
            }
            Role::Sampler(_) if self.guessed_values => {
                Some(format!("{name}: nearest, clamped to the edge"))
            }
            _ => None,
        }
    }

    /// If an image's size was guessed, that is the likely reason why its values do not fit.
    pub(super) fn blame_guessed_size(&self, cause: ArgumentError) -> ArgumentError {
        match self.role {
            Role::Image { shape, .. } if self.guessed_count => {
                ArgumentError::UnderGuessedImageSize {
                    cause: cause.into(),
                    name: self.name.clone(),
                    guess: shape.sizes().to_vec(),
                }
            }
            _ => cause,
        }
    }
}
