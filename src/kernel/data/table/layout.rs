//! Tells a table's rows of titles from its rows of data.

use super::cells::count_from_zero;
use super::rows::{Row, Sheet};

pub struct Table<'a> {
    pub sheet: &'a Sheet,
    /// The last row of titles above the data. It is empty if there is none.
    pub titles: Vec<String>,
    /// The numbers of all the lines that were taken for titles.
    pub title_lines: Vec<usize>,
    /// The numbers of the first and the last line of data.
    pub first_line: usize,
    pub last_line: usize,
    /// Whether a blank line among the data stands for a missing value, as it does in one column.
    blank_is_missing: bool,
}

impl<'a> Table<'a> {
    pub fn new(sheet: &'a Sheet) -> Self {
        let mut rows = sheet.rows().filter(Row::has_content).peekable();
        let last_title_line = last_title_line(sheet);
        let mut titles = Vec::new();
        let mut title_lines = Vec::new();
        while let Some(row) = rows.next_if(|row| row.line.number <= last_title_line) {
            title_lines.push(row.line.number);
            titles = row.cells;
        }
        if titles.is_empty()
            && let Some(row) = rows.next_if(|row| is_numbered_titles_over_index(row, sheet))
        {
            titles = row.cells;
        }

        let mut first_line = usize::MAX;
        let mut last_line = 0;
        let mut is_one_column = true;
        let mut has_adjacent_rows = false;
        for row in rows {
            has_adjacent_rows |= last_line > 0 && row.line.number <= last_line + 1;
            is_one_column &= row.width() <= 1;
            first_line = first_line.min(row.line.number);
            last_line = row.line.number;
        }
        // Line ends that were converted twice put a blank line after every line, the last too.
        let is_double_spaced = !has_adjacent_rows && sheet.ends_with_blank_line;
        let blank_is_missing = is_one_column && !is_double_spaced;
        Self { sheet, titles, title_lines, first_line, last_line, blank_is_missing }
    }

    /// Yields the rows from the first value to the last.
    pub fn data_rows(&self) -> impl Iterator<Item = Row<'a>> {
        self.sheet
            .rows()
            .filter(|row| (self.first_line..=self.last_line).contains(&row.line.number))
            .filter(|row| self.blank_is_missing || !row.is_blank())
    }
}

/// Returns the number of the last line of titles above the numbers, or 0 if there is none.
fn last_title_line(sheet: &Sheet) -> usize {
    let above_numbers = sheet.rows().take_while(|row| row.width() == 0 || row.is_titles());
    above_numbers.filter(Row::is_titles).last().map_or(0, |row| row.line.number)
}

/// Recognises a first row like `,0,1`. pandas numbers the columns that have no names, and leaves
/// its index without a title.
fn is_numbered_titles_over_index(first_row: &Row, sheet: &Sheet) -> bool {
    let width = first_row.width();
    if width <= 1 || !first_row.cell(0).is_empty() || !count_from_zero(&first_row.cells[1..width]) {
        return false;
    }
    let mut below = sheet.rows().filter(Row::has_content).skip(1).peekable();
    below.peek().is_some() && below.all(|row| !row.cell(0).is_empty())
}
