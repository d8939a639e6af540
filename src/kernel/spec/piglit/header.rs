//! Finds the header of a piglit test, and cuts it into `key: value` entries.

use std::path::Path;

use regex_lite::Regex;
use starpu_machine::files;

use super::error::{PiglitError, whole_number};

const OPENING: &str = "/*!";
const CLOSING: &str = "!*/";

pub struct Header<'a> {
    text: &'a str,
    first_line: usize,
    /// The code to build, with its lines numbered as in the file.
    pub code: String,
}

pub struct Entry {
    pub line: usize,
    pub key: String,
    pub value: String,
}

impl<'a> Header<'a> {
    /// A `.program_test` file begins with its header. Any other may have one in a comment.
    pub fn find(file: &Path, text: &'a str) -> Option<Self> {
        if files::has_extension(file, "program_test") {
            let (header, code) = text.split_once("[program source]").unwrap_or((text, ""));
            let code = "\n".repeat(header.matches('\n').count()) + code;
            return Some(Self { text: header, first_line: 1, code });
        }
        let start = comment_with_config(text)?;
        let (header, _) = text[start + OPENING.len()..].split_once(CLOSING)?;
        Some(Self { text: header, first_line: files::line_at(text, start), code: text.into() })
    }

    /// Drops the comments, and joins a line that ends in `\` to the next.
    pub fn entries(&self) -> Vec<Entry> {
        let mut joined: Vec<(usize, String)> = Vec::new();
        let mut is_continued = false;
        for (number, line) in (self.first_line..).zip(self.text.lines()) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let content = line.trim_end_matches('\\');
            match joined.last_mut() {
                Some((_, text)) if is_continued => *text += &format!(" {content}"),
                _ => joined.push((number, content.into())),
            }
            is_continued = line.ends_with('\\');
        }
        joined.retain(|(_, text)| !text.trim().is_empty());
        joined.iter().map(|(line, text)| Entry::new(*line, text)).collect()
    }
}

/// Doxygen's comments open the same way as a header, so the search goes back from `[config]`.
fn comment_with_config(text: &str) -> Option<usize> {
    let mut searched = 0;
    for (config, _) in text.match_indices("[config]") {
        if let Some(offset) = text[searched..config].rfind(OPENING)
            && !text[searched + offset..config].contains("*/")
        {
            return Some(searched + offset);
        }
        searched = config;
    }
    None
}

impl Entry {
    fn new(line: usize, text: &str) -> Self {
        let (key, value) = text.split_once(':').unwrap_or((text, ""));
        Self { line, key: key.trim().into(), value: value.trim().into() }
    }

    pub fn boolean(&self) -> Result<bool, PiglitError> {
        match self.value.to_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(PiglitError::NotABoolean { key: self.key.clone(), value: self.value.clone() }),
        }
    }

    /// `NULL` leaves the sizes to the driver.
    pub fn sizes(&self) -> Result<Option<Vec<usize>>, PiglitError> {
        if self.value.eq_ignore_ascii_case("null") {
            return Ok(None);
        }
        self.value.split_whitespace().map(whole_number).collect::<Result<_, _>>().map(Some)
    }

    pub fn pattern(&self) -> Result<Regex, PiglitError> {
        Regex::new(&self.value)
            .map_err(|cause| PiglitError::BadPattern { key: self.key.clone(), cause })
    }

    pub fn words(&self) -> impl Iterator<Item = String> {
        self.value.split_whitespace().map(Into::into)
    }
}
