//! Reads NumPy's structured arrays into structs. Fields go by name, so the file's padding and
//! types need not be the device's.

use npyz::{DType, TypeChar, TypeStr};

use super::npy::{NpyError, decode, scalar_of};
use super::shape::Shape;
use crate::kernel::data::MAX_BUFFER_BYTES;
use crate::kernel::data::element::Element;
use crate::kernel::data::layout::{Layout, Slot};

/// A record with more numbers than this fits no struct whose fields are known.
const MAX_NUMBERS: usize = 1 << 16;

/// One number in a record.
struct Stored<'a> {
    /// The names of the fields that lead to it, without any index.
    path: String,
    offset: usize,
    type_code: &'a TypeStr,
}

pub(super) fn parse(
    record: &DType,
    shape: &Shape,
    body: &[u8],
    element: Element,
    layout: &Layout,
    notes: &mut Vec<String>,
) -> Result<Vec<u8>, NpyError> {
    let count = shape.sides.iter().product::<usize>() as u64;
    let mut stored = Vec::new();
    let record_bytes = flatten(record, "", 0, &mut stored).ok_or(NpyError::DamagedHeader)?;
    if record_bytes == 0 || Some(body.len() as u64) != count.checked_mul(record_bytes as u64) {
        return Err(NpyError::Truncated);
    } else if count.saturating_mul(element.bytes() as u64) > MAX_BUFFER_BYTES {
        return Err(NpyError::WrongSize { values: count as usize, element });
    }
    let mut data = vec![0; count as usize * element.bytes()];
    for (from, to) in pair_up(&stored, layout, notes)? {
        let (scalar, _) = scalar_of(from.type_code)?;
        for (index, one) in data.chunks_mut(element.bytes()).enumerate() {
            let record = &body[shape.stored_at(index) * record_bytes..];
            let number = decode(from.type_code, scalar, &record[from.offset..]);
            to.scalar.encode(number, to.of_mut(one))?;
        }
    }
    Ok(data)
}

/// Lists the numbers of a value that starts at `offset`, and returns where it ends.
fn flatten<'a>(
    value: &'a DType,
    path: &str,
    offset: usize,
    found: &mut Vec<Stored<'a>>,
) -> Option<usize> {
    match value {
        DType::Plain(type_code) => {
            if type_code.type_char() != TypeChar::RawData {
                let (bytes, parts) =
                    scalar_of(type_code).map_or((0, 1), |(scalar, parts)| (scalar.bytes(), parts));
                let part =
                    |part| Stored { path: path.into(), offset: offset + part * bytes, type_code };
                found.extend((0..parts).map(part));
            }
            let end = offset.checked_add(type_code.num_bytes()?);
            end.filter(|&end| end > offset && found.len() <= MAX_NUMBERS)
        }
        DType::Array(count, inner) => (0..*count).try_fold(offset, |offset, _| {
            flatten(inner, path, offset, found)
                .filter(|&end| end > offset && end <= 16 * MAX_NUMBERS)
        }),
        DType::Record(fields) => fields.iter().try_fold(offset, |offset, field| {
            let dot = if path.is_empty() { "" } else { "." };
            flatten(&field.dtype, &format!("{path}{dot}{}", field.name), offset, found)
        }),
    }
}

/// A slot's name without its indexes, which is how NumPy names it.
fn path_of(slot: &Slot) -> String {
    let names = slot.name.split('.').map(|part| part.split('[').next().unwrap_or(part));
    names.collect::<Vec<_>>().join(".")
}

/// A vector may be stored as an array, or as a record of its lanes, as PyOpenCL does.
fn pair_up<'a>(
    stored: &'a [Stored<'a>],
    layout: &'a Layout,
    notes: &mut Vec<String>,
) -> Result<Vec<(&'a Stored<'a>, &'a Slot)>, NpyError> {
    let mut unused: Vec<_> = stored.iter().collect();
    let mut pairs = Vec::new();
    for slot in &layout.slots {
        let path = path_of(slot);
        let mut names = vec![path.clone()];
        if let Some((vector, lane)) = path.rsplit_once(".s")
            && let Ok(lane) = usize::from_str_radix(lane, 16)
        {
            names.push(vector.into());
            names.extend(["x", "y", "z", "w"].get(lane).map(|letter| format!("{vector}.{letter}")));
        }
        let index = unused.iter().position(|number| names.contains(&number.path));
        let index = index.ok_or_else(|| NpyError::MissingField(slot.name.clone()))?;
        pairs.push((unused.remove(index), slot));
    }
    let is_cut = |spare: &&&Stored| pairs.iter().any(|(used, _)| used.path == spare.path);
    if let Some(spare) = unused.iter().find(is_cut) {
        return Err(NpyError::SpareField(spare.path.clone()));
    }
    let mut spare: Vec<_> =
        unused.iter().map(|number| &*number.path).filter(|path| !path.contains("pad")).collect();
    spare.dedup();
    if !spare.is_empty() {
        notes.push(format!("the struct has no {}, which is left out", spare.join(" or ")));
    }
    Ok(pairs)
}
