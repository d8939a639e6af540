//! Reads the numbers of a text data file, row after row. What could be read in two ways is refused.

use std::collections::HashSet;

use crate::kernel::data::cells::{self, Row, Separator, Sheet};
use crate::kernel::data::element::Number;

/// What statistics programs and people write where a value is lacking.
const MISSING_MARKS: [&str; 13] =
    ["na", "n/a", "n.a.", "<na>", "null", "none", "nil", "missing", "-", "--", "?", ".", "\\n"];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TableError {
    #[error("it is not text; save it as CSV in UTF-8")]
    NotText,
    #[error(
        "line {line}, cell {cell}: the value is missing{}; give it a number, or nan",
        shown(mark)
    )]
    Missing { line: usize, cell: usize, mark: String },
    #[error(
        "line {line}, cell 1: the value is missing, or the line is a stray one; give it a number or nan, or remove it"
    )]
    EmptyLine { line: usize },
    #[error(
        "line {line}, cell {cell}: {text:.40?} is not a number; correct it, or begin the line with #"
    )]
    NotANumber { line: usize, cell: usize, text: String },
    #[error("line {line}, cell {cell}: {why}")]
    DoesNotFit { line: usize, cell: usize, why: String },
    #[error(
        "line {line}, cell {cell}: {text} is ambiguous; write decimals with a point, and thousands with no separator"
    )]
    AmbiguousNumber { line: usize, cell: usize, text: String },
    #[error(
        "line {line}: two cells under one title may be a decimal comma; write it with a point, or give each column a title"
    )]
    TwoCellsUnderOneTitle { line: usize },
    #[error("line {line}, cell {}: it has no title, so this may be a row's label or half of a decimal; give each column a title", titles + 1)]
    TooFewTitles { line: usize, titles: usize },
    #[error(
        "line {line}: with a semicolon at its end, the commas are ambiguous; write decimals with a point, and drop the semicolon"
    )]
    SemicolonAfterCommas { line: usize },
    #[error(
        "line {line}, cell 1: the first column has no title, and is ambiguous: it could be data or an index; give it a title, or remove it"
    )]
    UntitledFirstColumn { line: usize },
    #[error(
        "line {line} is ambiguous: 0, 1, 2 and so on may be the titles that pandas writes; save with header=False, or add a line of titles"
    )]
    NumberedTitles { line: usize },
}

fn shown(mark: &str) -> String {
    if mark.is_empty() { String::new() } else { format!(" ({mark})") }
}

/// Gives each number to `take`, which may refuse it. Returns notes on what was left out.
/// `is_tsv` says that the file's name promises tabs between the cells.
pub fn read(
    text: &str,
    is_tsv: bool,
    mut take: impl FnMut(Number) -> Result<(), String>,
) -> Result<Vec<String>, TableError> {
    if text.contains('\0') {
        return Err(TableError::NotText);
    }
    let sheet = Sheet::new(text)?;
    let table = Table::new(&sheet, text.ends_with("\n\n"));
    let columns = table.columns()?;
    if text.contains(',') {
        table.check_commas(&columns, is_tsv)?;
    }
    let mut notes = Vec::new();
    // One line of titles is usual. A further one could be a value with a slip in it.
    if let [first, .., last] = table.title_lines[..] {
        notes.push(format!("its lines {first} to {last} were taken for titles"));
    }
    if columns.has_index {
        notes.push(
            "its first column is an index, as pandas and R write one, and was left out".into(),
        );
    }
    for row in table.rows() {
        let line = row.line.number;
        if row.width() == 0 {
            return Err(TableError::EmptyLine { line });
        }
        // A list that was wrapped into lines ends where it likes.
        let is_wrapped = line == table.last_line && table.titles.is_empty() && columns.end > 2;
        let end = if is_wrapped { columns.end.min(row.cells.len()) } else { columns.end };
        if end < columns.end {
            notes.push(format!("its last line, {line}, is shorter than the others"));
        }
        for column in columns.start..end {
            let (text, cell) = (row.cells.get(column).map_or("", String::as_str), column + 1);
            match number(text) {
                Some(number) => {
                    take(number).map_err(|why| TableError::DoesNotFit { line, cell, why })?
                }
                None if is_missing(text) => {
                    return Err(TableError::Missing { line, cell, mark: text.into() });
                }
                None => return Err(TableError::NotANumber { line, cell, text: text.into() }),
            }
        }
    }
    Ok(notes)
}

fn number(cell: &str) -> Option<Number> {
    if cell.contains(',') {
        Number::parse(&cell.replacen(',', ".", 1))
    } else {
        Number::parse(cell)
    }
    .ok()
}

fn is_missing(cell: &str) -> bool {
    cell.is_empty()
        || MISSING_MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
        || cells::is_spreadsheet_error(cell)
}

/// A word that starts like a number is a number with a slip in it.
fn is_title(cell: &str) -> bool {
    let unsigned =
        cell.trim_start_matches(['+', '-', '\u{2212}', '.', '(', '[', '$', '€', '£', '\'']);
    !is_missing(cell) && number(cell).is_none() && !unsigned.starts_with(char::is_numeric)
}

/// Whether the cells are 0, 1, 2 and so on.
fn count_from_zero(cells: &[String]) -> bool {
    cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
}

impl Row<'_> {
    /// Up to its last cell that holds anything.
    fn width(&self) -> usize {
        width(&self.cells)
    }

    /// Beside a real title, NA is sodium and not a missing value.
    fn is_titles(&self) -> bool {
        self.cells.iter().any(|cell| is_title(cell))
            && self.cells.iter().all(|cell| is_title(cell) || is_missing(cell))
    }

    fn is_blank(&self) -> bool {
        self.line.text.trim().is_empty()
    }

    /// pandas and R write `""` for a missing value that stands alone in its line.
    fn holds_anything(&self) -> bool {
        self.width() > 0 || self.line.text.trim() == "\"\""
    }
}

fn width(cells: &[String]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The columns that hold the data.
struct Columns {
    start: usize,
    end: usize,
    has_index: bool,
}

struct Table<'a> {
    sheet: &'a Sheet,
    /// The last line of titles above the data, if there is one.
    titles: Vec<String>,
    /// The numbers of all the lines that were taken for titles.
    title_lines: Vec<usize>,
    first_line: usize,
    last_line: usize,
    /// Whether a blank line among the data stands for a missing value, as it does in one column.
    blank_is_missing: bool,
}

impl<'a> Table<'a> {
    fn new(sheet: &'a Sheet, ends_with_blank_line: bool) -> Self {
        let mut rows = sheet.rows().filter(Row::holds_anything).peekable();
        let (mut titles, mut title_lines) = (Vec::new(), Vec::new());
        let above_numbers = sheet.rows().take_while(|row| row.width() == 0 || row.is_titles());
        let last_title_line =
            above_numbers.filter(Row::is_titles).last().map(|row| row.line.number);
        while let Some(row) = rows.next_if(|row| Some(row.line.number) <= last_title_line) {
            title_lines.push(row.line.number);
            titles = row.cells;
        }
        // pandas numbers the columns that have no names, and leaves the index without a title.
        let has_index_below = || {
            let mut below = sheet.rows().filter(Row::holds_anything).skip(1).peekable();
            below.peek().is_some() && below.all(|row| !row.cells[0].is_empty())
        };
        let is_numbered = |row: &Row| {
            titles.is_empty()
                && row.width() > 1
                && row.cells[0].is_empty()
                && count_from_zero(&row.cells[1..row.width()])
                && has_index_below()
        };
        if let Some(row) = rows.next_if(is_numbered) {
            titles = row.cells;
        }

        let (mut first_line, mut last_line) = (usize::MAX, 0);
        let (mut is_one_column, mut are_all_spaced) = (true, true);
        for row in rows {
            are_all_spaced &= last_line == 0 || row.line.number > last_line + 1;
            is_one_column &= row.width() <= 1;
            first_line = first_line.min(row.line.number);
            last_line = row.line.number;
        }
        // Line ends that were converted twice put a blank line after every line, the last too.
        let is_double_spaced = are_all_spaced && ends_with_blank_line;
        let blank_is_missing = is_one_column && !is_double_spaced;
        Self { sheet, titles, title_lines, first_line, last_line, blank_is_missing }
    }

    /// The rows from the first value to the last.
    fn rows(&self) -> impl Iterator<Item = Row<'a>> {
        self.sheet
            .rows()
            .filter(|row| (self.first_line..=self.last_line).contains(&row.line.number))
            .filter(|row| self.blank_is_missing || !row.is_blank())
    }

    fn columns(&self) -> Result<Columns, TableError> {
        let first_filled = |cells: &[String]| cells.iter().position(|cell| !cell.is_empty());
        let (mut start, mut end, mut row_count) = (usize::MAX, 1, 0);
        for row in self.rows() {
            start = start.min(first_filled(&row.cells).unwrap_or(usize::MAX));
            end = end.max(row.width());
            row_count += 1;
        }
        // A table need not begin in a sheet's first column, but one row cannot show that.
        let is_offset = start != usize::MAX && (row_count > 1 || !self.titles.is_empty());
        let start = if is_offset { start } else { 0 };
        let Some(first_title) = first_filled(&self.titles) else {
            self.refuse_numbered_titles()?;
            return Ok(Columns { start, end, has_index: false });
        };

        let line = self.rows().find(|row| row.width() == end).map_or(0, |row| row.line.number);
        let titles = width(&self.titles);
        if self.sheet.separator == Separator::Blanks {
            // Titles may have blanks in them, so their count says little. R's are quoted.
            let counts_rows = || {
                self.rows()
                    .zip(1..)
                    .all(|(row, number)| row.line.text.starts_with(&format!("\"{number}\"")))
            };
            let has_index = end > 1 && titles + 1 == end && counts_rows();
            return Ok(Columns { start: usize::from(has_index), end, has_index });
        } else if (self.sheet.separator, titles, end) == (Separator::Comma, 1, 2)
            && self.titles.len() == 1
        {
            return Err(TableError::TwoCellsUnderOneTitle { line });
        } else if titles == 1 {
            // That is the title of the whole table.
            return Ok(Columns { start, end, has_index: false });
        } else if titles < end {
            return Err(TableError::TooFewTitles { line, titles });
        }
        let has_index = first_title > start || self.titles[start] == "Unnamed: 0";
        if has_index && (first_title > start + 1 || !self.is_index(start)) {
            return Err(TableError::UntitledFirstColumn { line: self.first_line });
        }
        let start = if has_index { start + 1 } else { first_title };
        Ok(Columns { start, end: titles, has_index })
    }

    /// Whether a column holds labels or whole numbers, and none of them twice.
    fn is_index(&self, column: usize) -> bool {
        let mut seen = HashSet::new();
        self.rows().all(|row| {
            let label = row.cells.get(column).map_or("", String::as_str);
            !matches!(number(label), Some(Number::Real(_))) && seen.insert(label.to_owned())
        })
    }

    /// Without its index, pandas's line of titles looks like data, unless all the data has points.
    fn refuse_numbered_titles(&self) -> Result<(), TableError> {
        let mut rows = self.rows();
        let is_numbered =
            rows.next().is_some_and(|first| first.width() > 1 && count_from_zero(&first.cells));
        let mut rest = rows.peekable();
        if is_numbered
            && rest.peek().is_some()
            && rest.all(|row| row.cells.iter().all(|cell| cell.contains(['.', 'e'])))
        {
            return Err(TableError::NumberedTitles { line: self.first_line });
        }
        Ok(())
    }

    /// Refuses a comma that could be a decimal mark, a mark of thousands, or the end of a cell.
    fn check_commas(&self, columns: &Columns, is_tsv: bool) -> Result<(), TableError> {
        let ambiguous = |line, column: usize, text: &str| TableError::AmbiguousNumber {
            line,
            cell: column + 1,
            text: text.into(),
        };
        let (mut thousands_comma, mut thousands_point) = (None, None);
        let (mut has_decimal_comma, mut has_comma) = (false, false);
        for row in self.rows() {
            let line = row.line.number;
            if self.sheet.separator == Separator::Comma
                && self.titles.is_empty()
                && let [whole, part] = &row.cells[..]
                && whole.parse::<i64>().is_ok()
                && row.line.text.contains(&format!("{whole},{part}"))
                && (is_tsv || (is_zero_padded(part) && !is_zero_padded(whole)))
            {
                return Err(ambiguous(line, 0, row.line.text.trim()));
            }
            for (column, cell) in row.cells.iter().enumerate().skip(columns.start) {
                has_comma |= cell.contains(',');
                if may_mark_thousands(cell, ',') {
                    thousands_comma.get_or_insert_with(|| ambiguous(line, column, cell));
                } else if may_mark_thousands(cell, '.') {
                    thousands_point.get_or_insert_with(|| ambiguous(line, column, cell));
                } else {
                    has_decimal_comma |= cell.contains(',');
                }
            }
        }
        // Semicolons part cells in just those countries where the comma is the decimal mark.
        let commas_are_decimal = has_decimal_comma || self.sheet.separator == Separator::Semicolon;
        let doubt = if commas_are_decimal {
            thousands_point.filter(|_| has_comma)
        } else {
            thousands_comma
        };
        doubt.map_or(Ok(()), Err)
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    fn values(text: &str) -> Result<Vec<f64>, String> {
        let mut values = Vec::new();
        let take = |number: Number| {
            values.push(number.real());
            Ok(())
        };
        read(text, false, take).map_err(|error| error.to_string())?;
        Ok(values)
    }

    #[test]
    fn one_table_gives_the_same_numbers_however_it_was_saved() {
        for text in [
            "1,2\n3,4",
            "# run 1; seed 2\n1,2\n3,4\n",
            "#Run\t1\n1,2 # first; of two\n# between\n3,4",
            "\"re; V\",\"im; V\"\n1,2\n3,4",
            "re; V,im; V\n1,2\n3,4",
            "1,2\t\n3,4",
            "1,2\t\n3,4\t\n",
            "1,\t2\n3,\t4",
            "1,2,\n3,4,\n,,\n",
            "1, 2, 3,\n4",
            "\n1,2\n\n3,4\n\n",
            "Results of May,\n\na,b\n1,2\n3,4",
            "sep=;\n1;2\n3;4",
            "re, V;im, V\n1,0;2,0\n3,0;4,0",
            "1,0\t2,0\n3,0\t4,0\t",
            "\"1\",\"2\"\n\"3\",\"4\"",
            ",a,b\n,1,2\n,3,4",
            "  1   2\t\n  3   4",
            "real part, imaginary part\n1 2\n3 4",
            "1\n\n2\n\n3\n\n4\n\n",
            "K,NA\n1,2\n3,4",
            "\"real\npart\",imaginary\n1,2\n3,4",
            "v;\n1,0;\n2,0;\n3,0;\n4,0;",
        ] {
            assert_eq!(values(text), Ok(vec![1.0, 2.0, 3.0, 4.0]), "{text:?}");
        }
    }

    #[test]
    fn an_index_is_left_out() {
        for text in [
            ",a,b\n0,1.5,2.5\n1,3.5,4.5",
            ",0,1\n0,1.5,2.5\n1,3.5,4.5",
            ",0\n0,1.5\n1,2.5\n2,3.5\n3,4.5",
            ",a,b\n7,1.5,2.5\n2,3.5,4.5",
            ";a;b\n0;1,5;2,5\n1;3,5;4,5",
            "\ta\tb\n0\t1.5\t2.5\n1\t3.5\t4.5",
            ",a,b\nfirst,1.5,2.5\nsecond,3.5,4.5",
            "Unnamed: 0,a,b\n0,1.5,2.5\n1,3.5,4.5",
            "\"\",\"a\",\"b\"\n\"1\",1.5,2.5\n\"2\",3.5,4.5",
            "\"a\" \"b\"\n\"1\" 1.5 2.5\n\"2\" 3.5 4.5",
        ] {
            assert_eq!(values(text), Ok(vec![1.5, 2.5, 3.5, 4.5]), "{text:?}");
        }
    }

    #[test]
    fn a_missing_value_is_named_by_its_line_and_cell() {
        for (text, place) in [
            ("1,2,3\n4,5,\n7,8,9", "line 2, cell 3"),
            ("1,2,3\n4,5\n7,8,9", "line 2, cell 3"),
            ("1,2,3\n4,5,", "line 2, cell 3"),
            ("1,2,\n4,5,6", "line 1, cell 3"),
            ("1\t2\t3\n4\t5\t\n7\t8\t9", "line 2, cell 3"),
            ("1 2 3\n4   6\n7 8 9", "line 2, cell 3"),
            ("a,b,c\n1,2,\n3,4,", "line 2, cell 3"),
            ("a,b\n1,2\n,\n3,4", "line 3, cell 1"),
            ("1,,3", "line 1, cell 2"),
            (",2,3", "line 1, cell 1"),
            ("v\n1\n\"\"\n3", "line 3, cell 1"),
            ("v\n\"\"\n1", "line 2, cell 1"),
            ("v\n1\n\"\"", "line 3, cell 1"),
            ("v\n1\n\n3\n", "line 3, cell 1"),
            ("NA\n1\n2", "line 1, cell 1"),
            ("v\nnull\n1", "line 2, cell 1"),
            ("# made today\n#N/A\n1", "line 2, cell 1"),
            ("NA,NA\n1,2", "line 1, cell 1"),
            ("1,5\n2\n3,25", "line 2, cell 2"),
        ] {
            let error = values(text).expect_err(text);
            assert!(
                error.starts_with(&format!("{place}: the value is missing")),
                "{text:?}: {error}"
            );
        }
    }

    #[test]
    fn what_could_be_read_in_two_ways_is_refused() {
        for (text, words) in [
            ("v\n1,5\n2,5", "two cells under one title"),
            ("a,b\n1,5,2,5", "has no title"),
            ("1,000\n2,500", "1,000 is ambiguous"),
            ("\"1,234\",5", "1,234 is ambiguous"),
            ("1,234\t5", "1,234 is ambiguous"),
            ("1.234;5,5", "1.234 is ambiguous"),
            ("1,2;\n3,4;", "commas are ambiguous"),
            (",b\n1.5,2.5\n3.5,4.5", "data or an index"),
            ("0,1\n1.5,2.5", "titles that pandas writes"),
            ("-1O\n2", "not a number"),
            ("v\n１\n2", "not a number"),
            ("--1\n2", "not a number"),
            ("1\0,\0", "not text"),
        ] {
            let error = values(text).expect_err(text);
            assert!(error.contains(words), "{text:?}: {error}");
        }
        assert_eq!(values("1,234\t0,5"), Ok(vec![1.234, 0.5]));
        assert_eq!(values("0,1\n2,3.5"), Ok(vec![0.0, 1.0, 2.0, 3.5]));
    }
}
