//! Cuts C text into pieces, and into the tokens that the preprocessor works on.

use std::rc::Rc;

use logos::{Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
pub enum Class {
    #[token("\n")]
    LineEnd,
    /// White space, or a line's continuation.
    #[regex(r"[ \t\r\x0B\x0C\u{A0}\u{FEFF}]+|\\[ \t]*\n")]
    Blank,
    #[regex(r"//(\\\n|[^\n])*", allow_greedy = true)]
    #[token("/*", rest_of_comment)]
    Comment,
    #[regex(r"[A-Za-z_\u{AA}-\u{FEFE}\u{FF00}-\u{10FFFF}][0-9A-Za-z_\u{AA}-\u{10FFFF}]*")]
    Name,
    #[regex(r"\.?[0-9]([eEpP][+-]|[0-9A-Za-z_.])*")]
    Number,
    /// A string or a character. A quote that its line does not close is a sign.
    #[regex(r#""(\\(.|\n)|[^"\\\n])*"|'(\\.|[^'\\\n])*'"#)]
    Quoted,
    /// The start of a raw string of C++, in which projects wrap their kernels.
    #[regex(r#"(u8)?R"[^ ()\\\n"]{0,16}\("#)]
    RawOpening,
    #[regex(r"(<<|>>|[-+*/%&|^<>=!])=|\.\.\.|->|\+\+|--|<<|>>|&&|\|\||##|.", priority = 0)]
    Sign,
}

fn rest_of_comment(lexer: &mut Lexer<Class>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find("*/").map_or(rest.len(), |end| end + "*/".len()));
}

/// The pieces together are the whole text.
pub fn pieces(text: &str) -> impl Iterator<Item = (Class, &str)> {
    Class::lexer(text).spanned().map(|(class, span)| (class.unwrap_or(Class::Sign), &text[span]))
}

#[derive(Clone, Debug)]
pub struct Token {
    pub text: Rc<str>,
    pub class: Class,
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
        self.class == Class::Name
    }

    /// Another token at the same place.
    pub fn with_text(&self, text: &str) -> Self {
        let class = pieces(text).next().map_or(Class::Sign, |(class, _)| class);
        Self { text: text.into(), class, ..self.clone() }
    }
}

pub fn tokens(text: &str, file: usize) -> impl Iterator<Item = Token> {
    let (mut next_line, mut starts_line, mut follows_blank) = (1, true, false);
    pieces(text).filter_map(move |(class, text)| {
        let line = next_line;
        next_line += text.matches('\n').count();
        if matches!(class, Class::LineEnd | Class::Blank | Class::Comment) {
            (starts_line, follows_blank) = (starts_line || class == Class::LineEnd, true);
            return None;
        }
        let token = Token { text: text.into(), class, file, line, starts_line, follows_blank };
        (starts_line, follows_blank) = (false, false);
        Some(token)
    })
}

pub fn lines(tokens: &[Token]) -> impl Iterator<Item = &[Token]> {
    tokens.chunk_by(|_, next| !next.starts_line)
}

/// The name of the header in the tokens that follow `#include`.
pub fn header_name(tokens: &[Token]) -> String {
    String::from_iter(tokens.iter().map(|token| &*token.text)).replace(['"', '<', '>'], "")
}

/// The headers that a text names, in any branch of an `#if`.
pub fn included_names(text: &str) -> Vec<String> {
    let mut is_directive = false;
    let directives = Vec::from_iter(tokens(text, 0).filter(|token| {
        is_directive = if token.starts_line { token.is("#") } else { is_directive };
        is_directive
    }));
    let is_include = |line: &&[Token]| line.get(1).is_some_and(|word| word.is("include"));
    lines(&directives).filter(is_include).map(|line| header_name(&line[2..])).collect()
}
