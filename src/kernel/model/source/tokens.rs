//! Cuts C text into the tokens that the preprocessor works on.

use std::rc::Rc;

/// Longer signs come first, so that the first match is the longest.
const SIGNS: [&str; 23] = [
    "<<=", ">>=", "...", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "+=",
    "-=", "*=", "/=", "%=", "&=", "|=", "^=", "##",
];

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Rc<str>,
    /// The file's place among those that were read.
    pub file: usize,
    pub line: usize,
    /// Whether no other token stands before it in its line, as for a directive's `#`.
    pub starts_line: bool,
    /// `#define F(x)` and `#define F (x)` differ only in this.
    pub follows_blank: bool,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        *self.text == *text
    }

    pub fn is_name(&self) -> bool {
        self.text.starts_with(|first: char| first.is_alphabetic() || first == '_')
    }

    /// Another token at the same place.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.into(), ..self.clone() }
    }
}

pub fn tokenize(text: &str, file: usize) -> Vec<Token> {
    let mut tokens = Vec::new();
    let (mut rest, mut line) = (text, 1);
    let (mut starts_line, mut follows_blank) = (true, false);
    while let Some(first) = rest.chars().next() {
        let length = match length_of_blank(rest) {
            Some(length) => {
                starts_line |= first == '\n';
                follows_blank = true;
                length
            }
            None => {
                let length = length_of_token(rest, first);
                let text = rest[..length].into();
                tokens.push(Token { text, file, line, starts_line, follows_blank });
                (starts_line, follows_blank) = (false, false);
                length
            }
        };
        line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    tokens
}

/// The length of the white space, comment or continued line end that `text` starts with.
fn length_of_blank(text: &str) -> Option<usize> {
    if text.starts_with("//") {
        let mut line_ends = text.match_indices('\n').map(|(end, _)| end);
        Some(line_ends.find(|&end| !text[..end].ends_with('\\')).unwrap_or(text.len()))
    } else if let Some(comment) = text.strip_prefix("/*") {
        Some(comment.find("*/").map_or(text.len(), |end| end + "/**/".len()))
    } else if let Some(rest) = text.strip_prefix('\\') {
        let after_line_end = rest.trim_start_matches([' ', '\t']).strip_prefix('\n')?;
        Some(text.len() - after_line_end.len())
    } else {
        text.chars().next().filter(|first| first.is_whitespace()).map(char::len_utf8)
    }
}

fn length_of_token(text: &str, first: char) -> usize {
    let is_number = text.trim_start_matches('.').starts_with(|next: char| next.is_ascii_digit());
    let mut previous = first;
    let mut others = text.char_indices().skip(1);
    let end = if is_number {
        let exponents: &[char] = if text.starts_with("0x") { &['p', 'P'] } else { &['e', 'E'] };
        others.find(|&(_, next)| {
            let is_exponents_sign = matches!(next, '+' | '-') && exponents.contains(&previous);
            previous = next;
            !(next.is_alphanumeric() || next == '.' || is_exponents_sign)
        })
    } else if first.is_alphabetic() || first == '_' {
        others.find(|&(_, next)| !(next.is_alphanumeric() || next == '_'))
    } else if first == '"' || first == '\'' {
        return length_of_quote(text, first);
    } else {
        return SIGNS
            .iter()
            .find(|sign| text.starts_with(**sign))
            .map_or(first.len_utf8(), |sign| sign.len());
    };
    end.map_or(text.len(), |(end, _)| end)
}

/// A quote that its line does not close, as in the words of an `#error`, stands alone.
fn length_of_quote(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    for (place, character) in text.char_indices().skip(1).take_while(|&(_, next)| next != '\n') {
        if character == quote && !is_escaped {
            return place + 1;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    1
}
