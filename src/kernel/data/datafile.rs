//! Buffers in files: NumPy's `.npy`, text (`.csv`, `.tsv`, `.txt`), or else raw bytes.

use std::io::{self, Write};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

use crate::kernel::data::element::{Element, Number, Scalar};
use crate::kernel::data::fill::BUFFER_LIMIT;
use crate::kernel::data::table;
use starpu_machine::files::{self, has_extension};

const TEXT_LIMIT: u64 = 128 << 20;

fn is_text(path: &Path) -> bool {
    ["csv", "tsv", "txt"].iter().any(|extension| has_extension(path, extension))
}

/// Adds to `notes` what was left out of the file.
pub fn load(path: &Path, element: Element, notes: &mut Vec<String>) -> Result<Vec<u8>, String> {
    let bytes = files::read_bytes(path, if is_text(path) { TEXT_LIMIT } else { BUFFER_LIMIT })
        .map_err(|error| format!("cannot read it: {error}"))?;
    if is_text(path) {
        let text = files::decode(&bytes);
        drop(bytes);
        let (data, remarks) = parse_text(&text, has_extension(path, "tsv"), element)?;
        notes.extend(remarks.iter().map(|remark| format!("{}: {remark}", path.display())));
        Ok(data)
    } else if has_extension(path, "npy") || bytes.starts_with(b"\x93NUMPY") {
        parse_npy(bytes, element)
    } else {
        check_raw(path, &bytes, element).map(|()| bytes)
    }
}

/// Any bytes make numbers, so a file that is plainly something else must not pass for raw ones.
fn check_raw(path: &Path, bytes: &[u8], element: Element) -> Result<(), String> {
    const PACKED: [&str; 9] = ["npz", "gz", "zip", "xlsx", "xls", "ods", "mat", "h5", "parquet"];
    let is_number_text = || {
        let text = files::decode(&bytes[..bytes.len().min(4096)]);
        text.trim().contains([' ', '\t', '\n', ',', ';'])
            && text.contains(|c: char| c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
    };
    let is_named_raw = has_extension(path, "bin") || has_extension(path, "raw");
    if !is_named_raw && element.scalar.bytes() > 1 && is_number_text() {
        Err("it holds text, and its name says raw bytes; name it .csv or .txt, or .bin if it is raw".into())
    } else if element.scalar.bytes() > 1
        && PACKED.iter().any(|extension| has_extension(path, extension))
    {
        Err("that format is not read; save one array as .npy or .csv, or name it .bin if it is raw"
            .into())
    } else if !bytes.len().is_multiple_of(element.bytes()) {
        Err(format!(
            "its {} raw bytes do not make whole elements of {element}; name it .csv or .npy if it is one",
            bytes.len()
        ))
    } else {
        Ok(())
    }
}

/// The elements that a table's cells make, and notes on what was left out.
pub fn parse_text(
    text: &str,
    is_tsv: bool,
    element: Element,
) -> Result<(Vec<u8>, Vec<String>), String> {
    let (mut data, mut count) = (Vec::new(), 0usize);
    let append = |number: Number| {
        let lane = count % element.lanes;
        if lane == 0 {
            data.resize(data.len() + element.bytes(), 0);
        }
        count += 1;
        let start = data.len() - element.bytes() + lane * element.scalar.bytes();
        element.scalar.encode(number, &mut data[start..][..element.scalar.bytes()])
    };
    let notes = table::read(text, is_tsv, append).map_err(|error| error.to_string())?;
    if !count.is_multiple_of(element.lanes) {
        return Err(format!("{count} values do not make whole elements of {element}"));
    }
    Ok((data, notes))
}

pub fn parse_npy(mut bytes: Vec<u8>, element: Element) -> Result<Vec<u8>, String> {
    if !has_bearable_header(&bytes) {
        return Err("it is not a .npy file of plain numbers, or its header is damaged".into());
    }
    let mut data = &bytes[..];
    let header = NpyHeader::from_reader(&mut data)
        .map_err(|error| format!("it is not a .npy file: {error}"))?;
    let DType::Plain(kind) = header.dtype() else {
        return Err("it holds records, not numbers".into());
    };
    let scalar = match (kind.type_char(), kind.size_field() as usize) {
        (TypeChar::Float, size @ (2 | 4 | 8)) => Scalar::Float(size),
        (TypeChar::Int, size @ (1 | 2 | 4 | 8)) => Scalar::Signed(size),
        (TypeChar::Uint | TypeChar::Bool, size @ (1 | 2 | 4 | 8)) => Scalar::Unsigned(size),
        _ => return Err(format!("it holds {kind}, which OpenCL has no type for")),
    };
    if header.order() == Order::Fortran && header.shape().len() > 1 {
        return Err("it is in Fortran order; save numpy.ascontiguousarray(a)".into());
    }
    let count = data.len() / scalar.bytes();
    if NpyFile::with_header(header, data).len() != count as u64 {
        return Err("it is cut short".into());
    } else if !count.is_multiple_of(element.lanes)
        || (count / element.lanes * element.bytes()) as u64 > BUFFER_LIMIT
    {
        return Err(format!(
            "its {count} values do not make whole elements of {element}, within the limit on a buffer"
        ));
    }
    let is_as_wanted = scalar == element.scalar
        && kind.endianness() != npyz::Endianness::Big
        && element.lanes * scalar.bytes() == element.bytes();
    if is_as_wanted {
        bytes.drain(..bytes.len() - data.len());
        bytes.truncate(count * scalar.bytes());
        return Ok(bytes);
    }
    element.build(count / element.lanes, |index| {
        let mut value = [0; 8];
        let value = &mut value[..scalar.bytes()];
        value.copy_from_slice(&data[index * scalar.bytes()..][..scalar.bytes()]);
        if kind.endianness() == npyz::Endianness::Big {
            value.reverse();
        }
        scalar.decode(value)
    })
}

/// The reader trusts a header's length, multiplies the sizes in it without a check, and takes twice
/// as long for each bracket within another. A plain array's header has two.
fn has_bearable_header(bytes: &[u8]) -> bool {
    let (start, length) = match *bytes {
        [_, _, _, _, _, _, 1, _, low, high, ..] => {
            (10, usize::from(u16::from_le_bytes([low, high])))
        }
        [_, _, _, _, _, _, _, _, low, high, 0, 0, ..] => {
            (12, usize::from(u16::from_le_bytes([low, high])))
        }
        _ => return false,
    };
    let header = String::from_utf8_lossy(bytes.get(start..start + length).unwrap_or_default());
    let mut numbers =
        header.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
    !header.contains("0x")
        && header.matches(['(', '[', '{']).count() <= 2
        && numbers
            .try_fold(1u64, |product, digits| {
                product.checked_mul(digits.parse::<u64>().ok()?.max(1))
            })
            .is_some()
}

pub fn save(path: &Path, element: Element, data: &[u8]) -> io::Result<()> {
    files::replace_with(path, |file| {
        if is_text(path) {
            write_text(file, if has_extension(path, "csv") { "," } else { "\t" }, element, data)
        } else if has_extension(path, "npy") {
            write_npy(file, element, data)
        } else {
            file.write_all(data)
        }
    })
}

/// One element on each line.
fn write_text(
    file: &mut dyn Write,
    separator: &str,
    element: Element,
    data: &[u8],
) -> io::Result<()> {
    data.chunks_exact(element.bytes()).try_for_each(|one| {
        let lanes: Vec<_> = element.values(one).map(|value| element.scalar.show(value)).collect();
        writeln!(file, "{}", lanes.join(separator))
    })
}

pub fn write_npy(file: &mut dyn Write, element: Element, data: &[u8]) -> io::Result<()> {
    fn write<T: npyz::AutoSerialize + bytemuck::Pod>(
        file: &mut dyn Write,
        element: Element,
        data: &[u8],
    ) -> io::Result<()> {
        let shape = [(data.len() / element.bytes()) as u64, element.lanes as u64];
        let mut writer = npyz::WriteOptions::<T>::new()
            .default_dtype()
            .shape(&shape[..element.lanes.min(2)])
            .writer(file)
            .begin_nd()?;
        writer.extend(element.values(data).map(bytemuck::pod_read_unaligned))?;
        writer.finish()
    }
    (match element.scalar {
        Scalar::Float(2) => write::<half::f16>,
        Scalar::Float(4) => write::<f32>,
        Scalar::Float(_) => write::<f64>,
        Scalar::Signed(1) => write::<i8>,
        Scalar::Signed(2) => write::<i16>,
        Scalar::Signed(4) => write::<i32>,
        Scalar::Signed(_) => write::<i64>,
        Scalar::Unsigned(1) => write::<u8>,
        Scalar::Unsigned(2) => write::<u16>,
        Scalar::Unsigned(4) => write::<u32>,
        Scalar::Unsigned(_) => write::<u64>,
    })(file, element, data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_of_nested_brackets_is_refused_unread() {
        let file = [&b"\x93NUMPY\x01\x00\x64\x00"[..], &[b'{'; 100]].concat();
        let error = parse_npy(file, Element::opaque(1)).unwrap_err();
        assert!(error.ends_with("its header is damaged"), "{error}");
    }
}
