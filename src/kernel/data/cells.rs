//! Cuts a text data file into rows of cells: comments go, and the numbers decide what parts cells.

use crate::kernel::data::table::TableError;

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    Semicolon,
    Tab,
    Comma,
    Blanks,
}

/// A line that is not a comment.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Counted from 1.
    pub number: usize,
    pub text: &'a str,
}

/// The lines, blank ones included, without comments and without Excel's `sep=;`.
fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    let numbered = (1..).zip(text.lines()).skip(usize::from(declared_separator(text).is_some()));
    numbered.filter_map(|(number, line)| match comment_start(line) {
        Some(start) if line[..start].trim().is_empty() => None,
        start => Some(Line { number, text: &line[..start.unwrap_or(line.len())] }),
    })
}

/// NumPy and gnuplot begin a comment with `#`. A spreadsheet's `#N/A` or `#DIV/0!` is a cell.
fn comment_start(line: &str) -> Option<usize> {
    let (start, _) = line.match_indices('#').find(|&(start, _)| {
        let before = &line[..start];
        (before.is_empty() || before.ends_with(char::is_whitespace))
            && before.matches('"').count().is_multiple_of(2)
    })?;
    let cell = line[start..].split([',', ';', '\t', ' ']).next().unwrap_or_default();
    (!is_spreadsheet_error(cell)).then_some(start)
}

pub fn is_spreadsheet_error(cell: &str) -> bool {
    let Some(word) = cell.strip_prefix('#') else { return false };
    ["N/A", "NV", "N/D", "N/B"].contains(&word)
        || (word.ends_with(['!', '?']) && word.len() > 1 && word == word.to_uppercase())
}

fn declared_separator(text: &str) -> Option<Separator> {
    match text.lines().next()?.trim_matches(['"', ' ']).strip_prefix("sep=")? {
        ";" => Some(Separator::Semicolon),
        "\t" => Some(Separator::Tab),
        "," => Some(Separator::Comma),
        _ => None,
    }
}

/// The parts of a line that are outside quotes.
fn unquoted(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').step_by(2)
}

/// Whether a line could hold a number, whatever parts its cells.
fn has_a_number(line: &str) -> bool {
    line.split([';', '\t', ',', ' ']).all(|word| {
        word.trim_matches('"').is_empty()
            || crate::kernel::data::element::Number::parse(word.trim_matches('"')).is_ok()
    }) && line.contains(char::is_alphanumeric)
}

impl Separator {
    /// Titles can hold any sign, so they are asked only if no line is made of numbers alone.
    fn of(text: &str) -> Result<Self, TableError> {
        if let Some(declared) = declared_separator(text) {
            return Ok(declared);
        }
        let first_numbers = lines(text).position(|line| has_a_number(line.text));
        let from = first_numbers.unwrap_or(lines(text).count().min(2).saturating_sub(1));
        let rows = || lines(text).skip(from);
        let any = |test: fn(&str) -> bool| rows().any(|line| unquoted(line.text).any(test));
        let has_inside = |sign: char| {
            let ends = |character: char| character.is_whitespace() || character == sign;
            rows()
                .any(|line| unquoted(line.text.trim_matches(ends)).any(|part| part.contains(sign)))
        };
        // A decimal comma has digits after it, and a number has one at most.
        let has_parting_comma = any(|part| {
            part.split(['\t', ';']).any(|cell| {
                cell.matches(',').count() > 1
                    || cell
                        .split(',')
                        .skip(1)
                        .any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
            })
        });
        if has_inside(';') {
            Ok(Self::Semicolon)
        } else if has_inside('\t') && !has_parting_comma {
            Ok(Self::Tab)
        } else if let Some(line) =
            rows().find(|line| unquoted(line.text).any(|part| part.contains(';')))
        {
            let titles_agree =
                lines(text).take(from).any(|title| title.text.trim_end().ends_with(';'));
            let has_comma = any(|part| part.contains(','));
            if has_comma && !titles_agree {
                return Err(TableError::SemicolonAfterCommas { line: line.number });
            }
            Ok(Self::Semicolon)
        } else if any(|part| part.contains(',')) {
            Ok(Self::Comma)
        } else if any(|part| part.contains('\t')) && !has_inside(' ') {
            Ok(Self::Tab)
        } else {
            Ok(Self::Blanks)
        }
    }
}

/// One line of cells, or several where a quoted title has a line break in it.
pub struct Row<'a> {
    pub line: Line<'a>,
    /// Trimmed, and without their quotes.
    pub cells: Vec<String>,
}

/// A file's text, made ready to be cut into rows as often as needed.
pub struct Sheet {
    /// Each comment is a lone `#` here and each empty line a blank, because the reader would
    /// otherwise skip them without counting them.
    text: String,
    pub separator: Separator,
}

impl Sheet {
    pub fn new(text: &str) -> Result<Self, TableError> {
        let separator = Separator::of(text)?;
        let mut prepared = String::with_capacity(text.len());
        let mut next_number = 1;
        for line in lines(text) {
            (next_number..line.number).for_each(|_| prepared += "#\n");
            next_number = line.number + 1;
            match line.text {
                "" => prepared += " ",
                text if separator == Separator::Blanks => prepared += &text.replace('\t', " "),
                text => prepared += text,
            }
            prepared += "\n";
        }
        Ok(Self { text: prepared, separator })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let delimiter = match self.separator {
            Separator::Semicolon => b';',
            Separator::Tab => b'\t',
            Separator::Comma => b',',
            Separator::Blanks => b' ',
        };
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(self.text.as_bytes());
        // Reading valid text from memory, with rows of any length, cannot fail.
        reader.into_records().flatten().filter_map(move |record| {
            let start = record.position()?;
            let text =
                self.text[start.byte() as usize..].lines().next().filter(|text| *text != "#")?;
            let cells = record.iter().filter(|cell| delimiter != b' ' || !cell.is_empty());
            Some(Row {
                line: Line { number: start.line() as usize, text },
                cells: cells.map(|cell| cell.trim().trim_matches('"').into()).collect(),
            })
        })
    }
}
