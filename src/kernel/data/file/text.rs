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
    let notes = table::read(text, is_tsv, |number| {
        let lane = value_count % element.lanes;
        if lane == 0 {
            data.resize(data.len() + element.bytes(), 0);
        }
        value_count += 1;
        let start = data.len() - element.bytes() + lane * element.scalar.bytes();
        element.scalar.encode(number, &mut data[start..][..element.scalar.bytes()])
    })?;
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
