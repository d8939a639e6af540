//! A file of OpenCL C, freed of what projects wrap it in and of what pasting adds to it.
//!
//! No line is ever added or removed, so a compiler's messages still point into the user's file.

use std::path::{Path, PathBuf};

use starpu_machine::files;

use super::lexer::{self, Class};

#[derive(Clone, Debug, Default)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    /// What was mended in it, if the user should know.
    pub note: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct UnreadableSource {
    path: PathBuf,
    cause: std::io::Error,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Self, UnreadableSource> {
        let text = files::read_text(path)
            .map_err(|cause| UnreadableSource { path: path.into(), cause })?;
        Ok(Self::new(path, text))
    }

    pub fn new(path: &Path, text: String) -> Self {
        let mut text = unwrap_raw_strings(&text).unwrap_or(text);
        let mut note = None;
        let mended = if text.is_ascii() { String::new() } else { with_plain_blanks(&text) };
        if let Some(line) = mended.lines().zip(text.lines()).position(|(new, old)| new != old) {
            note = Some(format!(
                "{}:{} has non-breaking spaces or invisible characters, which were read as plain \
                 blanks or left out. Some compilers refuse them, so replace them.",
                path.display(),
                line + 1
            ));
            text = mended;
        }
        Self { path: path.into(), text, note }
    }

    /// Takes the text as it is.
    pub fn verbatim(path: &Path, text: String) -> Self {
        Self { path: path.into(), text, note: None }
    }

    /// The text with blanks in place of its comments and strings.
    pub fn code(&self) -> String {
        let piece = |(class, text)| if is_code(class) { String::from(text) } else { blanked(text) };
        lexer::pieces(&self.text).map(piece).collect()
    }

    /// Whether it spells a kernel of this name out. This is asked before there is a syntax tree.
    pub fn has_kernel(&self, name: &str) -> bool {
        let names = lexer::pieces(&self.text).filter(|(class, _)| *class == Class::Name);
        let mut previous = "";
        names
            .into_iter()
            .any(|(_, word)| (std::mem::replace(&mut previous, word), word) == ("void", name))
    }
}

fn is_code(class: Class) -> bool {
    !matches!(class, Class::Comment | Class::Quoted)
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' | '\u{ad}')
}

fn blanked(text: &str) -> String {
    text.replace(|character| character != '\n', " ")
}

/// Leaves comments and strings as they are.
fn with_plain_blanks(text: &str) -> String {
    let is_special_space = |character: char| character.is_whitespace() && !character.is_ascii();
    let mended = |(class, piece): (Class, &str)| match is_code(class) {
        true => piece.replace(is_special_space, " ").replace(is_invisible, ""),
        false => piece.into(),
    };
    lexer::pieces(text).map(mended).collect()
}

/// Keeps only the insides of raw strings. Returns `None` if there is none.
fn unwrap_raw_strings(text: &str) -> Option<String> {
    let (mut unwrapped, mut rest) = (String::new(), text);
    while let Some((_, opening)) =
        lexer::pieces(rest).find(|(class, _)| *class == Class::RawOpening)
    {
        let (before, inside) =
            rest.split_at(opening.as_ptr().addr() - rest.as_ptr().addr() + opening.len());
        let closing = format!("){}\"", opening.split_once('"')?.1.trim_end_matches('('));
        let (code, after) = inside.split_once(&closing)?;
        unwrapped += &(blanked(before) + code + &blanked(&closing));
        rest = after;
    }
    (!unwrapped.is_empty()).then(|| unwrapped + &blanked(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(text: &str) -> Vec<String> {
        let source = SourceFile::new(Path::new("a.cl"), text.into());
        source.text.lines().map(|line| line.trim().to_owned()).collect()
    }

    #[test]
    fn only_real_raw_strings_are_unwrapped_and_lines_stay() {
        let wrapped = "// R\"(\nauto s = R\"cl(a(\")\")\n)cl\"\nR\"(b)\";";
        assert_eq!(lines_of(wrapped), ["", "a(\")\")", "", "b"]);
        for plain in ["printf(\"ERROR\"(x));", "/* R\"( */ a; /* )\" */", "R\"(unclosed"] {
            assert_eq!(lines_of(plain), [plain]);
        }
    }

    #[test]
    fn special_spaces_are_kept_in_strings() {
        assert_eq!(lines_of("a\u{a0}b\u{200b}(\"\u{a0}\")"), ["a b(\"\u{a0}\")"]);
        assert!(SourceFile::new(Path::new("a.cl"), "// \u{a0}".into()).note.is_none());
    }
}
