//! Refuses a comma that could be a decimal mark, a mark of thousands, or the end of a cell.

use super::columns::Columns;
use super::error::TableError;
use super::layout::Table;
use super::rows::Row;
use super::separator::Separator;

pub fn check(table: &Table, columns: &Columns, is_tsv: bool) -> Result<(), TableError> {
    let may_have_split_decimals =
        table.sheet.separator == Separator::Comma && table.titles.is_empty();
    let mut marks = MarksInCells::default();
    for row in table.data_rows() {
        if may_have_split_decimals && may_be_one_decimal(&row, is_tsv) {
            return Err(ambiguous(&row, 0, row.line.text.trim()));
        }
        for column in columns.start..row.cells.len() {
            marks.note(&row, column);
        }
    }
    marks.check(table.sheet.separator)
}

/// Whether a row of two cells may be one number with a decimal comma. That is suspected of `1,05`,
/// and of any such row in a file whose name promises tabs.
fn may_be_one_decimal(row: &Row, is_tsv: bool) -> bool {
    let [whole, fraction] = &row.cells[..] else { return false };
    whole.parse::<i64>().is_ok()
        && row.line.text.contains(&format!("{whole},{fraction}"))
        && (is_tsv || (is_zero_padded(fraction) && !is_zero_padded(whole)))
}

/// What has been seen of the commas and points within cells.
#[derive(Default)]
struct MarksInCells {
    has_comma: bool,
    /// Whether some comma can only be a decimal mark.
    has_decimal_comma: bool,
    /// The errors to give for the first cell like `1,234` and for the first like `1.234`.
    thousands_comma: Option<TableError>,
    thousands_point: Option<TableError>,
}

impl MarksInCells {
    fn note(&mut self, row: &Row, column: usize) {
        let cell = row.cell(column);
        self.has_comma |= cell.contains(',');
        if may_mark_thousands(cell, ',') {
            self.thousands_comma.get_or_insert_with(|| ambiguous(row, column, cell));
        } else if may_mark_thousands(cell, '.') {
            self.thousands_point.get_or_insert_with(|| ambiguous(row, column, cell));
        } else {
            self.has_decimal_comma |= cell.contains(',');
        }
    }

    fn check(self, separator: Separator) -> Result<(), TableError> {
        // Semicolons separate cells in just those countries where the comma is the decimal mark.
        let commas_are_decimal = self.has_decimal_comma || separator == Separator::Semicolon;
        let doubt = if commas_are_decimal {
            self.thousands_point.filter(|_| self.has_comma)
        } else {
            self.thousands_comma
        };
        doubt.map_or(Ok(()), Err)
    }
}

fn ambiguous(row: &Row, column: usize, text: &str) -> TableError {
    TableError::AmbiguousNumber { line: row.line.number, cell: column + 1, text: text.into() }
}

fn is_zero_padded(cell: &str) -> bool {
    cell.len() > 1 && cell.starts_with('0') && cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a cell is like `12,345`, with `mark` for the comma.
fn may_mark_thousands(cell: &str, mark: char) -> bool {
    let Some((thousands, rest)) = cell.trim_start_matches(['-', '+']).split_once(mark) else {
        return false;
    };
    thousands.parse().is_ok_and(|thousands: u32| (1..1000).contains(&thousands))
        && rest.len() == 3
        && rest.bytes().all(|byte| byte.is_ascii_digit())
}
