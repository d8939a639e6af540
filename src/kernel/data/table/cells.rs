//! Says what a cell holds: a number, a title, or a mark for a missing value.

use crate::kernel::data::number::{MINUS_SIGN, Number};

/// What statistics programs and people write where a value is missing.
const MISSING_MARKS: [&str; 13] =
    ["na", "n/a", "n.a.", "<na>", "null", "none", "nil", "missing", "-", "--", "?", ".", "\\n"];
/// A spreadsheet's `#N/A` in several languages, without the `#`.
const NOT_AVAILABLE: [&str; 4] = ["N/A", "NV", "N/D", "N/B"];
/// What may stand before the first digit of something that was meant as a number.
const NUMBER_PREFIXES: [char; 10] = ['+', '-', MINUS_SIGN, '.', '(', '[', '$', '€', '£', '\''];

/// A comma within a cell is taken for a decimal mark.
pub fn number(cell: &str) -> Option<Number> {
    if cell.contains(',') {
        Number::parse(&cell.replacen(',', ".", 1)).ok()
    } else {
        Number::parse(cell).ok()
    }
}

pub fn is_missing(cell: &str) -> bool {
    cell.is_empty()
        || MISSING_MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
        || is_spreadsheet_error(cell)
}

/// Whether the cell is like `#N/A` or `#DIV/0!`.
pub fn is_spreadsheet_error(cell: &str) -> bool {
    let Some(word) = cell.strip_prefix('#') else { return false };
    NOT_AVAILABLE.contains(&word)
        || (word.ends_with(['!', '?']) && word.len() > 1 && word == word.to_uppercase())
}

/// A word that starts like a number is not a title, but a number with a typing error.
pub fn is_title(cell: &str) -> bool {
    !is_missing(cell)
        && number(cell).is_none()
        && !cell.trim_start_matches(NUMBER_PREFIXES).starts_with(char::is_numeric)
}

/// Whether the cells are 0, 1, 2 and so on.
pub fn count_from_zero(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
}

/// Counts the cells up to the last one that is not empty.
pub fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

pub fn first_filled(cells: &[String]) -> Option<usize> {
    cells.iter().position(|cell| !cell.is_empty())
}
