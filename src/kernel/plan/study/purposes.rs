//! The numbers that a caller passes to a kernel, and what each is for.

use super::names::{self, Named};
use crate::kernel::interpret::Inputs;
use crate::kernel::source::syntax::as_written;
use crate::kernel::source::{INT, Outline, Parameter, Scalar, Type};
use crate::kernel::trace::Uses;

/// A struct behind a pointer that has more numbers than this is data, and not the kernel's
/// settings.
const MAX_SETTINGS: usize = 64;
const IMAGE_SIDES: [&str; 3] = ["width", "height", "depth"];

/// A scalar argument, a vector's lane, a struct's field, or one side of the kernel's images.
#[derive(Clone, Debug)]
pub struct Input {
    /// Like `n`, `params.gain` or `size.s0`.
    pub name: String,
    /// `None` for a side of the images, which all have the same size.
    pub parameter: Option<usize>,
    /// Where it lies in its argument, in bytes.
    pub offset: usize,
    pub scalar: Scalar,
    pub purpose: Purpose,
    /// The axis whose work-items it limits.
    pub axis: Option<usize>,
    /// What it must be a multiple of, as an offset in bytes must be of its type's size.
    pub granule: i64,
    /// The constant that the code divides it by, or 1.
    pub(super) scale: i64,
    /// Values that depend on it carry this bit. Floats have none, nor do integers after the 64th.
    pub(super) bit: Inputs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    /// A count that limits an index or a loop.
    Size,
    /// The distance between rows, which must be at least as long as a row.
    Stride,
    Offset,
    /// A radius, a border or a pivot's index, which must be well below the sizes.
    Small,
    /// An integer that takes no part in any index, such as a mode.
    Switch,
    Real,
}

impl Input {
    pub fn is_in(&self, inputs: Inputs) -> bool {
        self.bit & inputs != 0
    }

    /// The nearest value that its type holds.
    pub fn fitted(&self, value: f64) -> f64 {
        if self.scalar.is_float() { value } else { value.min(*self.scalar.range().end() as f64) }
    }

    /// The least value from `value` on that keeps addresses aligned.
    pub fn aligned(&self, value: f64) -> f64 {
        if self.granule > 1 {
            (value / self.granule as f64).ceil() * self.granule as f64
        } else {
            value
        }
    }

    /// A size that the code divides into blocks must not come to none, or a countdown of them
    /// wraps.
    pub(super) fn at_least_a_block(&self, value: f64) -> f64 {
        if self.purpose == Purpose::Size { value.max(self.scale as f64) } else { value }
    }

    /// The name that the code uses for it: a field's own, or for a lane, its vector's.
    pub fn identifier(&self) -> &str {
        names::without_owner(&self.name).split('[').next().unwrap_or_default()
    }

    /// What the code does with an integer counts for more than its name.
    pub(super) fn purpose_by(&self, uses: &Uses) -> Purpose {
        let is = |inputs| self.is_in(inputs);
        let is_added = is(uses.addend | uses.subtrahend | uses.subscript);
        let is_in_index = is(uses.index | uses.limit);
        // A width is subtracted too, to reach the row above.
        let is_width =
            is(uses.limit) && is(uses.factor) && is(uses.item_limit) && !is(uses.negated);
        match names::meaning(&self.name) {
            _ if self.scalar.is_float() => Purpose::Real,
            _ if self.parameter.is_none() => Purpose::Size,
            _ if is(uses.exponent) => Purpose::Small,
            _ if is(uses.array_index) && !is(uses.limit | uses.negated) => Purpose::Switch,
            Named::Small
                if is(uses.factor)
                    && !is_added
                    && !is(uses.limit | uses.negated)
                    && names::is_padded(&self.name) =>
            {
                Purpose::Stride
            }
            Named::Small => Purpose::Small,
            Named::Offset if is(uses.factor) && !is(uses.addend) => Purpose::Stride,
            Named::Offset => Purpose::Offset,
            Named::Stride if !is(uses.limit) => Purpose::Stride,
            Named::Size if is(uses.factor) && !is(uses.limit | uses.divisor | uses.edge) => {
                Purpose::Stride
            }
            Named::Size => Purpose::Size,
            _ if is(uses.item_limit) && names::may_be_count(&self.name) => Purpose::Size,
            _ if is(uses.bitwise) && is_in_index && !is(uses.item_limit) => Purpose::Small,
            _ if is(uses.negated | uses.subtrahend) && is_in_index && !is_width => Purpose::Small,
            _ if is(uses.limit) && (is(uses.factor) || !is_added) => Purpose::Size,
            _ if is(uses.divisor) && is_in_index => Purpose::Size,
            _ if is(uses.factor) && is(uses.index) => Purpose::Stride,
            _ if is_in_index => Purpose::Small,
            _ => Purpose::Switch,
        }
    }
}

pub fn inputs_of(parameters: &[Parameter], outline: &Outline) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (place, parameter) in parameters.iter().enumerate() {
        let passed = match &parameter.parameter_type {
            Type::Pointer(target)
                if !parameter.is_local
                    && holds_settings(target)
                    && outline.reads_only_first(&parameter.name) =>
            {
                target
            }
            Type::Pointer(_) | Type::Image { .. } | Type::Opaque => continue,
            passed => passed,
        };
        let named = names_of_numbers(&parameter.name, passed).into_iter().zip(passed.slots());
        inputs.extend(
            named.map(|(name, slot)| new_input(name, Some(place), slot.offset, slot.scalar)),
        );
    }
    if outline.called().any(|name| name.starts_with("get_image_")) {
        inputs
            .extend(IMAGE_SIDES.map(|side| new_input(format!("the image's {side}"), None, 0, INT)));
    }
    let integers = inputs.iter_mut().filter(|input| !input.scalar.is_float());
    integers.zip(0..Inputs::BITS).for_each(|(input, place)| input.bit = 1 << place);
    for input in &mut inputs {
        input.purpose = input.purpose_by(&Uses::default());
    }
    inputs
}

fn new_input(name: String, parameter: Option<usize>, offset: usize, scalar: Scalar) -> Input {
    Input {
        name,
        parameter,
        offset,
        scalar,
        purpose: Purpose::Switch,
        axis: None,
        granule: 1,
        scale: 1,
        bit: 0,
    }
}

fn holds_settings(target: &Type) -> bool {
    matches!(target, Type::Struct(_)) && target.slot_count() <= MAX_SETTINGS
}

fn names_of_numbers(name: &str, whole: &Type) -> Vec<String> {
    match whole {
        Type::Number(_, lanes @ 2..) => {
            (0..*lanes).map(|lane| format!("{name}.s{lane:x}")).collect()
        }
        Type::Array(element, count) => (0..*count)
            .flat_map(|index| names_of_numbers(&format!("{name}[{index}]"), element))
            .collect(),
        Type::Struct(layout) => layout
            .fields
            .iter()
            .flat_map(|field| {
                names_of_numbers(&format!("{name}.{}", as_written(&field.name)), &field.field_type)
            })
            .collect(),
        _ => vec![name.into()],
    }
}
