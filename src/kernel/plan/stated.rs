//! Makes an argument from what a case states about it, and refuses what does not suit the kernel.

use std::sync::Arc;

use starpu_machine::api::opencl::{AddressSpace, ImageFormat, ImageShape, Parameter};

use super::argument::{Argument, Role};
use super::error::ArgumentError;
use super::launch_size::product;
use super::meaning::{Meaning, Models};
use super::stated_fields::FieldValues;
use crate::kernel::data::{Element, Fill};
use crate::kernel::execute::ParameterType;
use crate::kernel::source::Scalar;
use crate::kernel::spec::{ArgumentSpec, FieldSpec};

/// The element of an argument whose type was not looked into, or that has no values.
const BYTE: Element = Element::opaque(1);
const RGBA_CHANNELS: usize = 4;

/// The argument's `data` stays empty if the case gives it no length. It is shared with `earlier`,
/// if that has the same.
pub fn argument(
    parameter: &Parameter,
    declared: ParameterType,
    spec: &ArgumentSpec,
    models: &Models,
    seed: u64,
    earlier: Option<&Argument>,
) -> Result<Argument, ArgumentError> {
    if !suits_declared_type(parameter, declared, spec) {
        return Err(ArgumentError::WrongType { declared: parameter.type_name.clone() });
    }
    let (role, default_element) = role_and_element(parameter, declared, spec, models)?;
    let element = spec.element.unwrap_or(default_element);
    let mut notes = Vec::new();
    let (mut fields, mut expected_fields) = (Vec::new(), Vec::new());
    let mut guessed_bytes =
        vec![(spec.fill.is_none() && spec.sampler.is_none()) || spec.is_fill_guess];
    for FieldSpec { path, fill, is_guess, expect } in &spec.fields {
        let mut values = |fill| FieldValues::new(element, path, fill, seed, &mut notes);
        if let Some(field) = fill.as_ref().map(&mut values).transpose()? {
            guessed_bytes.resize(element.bytes(), guessed_bytes[0]);
            field.slots.iter().for_each(|slot| {
                guessed_bytes[slot.offset..][..slot.scalar.bytes()].fill(*is_guess)
            });
            fields.push(field);
        }
        if let Some(expect) = expect {
            expected_fields.push((values(&expect.fill)?, expect.tolerance));
        }
    }
    let is_open_buffer = matches!(role, Role::Buffer { .. }) && spec.fill.is_none();
    let listed = fields.iter().find_map(FieldValues::count).filter(|_| is_open_buffer);
    let count = stated_count(role, element, spec)?.or(listed);
    let fill = spec.fill.clone().unwrap_or(Fill::Random(None));

    // A list of pixels does not tell an image's width from its height.
    let has_length = count.is_some() || (fill.has_length() && !matches!(role, Role::Image { .. }));
    // A file is read again for the sake of its notes.
    let has_same_data = |other: &&Argument| {
        other.is_buffer()
            && other.fields.is_empty()
            && !fill.has_length()
            && (other.element, Some(other.count), other.seed, &other.fill)
                == (element, count, seed, &fill)
    };
    let data = match earlier.filter(has_same_data) {
        Some(earlier) => earlier.data.clone(),
        None if has_length => Arc::new(fill.generate(element, count, seed, &mut notes)?),
        None => Arc::default(),
    };
    let is_integer =
        matches!(role, Role::Value) && !element.scalar.is_float() && !element.is_struct;
    Ok(Argument {
        name: parameter.name.clone(),
        role,
        element,
        fill,
        guessed_values: spec.fill.is_none() && spec.sampler.is_none(),
        guessed_count: data.is_empty(),
        guessed_bytes,
        is_count_guess: data.is_empty() || spec.is_count_guess,
        guessed_fields: None,
        guessed_type: false,
        count: data.len() / element.bytes(),
        data,
        notes,
        is_size: is_integer && models.meaning(&parameter.name) == Meaning::Size,
        expected: None,
        fields,
        expected_fields,
        is_retyped: spec.element.is_some(),
        save: spec.save.clone(),
        is_scratch: spec.is_scratch,
        seed,
    })
}

/// A driver might accept an argument of the wrong kind or size, and then misread it.
fn suits_declared_type(
    parameter: &Parameter,
    declared: ParameterType,
    spec: &ArgumentSpec,
) -> bool {
    if matches!(declared, ParameterType::Data(element) if element == BYTE) {
        true
    } else if spec.image.is_some() {
        matches!(declared, ParameterType::Image(ImageShape::Plane(..)))
    } else if spec.sampler.is_some() {
        matches!(declared, ParameterType::Sampler)
    } else if let ParameterType::Data(declared) = declared
        && let Some(stated) = spec.element
        && parameter.space == AddressSpace::Private
    {
        declared.bytes() == stated.bytes()
    } else {
        true
    }
}

fn role_and_element(
    parameter: &Parameter,
    declared: ParameterType,
    spec: &ArgumentSpec,
    models: &Models,
) -> Result<(Role, Element), ArgumentError> {
    let writable = !parameter.read_only;
    if let Some((shape, format)) = spec.image {
        return Ok((Role::Image { shape, format, writable }, BYTE));
    }
    match declared {
        ParameterType::Image(default_shape) => {
            let channel = spec
                .element
                .map_or_else(|| models.outline.pixel(&parameter.name), |element| element.scalar);
            let shape = match &spec.extent {
                Some(extent) => resized(default_shape, extent)?,
                None => default_shape,
            };
            let role = Role::Image { shape, format: rgba_format(channel), writable };
            Ok((role, Element::of(channel, RGBA_CHANNELS)))
        }
        ParameterType::Data(element) if spec.sampler.is_none() => {
            Ok((data_role(parameter, spec), element))
        }
        _ => Ok((Role::Sampler(spec.sampler.unwrap_or_default()), BYTE)),
    }
}

fn data_role(parameter: &Parameter, spec: &ArgumentSpec) -> Role {
    match parameter.space {
        AddressSpace::Private => Role::Value,
        AddressSpace::Local => Role::Local,
        space => {
            if spec.fill == Some(Fill::Null) {
                return Role::NullBuffer;
            }
            let is_global = space == AddressSpace::Global;
            Role::Buffer { writable: is_global && !parameter.read_only, is_global }
        }
    }
}

fn stated_count(
    role: Role,
    element: Element,
    spec: &ArgumentSpec,
) -> Result<Option<usize>, ArgumentError> {
    let count = spec.extent.as_deref().map(product);
    match role {
        Role::Value if count.is_some_and(|count| count > 1) => Err(ArgumentError::CountOnValue),
        Role::Value => Ok(spec.fill.is_some().then_some(1)),
        Role::Local if spec.fill.as_ref().is_some_and(|fill| *fill != Fill::Null) => {
            Err(ArgumentError::ValuesForLocal { name: spec.name.clone() })
        }
        Role::Sampler(_) if spec.fill.is_some() || count.is_some() => {
            Err(ArgumentError::ValuesForSampler)
        }
        Role::Image { format, .. } if format.pixel_bytes() != element.bytes() => {
            Err(ArgumentError::WrongPixelSize(element))
        }
        Role::Image { shape, .. } => Ok(count.is_some().then(|| product(&shape.extent()))),
        _ => Ok(count),
    }
}

fn rgba_format(channel: Scalar) -> ImageFormat {
    let data_type = match channel {
        Scalar::Float(_) => "FLOAT",
        Scalar::Signed(_) => "SIGNED_INT32",
        Scalar::Unsigned(_) | Scalar::Bool => "UNSIGNED_INT32",
    };
    ImageFormat::from_names("RGBA", data_type).expect("a known format")
}

fn resized(shape: ImageShape, extent: &[usize]) -> Result<ImageShape, ArgumentError> {
    if extent.len() != shape.dimensions() {
        return Err(ArgumentError::WrongImageDimensions { example: shape.sizes().to_vec() });
    }
    Ok(shape.with_extent([0, 1, 2].map(|axis| *extent.get(axis).unwrap_or(&1))))
}
