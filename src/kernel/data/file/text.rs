//! Converts between a buffer and a table of numbers in text.

use std::io::{self, Write};

use crate::kernel::data::element::{Element, PartialElement};
use crate::kernel::data::table::{self, TableError};

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Table(#[from] TableError),
    #[error(transparent)]
    PartialElement(#[from] PartialElement),
    #[error(
        "its rows of {width} are not whole elements of {element}; put each element in a row, or all values in one column"
    )]
    WrongWidth { width: usize, element: Element },
}

pub struct ParsedText {
    pub data: Vec<u8>,
    /// What was left out, such as a column of row numbers.
    pub notes: Vec<String>,
}

/// Fills the elements' lanes from the cells, row after row.
pub fn parse(text: &str, is_tsv: bool, element: Element) -> Result<ParsedText, TextError> {
    let mut data = Vec::new();
    let mut value_count = 0;
    let table::Read { width, notes } = table::read(text, is_tsv, |number| {
        let lane = value_count % element.lanes;
        if lane == 0 {
            data.resize(data.len() + element.bytes(), 0);
        }
        value_count += 1;
        let start = data.len() - element.bytes() + lane * element.scalar.bytes();
        element.scalar.encode(number, &mut data[start..][..element.scalar.bytes()])
    })?;
    // Longer rows may be a list that was wrapped into lines.
    let has_short_rows = (2..=4).contains(&width) && value_count > width;
    if has_short_rows
        && !element.is_struct
        && !width.is_multiple_of(element.lanes)
        && element.lanes <= 4
    {
        return Err(TextError::WrongWidth { width, element });
    }
    element.count_for(value_count)?;
    Ok(ParsedText { data, notes })
}

/// Writes one element on each line.
pub fn write(
    file: &mut dyn Write,
    separator: &str,
    element: Element,
    data: &[u8],
) -> io::Result<()> {
    for bytes in data.chunks_exact(element.bytes()) {
        let lanes: Vec<_> = element.values(bytes).map(|value| element.scalar.show(value)).collect();
        writeln!(file, "{}", lanes.join(separator))?;
    }
    Ok(())
}
