//! Decides which sign separates a table's cells.

use super::error::TableError;
use super::lines::{Line, declared_separator, lines};
use crate::kernel::data::number::Number;

#[derive(Clone, Copy, PartialEq)]
pub enum Separator {
    Semicolon,
    Tab,
    Comma,
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    pub fn byte(self) -> u8 {
        match self {
            Self::Semicolon => b';',
            Self::Tab => b'\t',
            Self::Comma => b',',
            Self::Blanks => b' ',
        }
    }

    pub fn detect(text: &str) -> Result<Self, TableError> {
        match declared_separator(text) {
            Some(";") => Ok(Self::Semicolon),
            Some("\t") => Ok(Self::Tab),
            Some(_) => Ok(Self::Comma),
            None => Evidence::new(text).separator(),
        }
    }
}

/// The lines that decide the separator. Titles can hold any sign, so they are left out.
struct Evidence<'a> {
    text: &'a str,
    title_count: usize,
}

impl<'a> Evidence<'a> {
    fn new(text: &'a str) -> Self {
        // If no line is all numbers, the first of several lines is taken for titles.
        let title_count = lines(text)
            .position(|line| is_all_numbers(line.text))
            .unwrap_or_else(|| usize::from(lines(text).nth(1).is_some()));
        Self { text, title_count }
    }

    fn separator(&self) -> Result<Separator, TableError> {
        if self.has_between_cells(';') {
            Ok(Separator::Semicolon)
        } else if self.has_between_cells('\t') && !self.has_separating_comma() {
            Ok(Separator::Tab)
        } else if let Some(line) = self.first_line_with(';') {
            // Semicolons only end lines here, so `1,5;` is either one value or two.
            if self.first_line_with(',').is_some() && !self.a_title_ends_with_semicolon() {
                return Err(TableError::SemicolonAfterCommas { line: line.number });
            }
            Ok(Separator::Semicolon)
        } else if self.first_line_with(',').is_some() {
            Ok(Separator::Comma)
        } else if self.first_line_with('\t').is_some() && !self.has_between_cells(' ') {
            Ok(Separator::Tab)
        } else {
            Ok(Separator::Blanks)
        }
    }

    fn lines(&self) -> impl Iterator<Item = Line<'a>> {
        lines(self.text).skip(self.title_count)
    }

    fn first_line_with(&self, sign: char) -> Option<Line<'a>> {
        self.lines().find(|line| unquoted(line.text).any(|part| part.contains(sign)))
    }

    /// Whether the sign occurs anywhere but at the ends of a line.
    fn has_between_cells(&self, sign: char) -> bool {
        self.lines().any(|line| {
            let inside = line.text.trim_matches(|c: char| c.is_whitespace() || c == sign);
            unquoted(inside).any(|part| part.contains(sign))
        })
    }

    /// Whether some comma cannot be a decimal mark. A number has at most one, before a digit.
    fn has_separating_comma(&self) -> bool {
        let parts = self.lines().flat_map(|line| unquoted(line.text));
        parts.flat_map(|part| part.split(['\t', ';'])).any(|cell| {
            cell.split_once(',').is_some_and(|(_, rest)| {
                rest.contains(',') || !rest.starts_with(|c: char| c.is_ascii_digit())
            })
        })
    }

    fn a_title_ends_with_semicolon(&self) -> bool {
        lines(self.text).take(self.title_count).any(|title| title.text.trim_end().ends_with(';'))
    }
}

/// Yields the parts of a line that are outside quotes.
fn unquoted(line: &str) -> impl Iterator<Item = &str> {
    line.split('"').step_by(2)
}

/// Whether a line holds numbers and nothing else, whichever sign separates them.
fn is_all_numbers(line: &str) -> bool {
    let mut words = line.split([';', '\t', ',', ' ']).map(|word| word.trim_matches('"'));
    words.all(|word| word.is_empty() || Number::parse(word).is_ok())
        && line.contains(char::is_alphanumeric)
}
