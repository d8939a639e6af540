//! Guesses the values and the length that a case leaves open for an argument.

use std::sync::Arc;

use starpu_machine::api::opencl::ImageShape;

use super::argument::{Argument, Role};
use super::error::ArgumentError;
use super::launch_size::{LaunchSize, product};
use super::meaning::{Meaning, Models};
use crate::kernel::data::{Fill, Number};
use crate::kernel::spec::ArgumentSpec;

/// A guessed buffer has this many elements: enough for a guessed launch's size squared, or for a
/// small stride.
const ROOMY_ELEMENTS: usize = 1 << 16;
/// A buffer of large structs gets fewer elements, so as to stay within this.
pub const ROOMY_BYTES: usize = 64 << 20;
/// A float is often a factor, and a factor of 1 would change nothing.
pub const GUESSED_FLOAT: f64 = 0.5;
/// Loops may be nested, so each is kept short.
pub const LOOP_SIZE: u8 = 16;

/// What the guesses for one argument follow from.
pub struct Guesser<'a> {
    pub models: &'a Models<'a>,
    pub size: &'a LaunchSize,
    /// The axis of which the argument is the size, if it is one.
    pub axis: Option<usize>,
    pub max_bytes: u64,
    /// How long the model expects that the buffer must be.
    pub needed_bytes: u64,
}

impl Guesser<'_> {
    /// Gives a scalar its value, if the case gave it none.
    pub fn choose_value(&self, argument: &mut Argument) {
        if argument.is_value() && argument.guessed_values {
            argument.fill = Fill::single(self.value(argument));
        }
    }

    /// Gives an argument its length and its data.
    pub fn complete(
        &self,
        argument: &mut Argument,
        spec: &ArgumentSpec,
    ) -> Result<(), ArgumentError> {
        let is_output = spec.is_output();
        if (is_output || !argument.expected_fields.is_empty()) && !argument.has_contents() {
            return Err(ArgumentError::NotAnOutput);
        }
        if !argument.guessed_count {
            return Ok(());
        }
        argument.count = match &mut argument.role {
            Role::Buffer { .. } | Role::Local => self.buffer_length(argument.element.bytes()),
            Role::Image { shape, .. } => {
                // An image that is compared or loaded must have exactly the problem's size.
                *shape = if is_output || argument.fill.has_length() {
                    self.image_of_problem(*shape)
                } else {
                    self.image_holding_launch(*shape)
                };
                product(&shape.extent())
            }
            _ => 1,
        };
        let data = argument
            .fill
            .generate(argument.element, Some(argument.count), argument.seed, &mut argument.notes)
            .map_err(|cause| argument.blame_guessed_size(cause.into()))?;
        argument.data = Arc::new(data);
        Ok(())
    }

    fn value(&self, argument: &Argument) -> Number {
        let element = argument.element;
        if element.is_struct {
            return Number::Integer(0);
        }
        if element.scalar.is_float() {
            return Number::Real(GUESSED_FLOAT);
        }
        let largest_signed = (1 << (8 * element.scalar.bytes() - 1)) - 1;
        Number::Integer(match self.models.meaning(&argument.name) {
            Meaning::LoopSize => LOOP_SIZE.into(),
            Meaning::Size | Meaning::InnerSize => {
                (self.size.problem[self.axis.unwrap_or(0)] as i128).min(largest_signed)
            }
            Meaning::Offset => 0,
            Meaning::Other => 1,
        })
    }

    fn buffer_length(&self, element_bytes: usize) -> usize {
        let items = product(&self.size.work.global).max(product(&self.size.problem));
        // The model runs only some of the work-items, and on other data.
        let needed =
            self.needed_bytes.saturating_mul(2).min(ROOMY_BYTES as u64) as usize / element_bytes;
        let usual = ROOMY_ELEMENTS.min(ROOMY_BYTES / element_bytes).max(items);
        let roomy = if self.needed_bytes > (usual * element_bytes / 2) as u64
            && self.needed_bytes > (items * element_bytes) as u64
        {
            needed.max(usual)
        } else {
            usual
        };
        roomy.min((self.max_bytes / element_bytes as u64).max(1) as usize)
    }

    fn image_of_problem(&self, shape: ImageShape) -> ImageShape {
        shape.with_extent([0, 1, 2].map(|axis| *self.size.problem.get(axis).unwrap_or(&1)))
    }

    /// Enlarges an image that has as many dimensions as the launch, to a pixel for each work-item.
    fn image_holding_launch(&self, shape: ImageShape) -> ImageShape {
        let mut extent = shape.extent();
        if self.size.problem.len() == shape.dimensions() {
            for (side, &items) in extent.iter_mut().zip(&self.size.work.global) {
                *side = items.max(*side);
            }
        }
        shape.with_extent(extent)
    }
}
