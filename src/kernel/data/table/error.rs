//! Why a table's numbers cannot be read. Lines and cells are counted from 1.

use crate::kernel::data::scalar::EncodeError;

#[derive(Debug, thiserror::Error)]
pub enum TableError {
    #[error("it is not text; save it as CSV in UTF-8")]
    NotText,
    #[error(
        "line {line}, cell {cell}: the value is missing{}; give it a number, or nan",
        in_brackets(mark)
    )]
    Missing { line: usize, cell: usize, mark: String },
    #[error(
        "line {line}, cell 1: the value is missing, or the line is a stray one; \
         give it a number or nan, or remove it"
    )]
    EmptyLine { line: usize },
    #[error(
        "line {line}, cell {cell}: {text:.40?} is not a number; \
         correct it, or begin the line with #"
    )]
    NotANumber { line: usize, cell: usize, text: String },
    #[error("line {line}, cell {cell}: {cause}")]
    DoesNotFit { line: usize, cell: usize, cause: EncodeError },
    #[error(
        "line {line}, cell {cell}: {text} is ambiguous; \
         write decimals with a point, and thousands with no separator"
    )]
    AmbiguousNumber { line: usize, cell: usize, text: String },
    #[error(
        "line {line}: two cells under one title may be a decimal comma; \
         write it with a point, or give each column a title"
    )]
    TwoCellsUnderOneTitle { line: usize },
    #[error(
        "line {line}, cell {}: it has no title, so this may be a row's label or half of a \
         decimal; give each column a title",
        titles + 1
    )]
    TooFewTitles { line: usize, titles: usize },
    #[error(
        "line {line}: with a semicolon at its end, the commas are ambiguous; \
         write decimals with a point, and drop the semicolon"
    )]
    SemicolonAfterCommas { line: usize },
    #[error(
        "line {line}, cell 1: the first column has no title, and is ambiguous: \
         it could be data or an index; \
         give it a title, or remove it"
    )]
    UntitledFirstColumn { line: usize },
    #[error(
        "line {line} is ambiguous: 0, 1, 2 and so on may be the titles that pandas writes; \
         save with header=False, or add a line of titles"
    )]
    NumberedTitles { line: usize },
}

fn in_brackets(mark: &str) -> String {
    if mark.is_empty() { String::new() } else { format!(" ({mark})") }
}
