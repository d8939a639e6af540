//! Buffers in files: NumPy's `.npy`, text (`.csv`, `.tsv`, `.txt`), or else raw bytes.

use std::io;
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriterBuilder};

use super::element::{Element, Number, Scalar};
use super::fill::{BUFFER_LIMIT, from_list};
use crate::files::{self, has_extension};

const TEXT_LIMIT: u64 = 128 << 20;

fn is_text(path: &Path) -> bool {
    ["csv", "tsv", "txt"].iter().any(|extension| has_extension(path, extension))
}

pub(super) fn load(path: &Path, element: Element) -> Result<Vec<u8>, String> {
    let bytes = files::read_bytes(path, if is_text(path) { TEXT_LIMIT } else { BUFFER_LIMIT })
        .map_err(|error| format!("cannot read it: {error}"))?;
    if is_text(path) {
        from_list(&parse_text(&files::decode(&bytes))?, element)
    } else if has_extension(path, "npy") {
        parse_npy(&bytes, element)
    } else if bytes.len().is_multiple_of(element.bytes()) {
        Ok(bytes)
    } else {
        Err(format!(
            "its {} raw bytes do not make whole elements of {element}; name it .csv or .npy if it is one",
            bytes.len()
        ))
    }
}

/// Every cell, row after row. A first row without numbers is a header. With semicolons or tabs
/// between cells, a comma is a decimal mark.
pub(super) fn parse_text(text: &str) -> Result<Vec<Number>, String> {
    let delimiter =
        b";\t,".iter().copied().find(|&mark| text.contains(char::from(mark))).unwrap_or(b' ');
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .delimiter(delimiter)
        .from_reader(text.as_bytes());
    let (mut numbers, mut titles) = (Vec::new(), None);
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        let at = |why: String| {
            format!("line {}: {why}", record.position().map_or(0, csv::Position::line))
        };
        let cell = |cell: &str| match cell.split_once(',') {
            Some((whole, part)) if delimiter == b',' && part.len() == 3 => Err(format!(
                "{whole},{part} is ambiguous; write it with a point, or with no separator"
            )),
            _ => Number::parse(&cell.replacen(',', ".", 1)).or_else(|_| Number::parse(cell)),
        };
        // NumPy writes comments; a spreadsheet's `#N/A` is a missing value.
        let is_missing = |cell: &str| {
            cell.strip_prefix('#').is_some_and(|rest| rest.starts_with(char::is_uppercase))
        };
        if record.get(0).is_some_and(|cell| cell.starts_with('#') && !is_missing(cell)) {
            continue;
        }
        let mut cells: Vec<_> =
            record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty()).collect();
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let row: Vec<_> = cells.into_iter().map(cell).collect();
        let is_title = numbers.is_empty()
            && record
                .iter()
                .all(|cell| !cell.starts_with(|c: char| c.is_ascii_digit()) && !is_missing(cell))
            && row.iter().all(Result::is_err);
        if is_title {
            titles = Some(row.len());
        } else if delimiter == b',' && titles == Some(1) && row.len() == 2 {
            return Err(at("two cells under one title may be a decimal comma; write it with a point, or give each column a title".into()));
        } else {
            numbers.extend(row.into_iter().collect::<Result<Vec<_>, _>>().map_err(at)?);
        }
    }
    Ok(numbers)
}

pub(super) fn parse_npy(bytes: &[u8], element: Element) -> Result<Vec<u8>, String> {
    if !has_bearable_header(bytes) {
        return Err("it is not a .npy file of plain numbers, or its header is damaged".into());
    }
    let mut data = bytes;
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

pub(super) fn save(path: &Path, element: Element, data: &[u8]) -> io::Result<()> {
    if is_text(path) {
        let separator = if has_extension(path, "csv") { "," } else { "\t" };
        let line = |one| {
            element
                .values(one)
                .map(|value| element.scalar.show(value))
                .collect::<Vec<_>>()
                .join(separator)
                + "\n"
        };
        files::replace(
            path,
            data.chunks_exact(element.bytes()).map(line).collect::<String>().as_bytes(),
        )
    } else if has_extension(path, "npy") {
        files::replace(path, &to_npy(element, data)?)
    } else {
        files::replace(path, data)
    }
}

pub(super) fn to_npy(element: Element, data: &[u8]) -> io::Result<Vec<u8>> {
    fn write<T: npyz::AutoSerialize + bytemuck::Pod>(
        element: Element,
        data: &[u8],
    ) -> io::Result<Vec<u8>> {
        let shape = [(data.len() / element.bytes()) as u64, element.lanes as u64];
        let mut file = Vec::new();
        let mut writer = npyz::WriteOptions::<T>::new()
            .default_dtype()
            .shape(&shape[..element.lanes.min(2)])
            .writer(&mut file)
            .begin_nd()?;
        writer.extend(element.values(data).map(bytemuck::pod_read_unaligned))?;
        writer.finish().map(|()| file)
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
    })(element, data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_of_nested_brackets_is_refused_unread() {
        let file = [&b"\x93NUMPY\x01\x00\x64\x00"[..], &[b'{'; 100]].concat();
        let error = parse_npy(&file, Element::opaque(1)).unwrap_err();
        assert!(error.ends_with("its header is damaged"), "{error}");
    }
}
