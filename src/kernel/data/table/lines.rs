//! Cuts a text data file into lines, and drops its comments.

use super::cells::is_spreadsheet_error;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// Lines are counted from 1, comments included.
    pub number: usize,
    pub text: &'a str,
}

/// Yields the lines, blank ones included, without comments and without Excel's `sep=;`.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    let skipped = usize::from(declared_separator(text).is_some());
    (1..).zip(text.lines()).skip(skipped).filter_map(|(number, line)| match comment_start(line) {
        Some(start) if line[..start].trim().is_empty() => None,
        Some(start) => Some(Line { number, text: &line[..start] }),
        None => Some(Line { number, text: line }),
    })
}

/// Excel lets a file name its separator in a first line such as `sep=;`.
pub fn declared_separator(text: &str) -> Option<&str> {
    let sign = text.lines().next()?.trim_matches(['"', ' ']).strip_prefix("sep=")?;
    [";", "\t", ","].contains(&sign).then_some(sign)
}

/// NumPy and gnuplot begin a comment with `#`, but a spreadsheet's `#N/A` is a cell.
fn comment_start(line: &str) -> Option<usize> {
    let (start, _) = line.match_indices('#').find(|&(start, _)| {
        let before = &line[..start];
        let begins_a_word = before.is_empty() || before.ends_with(char::is_whitespace);
        begins_a_word && before.matches('"').count().is_multiple_of(2)
    })?;
    let cell = line[start..].split([',', ';', '\t', ' ']).next().unwrap_or_default();
    (!is_spreadsheet_error(cell)).then_some(start)
}
