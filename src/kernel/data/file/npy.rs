//! Converts between a buffer and NumPy's `.npy` format.

use std::io::{self, Write};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr, WriterBuilder};

use super::records;
use super::shape::Shape;
use crate::kernel::data::MAX_BUFFER_BYTES;
use crate::kernel::data::element::Element;
use crate::kernel::data::number::Number;
use crate::kernel::data::scalar::EncodeError;
use crate::kernel::source::Scalar;

/// Every `.npy` file begins with this.
pub const MAGIC: &[u8] = b"\x93NUMPY";

#[derive(Debug, thiserror::Error)]
pub enum NpyError {
    #[error("it is not a .npy file of plain numbers, or its header is damaged")]
    DamagedHeader,
    #[error("it is not a .npy file: {0}")]
    NotNpy(io::Error),
    #[error("it holds records, not numbers, and the argument is no struct whose fields are known")]
    Records,
    #[error("its records have no number for the field {0}")]
    MissingField(String),
    #[error("its records have more of {0} than the struct has")]
    SpareField(String),
    #[error("it holds {0}, which OpenCL has no type for")]
    UnsupportedType(TypeStr),
    #[error(
        "its shape is {shape:?}, and rows of {row} are not whole elements of {element}; \
         reshape it, or flatten it if the rows are meant to be cut"
    )]
    WrongShape { shape: Vec<usize>, row: usize, element: Element },
    #[error(
        "it holds complex numbers, and the argument is of {0}; save its real part or its magnitudes"
    )]
    Complex(Element),
    #[error("it is cut short")]
    Truncated,
    #[error(
        "its {values} values do not make whole elements of {element}, within the limit on a buffer"
    )]
    WrongSize { values: usize, element: Element },
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

/// Converts the values to `element`'s type. If they have it already, the file's memory is reused.
/// What is left out is described in `notes`.
pub fn parse(
    mut file: Vec<u8>,
    element: Element,
    notes: &mut Vec<String>,
) -> Result<Vec<u8>, NpyError> {
    let (header, body_start) = read_header(&file)?;
    let body = &file[body_start..];
    let shape = Shape {
        sides: header.shape().iter().map(|&side| side as usize).collect(),
        is_fortran: header.order() == Order::Fortran,
    };
    let DType::Plain(stored_type) = header.dtype() else {
        let layout = element.layout.ok_or(NpyError::Records)?;
        return records::parse(&header.dtype(), &shape, body, element, layout, notes);
    };
    let (stored, parts) = scalar_of(&stored_type)?;
    let values = body.len() / stored.bytes();
    if shape.sides.iter().product::<usize>().checked_mul(parts) != Some(values) {
        return Err(NpyError::Truncated);
    } else if parts > 1 && !element.scalar.is_float() {
        return Err(NpyError::Complex(element));
    } else if parts > 1 && element.lanes == 1 {
        notes
            .push(format!("each complex number is two elements of {element}, the real part first"));
    }
    let Some(per_element) = shape.numbers_per_element(parts, element) else {
        let row = shape.sides.iter().rfind(|&&side| side != 1).map_or(1, |side| side * parts);
        return Err(NpyError::WrongShape { shape: shape.sides, row, element });
    };
    let count = values / per_element;
    if !values.is_multiple_of(per_element) || (count * element.bytes()) as u64 > MAX_BUFFER_BYTES {
        return Err(NpyError::WrongSize { values, element });
    } else if per_element != element.lanes {
        notes.push(format!(
            "the last of its {per_element} columns is taken as the padding of {element}"
        ));
    }

    let is_big_endian = stored_type.endianness() == Endianness::Big;
    let has_padding = element.lanes * element.scalar.bytes() != element.bytes();
    if stored == element.scalar && !is_big_endian && !has_padding && shape.is_in_order() {
        file.drain(..body_start);
        file.truncate(values * stored.bytes());
        return Ok(file);
    }
    Ok(element.build(count, |index| {
        let index = index / element.lanes * per_element + index % element.lanes;
        let place = shape.stored_at(index / parts) * parts + index % parts;
        decode(&stored_type, stored, &body[place * stored.bytes()..])
    })?)
}

/// Returns the header, and where the values begin. A header is Latin-1 before version 3 and UTF-8
/// from then on. npyz takes only ASCII, so it gets other characters as Python's escapes.
fn read_header(file: &[u8]) -> Result<(NpyHeader, usize), NpyError> {
    let (bytes, body) = header_bytes(file).ok_or(NpyError::DamagedHeader)?;
    let text: String = match file[MAGIC.len()] {
        ..3 => bytes.iter().copied().map(char::from).collect(),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    if !header_is_safe_to_parse(&text) {
        return Err(NpyError::DamagedHeader);
    }
    let escape =
        |sign: char| if sign.is_ascii() { sign.into() } else { format!("\\U{:08x}", sign as u32) };
    let text: String = text.chars().map(escape).collect();
    let start =
        [&file[..MAGIC.len()], &[2, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()]
            .concat();
    let header = NpyHeader::from_reader(&start[..]).map_err(NpyError::NotNpy)?;
    Ok((header, file.len() - body.len()))
}

/// Reads the number that `bytes` begin with.
pub(super) fn decode(type_code: &TypeStr, scalar: Scalar, bytes: &[u8]) -> Number {
    let mut value = [0; size_of::<u64>()];
    let value = &mut value[..scalar.bytes()];
    value.copy_from_slice(&bytes[..scalar.bytes()]);
    if type_code.endianness() == Endianness::Big {
        value.reverse();
    }
    scalar.decode(value)
}

/// The type of an entry's numbers, and how many it has: a complex one has two.
pub(super) fn scalar_of(stored: &TypeStr) -> Result<(Scalar, usize), NpyError> {
    match (stored.type_char(), stored.size_field() as usize) {
        (TypeChar::Float, size @ (2 | 4 | 8)) => Ok((Scalar::Float(size as u8), 1)),
        (TypeChar::Complex, size @ (8 | 16)) => Ok((Scalar::Float(size as u8 / 2), 2)),
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Ok((Scalar::Signed(size as u8), 1)),
        (TypeChar::Uint | TypeChar::Bool, size @ (1 | 2 | 4 | 8)) => {
            Ok((Scalar::Unsigned(size as u8), 1))
        }
        _ => Err(NpyError::UnsupportedType(stored.clone())),
    }
}

/// npyz trusts a header's length, multiplies the sizes in it without checking for overflow, and
/// takes twice as long for each bracket within another. So the header is checked here first.
fn header_is_safe_to_parse(header: &str) -> bool {
    /// This allows for three levels of records, with arrays in the innermost.
    const MAX_DEPTH: usize = 9;

    // With escapes or two kinds of quotes, the strings could not be told from the rest.
    if header.contains('\\') || (header.contains('"') && header.contains('\'')) {
        return false;
    }
    let unquoted: String = header.split(['\'', '"']).step_by(2).collect();
    let mut depth = 0usize;
    let is_shallow = unquoted.chars().all(|sign| {
        depth =
            (depth + usize::from("([{".contains(sign))).saturating_sub(")]}".contains(sign).into());
        depth <= MAX_DEPTH
    });
    let has_bearable_product = |sizes: &str| {
        let numbers =
            sizes.split(|sign: char| !sign.is_ascii_digit()).filter(|digits| !digits.is_empty());
        numbers
            .into_iter()
            .try_fold(1u64, |product, digits| {
                product.checked_mul(digits.parse::<u64>().ok()?.max(1))
            })
            .is_some()
    };
    is_shallow
        && !["0x", "0X", "0o", "0O", "0b", "0B", "_"].iter().any(|form| unquoted.contains(form))
        && unquoted.split(['(', '[']).all(has_bearable_product)
}

/// After the magic come two bytes of version and then the header's length, which takes two bytes
/// in version 1 and four in later ones. A header of 64 KiB or more gives `None`.
/// Returns the header and what follows it.
fn header_bytes(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = match file.get(MAGIC.len()..)? {
        [1, _, low, high, rest @ ..] | [_, _, low, high, 0, 0, rest @ ..] => {
            (u16::from_le_bytes([*low, *high]), rest)
        }
        _ => return None,
    };
    rest.split_at_checked(length.into())
}

/// A buffer of vectors becomes a matrix, with a row for each element.
pub fn write(file: &mut dyn Write, element: Element, data: &[u8]) -> io::Result<()> {
    let write_values = match element.scalar {
        Scalar::Float(2) => write_as::<half::f16>,
        Scalar::Float(4) => write_as::<f32>,
        Scalar::Float(_) => write_as::<f64>,
        Scalar::Signed(1) => write_as::<i8>,
        Scalar::Signed(2) => write_as::<i16>,
        Scalar::Signed(4) => write_as::<i32>,
        Scalar::Signed(_) => write_as::<i64>,
        Scalar::Unsigned(1) | Scalar::Bool => write_as::<u8>,
        Scalar::Unsigned(2) => write_as::<u16>,
        Scalar::Unsigned(4) => write_as::<u32>,
        Scalar::Unsigned(_) => write_as::<u64>,
    };
    write_values(file, element, data)
}

fn write_as<T: npyz::AutoSerialize + bytemuck::Pod>(
    file: &mut dyn Write,
    element: Element,
    data: &[u8],
) -> io::Result<()> {
    let mut shape = vec![(data.len() / element.bytes()) as u64];
    if element.lanes > 1 {
        shape.push(element.lanes as u64);
    }
    let mut writer =
        npyz::WriteOptions::<T>::new().default_dtype().shape(&shape).writer(file).begin_nd()?;
    writer.extend(element.values(data).map(bytemuck::pod_read_unaligned))?;
    writer.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_of_nested_brackets_is_refused_unread() {
        let file = [&b"\x93NUMPY\x01\x00\x64\x00"[..], &[b'{'; 100]].concat();
        let error = parse(file, Element::opaque(1), &mut Vec::new()).unwrap_err();
        assert!(matches!(error, NpyError::DamagedHeader), "{error}");
    }
}
