//! Locates and explains syntax errors in files that people wrote.

/// A syntax error in a TOML file.
pub struct TomlProblem {
    /// The line, counted from 1.
    pub line: usize,
    pub message: String,
}

/// Returns the line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Names what a mail, a web page or a word processor left in a line that could not be parsed.
pub fn pasting_damage(line: &str) -> Option<String> {
    if line.starts_with("```") {
        return Some("the line is a Markdown fence; remove it".into());
    }
    line.chars().zip(1..).find_map(|(character, column)| {
        let (what, remedy) = match character {
            '\u{a0}' | '\u{202f}' | '\u{2000}'..='\u{200a}' => {
                ("a non-breaking or other special space", "type a plain one")
            }
            '\u{200b}'..='\u{200f}' | '\u{feff}' | '\u{ad}' => {
                ("an invisible character", "remove it")
            }
            '\u{2018}'..='\u{201f}' => ("a typographic quote", "type a plain one"),
            '\u{2010}'..='\u{2015}' | '\u{2212}' => ("a typographic dash", "type a plain one"),
            _ => return None,
        };
        Some(format!("column {column} holds {what} (U+{:04X}); {remedy}", u32::from(character)))
    })
}

/// Finds the line of a TOML error, and adds any [`pasting_damage`] in that line to its message.
pub fn explain_toml_error(text: &str, error: &toml::de::Error) -> TomlProblem {
    let line = line_at(text, error.span().map_or(0, |span| span.start));
    let message = match text.lines().nth(line - 1).and_then(pasting_damage) {
        Some(damage) => format!("{}: {damage}", error.message()),
        None => error.message().into(),
    };
    TomlProblem { line, message }
}
