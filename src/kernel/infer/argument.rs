//! One argument of a plan.

use std::path::PathBuf;
use std::sync::Arc;

use starpu_machine::api::opencl::{ImageFormat, ImageShape, Sampler};
use starpu_machine::units::sizes;

use super::error::ArgumentError;
use crate::kernel::data::{Element, Fill};
use crate::kernel::spec::Expectation;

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
    pub guessed_values: bool,
    pub guessed_count: bool,
    /// Words for a struct's guessed fields, whose fill is only bytes.
    pub guessed_fields: Option<String>,
    /// Whether it is a `void` buffer whose element is the type that the code accesses it as.
    pub guessed_type: bool,
    /// Whether it is an integer that seems to be a count, a size or a stride.
    pub is_size: bool,
    pub expected: Option<Expected>,
    pub save: Option<PathBuf>,
    pub(super) seed: u64,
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
        let has_guess = self.guessed_count || (self.guessed_values && self.expected.is_none());
        match self.role {
            Role::Value if self.guessed_values => Some(format!("{name}={fill}")),
            Role::Buffer { .. } if has_guess => Some(format!("{name}[{count}]={fill}")),
            Role::Local if self.guessed_count => Some(format!("{name}[{count}] local")),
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
