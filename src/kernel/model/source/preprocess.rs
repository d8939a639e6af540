//! C's directives. No driver gives out preprocessed text, and users need not have a C compiler.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lang_c::ast::{Expression, ExternalDeclaration, Initializer};

use super::macros::Macros;
use super::tokens::{Token, tokenize};
use super::{ReadError, Sources, constant};

const INCLUDE_DEPTH_LIMIT: usize = 50;
const FILE_LIMIT: usize = 2000;

/// One `#if` with its branches.
struct Conditional {
    is_active: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
}

pub struct Preprocessor<'a> {
    sources: &'a Sources<'a>,
    pub macros: Macros,
    included_once: Vec<PathBuf>,
    /// Every file that was read. Tokens name their file by its place here.
    pub files: Vec<PathBuf>,
    pub output: Vec<Token>,
    /// The names that a condition has asked about.
    pub tested: BTreeSet<String>,
    /// The macros that the user's files have defined.
    pub defined_by_code: BTreeSet<String>,
}

impl<'a> Preprocessor<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        let (included_once, files, output, tested, defined_by_code) = Default::default();
        Self {
            sources,
            macros: Macros::default(),
            included_once,
            files,
            output,
            tested,
            defined_by_code,
        }
    }

    /// `depth` counts the `#include` lines that led here.
    pub fn read(&mut self, path: &Path, text: &str, depth: usize) -> Result<(), ReadError> {
        if depth > INCLUDE_DEPTH_LIMIT || self.files.len() > FILE_LIMIT {
            return Err(ReadError::TooLarge);
        }
        let tokens = tokenize(text, self.files.len());
        self.files.push(path.into());
        let mut conditionals: Vec<Conditional> = Vec::new();
        // A macro's arguments may span lines, so code is gathered up to the next directive.
        let mut code = Vec::new();
        for line in tokens.chunk_by(|_, next| !next.starts_line) {
            let is_active = conditionals.iter().all(|conditional| conditional.is_active);
            match line {
                [hash, name, rest @ ..] if hash.is("#") => {
                    self.output.append(&mut self.macros.expand(&std::mem::take(&mut code))?);
                    if !self.follow_conditional(&name.text, rest, &mut conditionals)? && is_active {
                        self.obey(&name.text, rest, path, depth)?;
                    }
                }
                [hash] if hash.is("#") => {}
                _ if is_active => code.extend_from_slice(line),
                _ => {}
            }
        }
        self.output.append(&mut self.macros.expand(&code)?);
        Ok(())
    }

    /// Returns false if the directive is not part of a conditional.
    fn follow_conditional(
        &mut self,
        directive: &str,
        rest: &[Token],
        conditionals: &mut Vec<Conditional>,
    ) -> Result<bool, ReadError> {
        if matches!(directive, "if" | "ifdef" | "ifndef") {
            let is_skipped = conditionals.iter().any(|outer| !outer.is_active);
            conditionals.push(Conditional { is_active: false, is_settled: is_skipped });
        } else if directive == "endif" {
            conditionals.pop();
            return Ok(true);
        } else if !matches!(directive, "elif" | "else") {
            return Ok(false);
        }
        let Some(innermost) = conditionals.last_mut() else { return Ok(true) };
        if !innermost.is_settled {
            self.note_tested(rest);
        }
        let is_defined = rest.first().is_some_and(|name| self.macros.is_defined(&name.text));
        innermost.is_active = !innermost.is_settled
            && match directive {
                "ifdef" => is_defined,
                "ifndef" => !is_defined,
                "else" => true,
                _ => self.holds(rest)?,
            };
        innermost.is_settled |= innermost.is_active;
        Ok(true)
    }

    fn holds(&mut self, condition: &[Token]) -> Result<bool, ReadError> {
        let mut resolved = Vec::new();
        let mut rest = condition;
        loop {
            rest = match rest {
                [defined, opening, name, _, rest @ ..]
                    if defined.is("defined") && opening.is("(") =>
                {
                    resolved.push(self.truth_of(name));
                    rest
                }
                [defined, name, rest @ ..] if defined.is("defined") => {
                    resolved.push(self.truth_of(name));
                    rest
                }
                [token, rest @ ..] => {
                    resolved.push(token.clone());
                    rest
                }
                [] => break,
            };
        }
        let expanded = self.macros.expand(&resolved)?;
        super::check_nesting(&expanded)?;
        self.note_tested(&expanded);
        let words: Vec<&str> =
            expanded.iter().map(|token| if token.is_name() { "0" } else { &token.text }).collect();
        let value =
            parse_expression(&words).and_then(|parsed| constant::evaluate(&parsed, &|_| None));
        let line = condition.first().map_or(0, |token| token.line);
        value.map(|value| value != 0).ok_or(ReadError::Syntax { line })
    }

    fn note_tested(&mut self, condition: &[Token]) {
        let names = condition.iter().filter(|token| token.is_name());
        self.tested.extend(names.map(|name| name.text.to_string()));
    }

    fn truth_of(&self, name: &Token) -> Token {
        name.with_text(if self.macros.is_defined(&name.text) { "1" } else { "0" })
    }

    fn obey(
        &mut self,
        directive: &str,
        rest: &[Token],
        path: &Path,
        depth: usize,
    ) -> Result<(), ReadError> {
        match (directive, rest) {
            ("define", [name, ..]) => {
                // The first file is the model's own prelude.
                if name.file > 0 {
                    self.defined_by_code.insert(name.text.to_string());
                }
                self.macros.define(rest)
            }
            ("undef", [name, ..]) => self.macros.undefine(&name.text),
            ("pragma", [word]) if word.is("once") => self.included_once.push(path.into()),
            ("include", [first, ..]) => {
                let tokens =
                    if first.is_name() { self.macros.expand(rest)? } else { rest.to_vec() };
                let name: String = tokens.iter().map(|token| &*token.text).collect();
                self.include(name.trim_matches(['"', '<', '>']), path, depth)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn include(&mut self, name: &str, from: &Path, depth: usize) -> Result<(), ReadError> {
        let sources = self.sources;
        let folders =
            from.parent().into_iter().chain(sources.include_folders.iter().map(AsRef::as_ref));
        let mut candidates = folders.map(|folder| folder.join(name));
        let found = candidates.find_map(|path| Some(((sources.read_header)(&path)?, path)));
        let (text, path) = found.ok_or_else(|| ReadError::Header { name: name.into() })?;
        if self.included_once.contains(&path) { Ok(()) } else { self.read(&path, &text, depth + 1) }
    }
}

pub fn parse_expression(words: &[&str]) -> Option<Expression> {
    let unit = super::parse_c(format!("int value = {};", words.join(" "))).ok()?;
    let ExternalDeclaration::Declaration(declaration) = &unit.0.first()?.node else { return None };
    match &declaration.node.declarators.first()?.node.initializer.as_ref()?.node {
        Initializer::Expression(expression) => Some(expression.node.clone()),
        Initializer::List(_) => None,
    }
}
