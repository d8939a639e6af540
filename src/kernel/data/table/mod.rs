//! Finds the numbers in a text data file. Whatever could be read in two ways is refused.
//!
//! The steps are:
//! 1. `lines` drops the comments, and `separator` decides what separates the cells.
//! 2. `rows` cuts the lines into cells, and `cells` says what each cell holds.
//! 3. `layout` tells the titles from the data, and `columns` picks the columns that hold data.
//! 4. `commas` refuses commas whose meaning is in doubt.

mod cells;
mod columns;
mod commas;
mod error;
mod layout;
mod lines;
mod rows;
mod separator;
#[cfg(test)]
mod tests;

pub use error::TableError;

use super::number::Number;
use super::scalar::EncodeError;
use columns::Columns;
use layout::Table;
use rows::{Row, Sheet};

pub struct Read {
    /// How many numbers a row has.
    pub width: usize,
    /// What was left out.
    pub notes: Vec<String>,
}

/// Gives each number to `take`, row after row.
/// `is_tsv` says that the file's name promises tabs between the cells.
pub fn read(
    text: &str,
    is_tsv: bool,
    mut take: impl FnMut(Number) -> Result<(), EncodeError>,
) -> Result<Read, TableError> {
    if text.contains('\0') {
        return Err(TableError::NotText);
    }
    let sheet = Sheet::new(text)?;
    let table = Table::new(&sheet);
    let columns = Columns::find(&table)?;
    if text.contains(',') {
        commas::check(&table, &columns, is_tsv)?;
    }
    let mut notes = notes_on_layout(&table, &columns);
    for row in table.data_rows() {
        let line = row.line.number;
        if row.width() == 0 {
            return Err(TableError::EmptyLine { line });
        }
        // A long list that was wrapped into lines may end anywhere in its last one.
        let may_end_early = line == table.last_line && table.titles.is_empty() && columns.end > 2;
        let end = if may_end_early { columns.end.min(row.cells.len()) } else { columns.end };
        if end < columns.end {
            notes.push(format!("its last line, {line}, is shorter than the others"));
        }
        for column in columns.start..end {
            take(number_in(&row, column)?).map_err(|cause| TableError::DoesNotFit {
                line,
                cell: column + 1,
                cause,
            })?;
        }
    }
    Ok(Read { width: columns.end.saturating_sub(columns.start), notes })
}

fn notes_on_layout(table: &Table, columns: &Columns) -> Vec<String> {
    let mut notes = Vec::new();
    // One line of titles is usual. A further one could be a value with a typing error in it.
    if let [first, .., last] = table.title_lines[..] {
        notes.push(format!("its lines {first} to {last} were taken for titles"));
    }
    if columns.has_index {
        notes.push(
            "its first column is an index, as pandas and R write one, and was left out".into(),
        );
    }
    notes
}

fn number_in(row: &Row, column: usize) -> Result<Number, TableError> {
    let text = row.cell(column);
    cells::number(text).ok_or_else(|| {
        let line = row.line.number;
        let cell = column + 1;
        if cells::is_missing(text) {
            TableError::Missing { line, cell, mark: text.into() }
        } else {
            TableError::NotANumber { line, cell, text: text.into() }
        }
    })
}
