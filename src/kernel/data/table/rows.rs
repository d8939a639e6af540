//! Cuts a table's lines into cells.

use super::cells;
use super::error::TableError;
use super::lines::{Line, lines};
use super::separator::Separator;

/// The CSV reader would lose count of a line that was removed, so this stands in for a comment.
const COMMENT_LINE: &str = "#";

/// One line of cells, or several lines where a quoted title has a line break in it.
pub struct Row<'a> {
    pub line: Line<'a>,
    /// The cells are trimmed, and have lost their quotes.
    pub cells: Vec<String>,
}

impl Row<'_> {
    /// A cell beyond the row's end is empty.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub fn width(&self) -> usize {
        cells::width(&self.cells)
    }

    /// Marks of missing values are allowed, since beside a real title NA may be sodium.
    pub fn is_titles(&self) -> bool {
        self.cells.iter().any(|cell| cells::is_title(cell))
            && self.cells.iter().all(|cell| cells::is_title(cell) || cells::is_missing(cell))
    }

    pub fn is_blank(&self) -> bool {
        self.line.text.trim().is_empty()
    }

    /// pandas and R write `""` for a missing value that is alone in its line, so that counts.
    pub fn has_content(&self) -> bool {
        self.width() > 0 || self.line.text.trim() == "\"\""
    }
}

/// A file's text, ready to be cut into rows as often as needed. The rows are not kept, because
/// they take many times the memory of the text.
pub struct Sheet {
    text: String,
    pub separator: Separator,
    pub ends_with_blank_line: bool,
}

impl Sheet {
    pub fn new(text: &str) -> Result<Self, TableError> {
        let separator = Separator::detect(text)?;
        let mut prepared = String::with_capacity(text.len());
        let mut next_number = 1;
        for line in lines(text) {
            for _ in next_number..line.number {
                prepared += COMMENT_LINE;
                prepared += "\n";
            }
            next_number = line.number + 1;
            if line.text.is_empty() {
                // The CSV reader would skip an empty line, which may stand for a missing value.
                prepared += " ";
            } else if separator == Separator::Blanks {
                prepared += &line.text.replace('\t', " ");
            } else {
                prepared += line.text;
            }
            prepared += "\n";
        }
        Ok(Self { text: prepared, separator, ends_with_blank_line: text.ends_with("\n\n") })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator.byte())
            .from_reader(self.text.as_bytes());
        // Reading valid text from memory, with rows of any length, cannot fail.
        reader.into_records().flatten().filter_map(|record| self.row(&record))
    }

    fn row(&self, record: &csv::StringRecord) -> Option<Row<'_>> {
        let start = record.position()?;
        let text = self.text[start.byte() as usize..].lines().next()?;
        if text == COMMENT_LINE {
            return None;
        }
        let cells = record
            .iter()
            .filter(|cell| self.separator != Separator::Blanks || !cell.is_empty())
            .map(|cell| cell.trim().trim_matches('"').into());
        Some(Row { line: Line { number: start.line() as usize, text }, cells: cells.collect() })
    }
}
