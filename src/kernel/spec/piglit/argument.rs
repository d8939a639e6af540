//! Reads piglit's `arg_in` and `arg_out`, such as `0 buffer float[2] 1.5 2.5 tolerance 1 ulp`.

use starpu_machine::api::opencl::{Addressing, Filter, ImageFormat, ImageShape, Sampler};

use super::error::{PiglitError, whole_number};
use crate::kernel::data::{Element, Fill, Number};
use crate::kernel::spec::case::{Case, Expectation, Tolerance};
use crate::kernel::spec::place::Place;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    In,
    Out,
}

pub fn read(
    case: &mut Case,
    text: &str,
    direction: Direction,
    place: &Place,
) -> Result<(), PiglitError> {
    let text = text.replace('[', " [ ").replace(']', " ] ");
    let words: Vec<_> = text.split_whitespace().collect();
    let [position, description @ ..] = &words[..] else {
        return Err(PiglitError::IncompleteArgument);
    };
    let spec = case.argument(position);
    let (type_name, count, values) = match description {
        ["sampler", ..] => {
            spec.sampler = Some(sampler(&words)?);
            return Ok(());
        }
        ["buffer", type_name, "[", count, "]", values @ ..] => {
            (*type_name, whole_number(count)?, values)
        }
        ["image", type_name, values @ ..] => {
            let width = whole_number(property(&words, "image_width")?)?;
            let height = whole_number(property(&words, "image_height")?)?;
            spec.image = Some((ImageShape::Plane(width, height), image_format(&words)?));
            (*type_name, width.saturating_mul(height), values)
        }
        [type_name, values @ ..] => (*type_name, 1, values),
        [] => return Err(PiglitError::IncompleteArgument),
    };
    let element =
        Element::parse(type_name).ok_or_else(|| PiglitError::UnknownType(type_name.into()))?;
    let fill = fill(values, element, count)?;

    spec.place = Some(place.clone());
    // An argument that goes both in and out has the size and the type of its input.
    if direction == Direction::In || spec.fill.is_none() {
        spec.extent = Some(vec![count]);
        spec.element = Some(element);
    }
    match direction {
        Direction::In => spec.fill = Some(fill),
        Direction::Out => {
            let tolerance = tolerance(&words)?;
            spec.expect = Some(Expectation { fill, element: Some(element), tolerance });
        }
    }
    Ok(())
}

/// Returns the word after `key`.
fn property<'a>(words: &[&'a str], key: &'static str) -> Result<&'a str, PiglitError> {
    let mut from_key = words.iter().skip_while(|word| **word != key);
    from_key.nth(1).copied().ok_or(PiglitError::MissingProperty(key))
}

fn sampler(words: &[&str]) -> Result<Sampler, PiglitError> {
    let addressing = match property(words, "addressing_mode")? {
        "NONE" => Addressing::None,
        "CLAMP_TO_EDGE" => Addressing::ClampToEdge,
        "CLAMP" => Addressing::Clamp,
        "REPEAT" => Addressing::Repeat,
        "MIRRORED_REPEAT" => Addressing::MirroredRepeat,
        other => return Err(PiglitError::UnknownAddressing(other.into())),
    };
    let filter = match property(words, "filter_mode")? {
        "LINEAR" => Filter::Linear,
        _ => Filter::Nearest,
    };
    Ok(Sampler { normalized: property(words, "normalized_coords")? != "0", addressing, filter })
}

fn image_format(words: &[&str]) -> Result<ImageFormat, PiglitError> {
    let order = property(words, "image_channel_order")?;
    let data_type = property(words, "image_channel_data_type")?;
    ImageFormat::from_names(order, data_type).ok_or(PiglitError::UnknownImageFormat)
}

/// The values end where the argument's properties begin.
fn fill(words: &[&str], element: Element, count: usize) -> Result<Fill, PiglitError> {
    let end = words.iter().position(|word| ["tolerance", "image_type"].contains(word));
    let numbers = |words: &[&str]| {
        words.iter().map(|word| number(word, element)).collect::<Result<Vec<_>, _>>()
    };
    match &words[..end.unwrap_or(words.len())] {
        [] => Err(PiglitError::NoValues),
        [word] if word.eq_ignore_ascii_case("null") => Ok(Fill::Null),
        [word] if word.eq_ignore_ascii_case("random") => Ok(Fill::Random(None)),
        [word, cycle @ ..] if word.eq_ignore_ascii_case("repeat") && !cycle.is_empty() => {
            Ok(Fill::Repeat(numbers(cycle)?))
        }
        list if list.len() == count.saturating_mul(element.lanes) => Ok(Fill::List(numbers(list)?)),
        list => Err(PiglitError::WrongValueCount { count, element, values: list.len() }),
    }
}

/// As in C, an integer with a leading 0 is octal, and one that is too large wraps around.
fn number(text: &str, element: Element) -> Result<Number, PiglitError> {
    let may_be_octal =
        !element.scalar.is_float() && text.trim_start_matches(['-', '+']).starts_with('0');
    let number = match i128::from_str_radix(text, 8) {
        Ok(octal) if may_be_octal => Number::Integer(octal),
        _ => Number::parse(text)?,
    };
    Ok(element.scalar.wrap(number))
}

fn tolerance(words: &[&str]) -> Result<Tolerance, PiglitError> {
    let Ok(amount) = property(words, "tolerance") else { return Ok(Tolerance::default()) };
    if words.last() == Some(&"ulp") {
        return Ok(Tolerance { ulps: whole_number(amount)? as u64, ..Tolerance::default() });
    }
    Ok(Tolerance::new(Number::parse(amount)?.as_f64(), 0.0, 0)?)
}
