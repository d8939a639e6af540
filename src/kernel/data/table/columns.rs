//! Picks the columns of a table that hold data, and leaves out an index.

use std::collections::HashSet;

use super::cells;
use super::error::TableError;
use super::layout::Table;
use super::separator::Separator;
use crate::kernel::data::number::Number;

/// The title that pandas gives to an index that it wrote and then read back as data.
const PANDAS_INDEX_TITLE: &str = "Unnamed: 0";

/// The data is in the columns `start..end`, counted from 0.
pub struct Columns {
    pub start: usize,
    pub end: usize,
    /// Whether the column before `start` holds the rows' numbers or labels.
    pub has_index: bool,
}

impl Columns {
    pub fn find(table: &Table) -> Result<Self, TableError> {
        let filled = Self::filled(table);
        let Some(first_title) = cells::first_filled(&table.titles) else {
            refuse_numbered_titles(table)?;
            return Ok(filled);
        };
        if table.sheet.separator == Separator::Blanks {
            return Ok(filled.under_blank_separated_titles(table));
        }
        filled.under_titles(table, first_title)
    }

    /// The columns in which some row of data has something.
    fn filled(table: &Table) -> Self {
        let mut start = usize::MAX;
        let mut end = 1;
        let mut row_count = 0;
        for row in table.data_rows() {
            start = start.min(cells::first_filled(&row.cells).unwrap_or(usize::MAX));
            end = end.max(row.width());
            row_count += 1;
        }
        // A table need not begin in a sheet's first column, but one row alone cannot show that.
        let is_indented = start != usize::MAX && (row_count > 1 || !table.titles.is_empty());
        Self { start: if is_indented { start } else { 0 }, end, has_index: false }
    }

    /// Titles may have blanks in them, so their count says little. The one index that is
    /// recognised is R's: the rows' numbers in quotes, without a title.
    fn under_blank_separated_titles(self, table: &Table) -> Self {
        let rows_are_numbered = || {
            let mut rows = table.data_rows().zip(1..);
            rows.all(|(row, number)| row.line.text.starts_with(&format!("\"{number}\"")))
        };
        let has_index =
            self.end > 1 && cells::width(&table.titles) + 1 == self.end && rows_are_numbered();
        Self { start: usize::from(has_index), end: self.end, has_index }
    }

    fn under_titles(self, table: &Table, first_title: usize) -> Result<Self, TableError> {
        let widest_line = || {
            table.data_rows().find(|row| row.width() == self.end).map_or(0, |row| row.line.number)
        };
        if table.sheet.separator == Separator::Comma && table.titles.len() == 1 && self.end == 2 {
            return Err(TableError::TwoCellsUnderOneTitle { line: widest_line() });
        }
        let titles = cells::width(&table.titles);
        if titles == 1 {
            // A lone title is that of the whole table.
            return Ok(self);
        }
        if titles < self.end {
            return Err(TableError::TooFewTitles { line: widest_line(), titles });
        }
        let first_is_untitled =
            first_title > self.start || table.titles[self.start] == PANDAS_INDEX_TITLE;
        if !first_is_untitled {
            return Ok(Self { start: first_title, end: titles, has_index: false });
        }
        if first_title > self.start + 1 || !could_be_index(table, self.start) {
            return Err(TableError::UntitledFirstColumn { line: table.first_line });
        }
        Ok(Self { start: self.start + 1, end: titles, has_index: true })
    }
}

/// Whether a column holds labels or whole numbers, and none of them twice.
fn could_be_index(table: &Table, column: usize) -> bool {
    let mut seen = HashSet::new();
    table.data_rows().all(|row| {
        let label = row.cell(column);
        !matches!(cells::number(label), Some(Number::Real(_))) && seen.insert(label.to_owned())
    })
}

/// Without an index, the titles `0,1,2` that pandas writes look like data. They are suspected
/// where everything below them is written as floats.
fn refuse_numbered_titles(table: &Table) -> Result<(), TableError> {
    let mut rows = table.data_rows().peekable();
    let first_is_numbered =
        rows.next().is_some_and(|first| first.width() > 1 && cells::count_from_zero(&first.cells));
    if first_is_numbered
        && rows.peek().is_some()
        && rows.all(|row| row.cells.iter().all(|cell| cell.contains(['.', 'e'])))
    {
        return Err(TableError::NumberedTitles { line: table.first_line });
    }
    Ok(())
}
