//! C's directives. No driver gives out preprocessed text, and users need not have a C compiler.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::lexer::{self, Class, Token};
use super::macros::Macros;
use super::types::Type;
use super::{constant, syntax};

/// The syntax tree takes about 300 bytes for each token, so no more than this are read or made.
pub(super) const TOKEN_LIMIT: usize = 600_000;
const INCLUDE_DEPTH_LIMIT: usize = 50;
const FILE_LIMIT: usize = 2000;
/// The names of the macros that a compiler may define begin with one of these.
const COMPILER_PREFIXES: [&str; 6] = ["__", "CL_VERSION_", "cl_", "cles_", "FP_FAST_", "POCL_"];
/// Of a compiler's macros, only these are known to be whole numbers, and so usable in code.
const COMPILER_NUMBERS: [&str; 2] = ["__OPENCL_", "CL_VERSION_"];

/// A kernel file, and what its compiler was told.
pub struct Sources<'a> {
    pub path: &'a Path,
    pub text: &'a str,
    /// The files that come before it, each with its text.
    pub preludes: Vec<(&'a Path, &'a str)>,
    /// Each like `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    pub read_header: &'a dyn Fn(&Path) -> Option<String>,
    /// Whether a number like `0.5` is a `float`.
    pub has_single_constants: bool,
}

/// Why code that a driver compiles cannot be read here.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("its header {name} was not found")]
    Header { name: String },
    #[error("line {line} is not plain OpenCL C")]
    Syntax { line: usize },
    #[error("it is too large or too deeply nested")]
    TooLarge,
}

impl Sources<'_> {
    /// The macros that the code depends on, and that only its compiler can tell. What was found
    /// before an error counts, since a wrong branch may be the error's cause.
    pub fn macros_of_compiler(&self) -> Vec<String> {
        let (Preprocessor { tested, output, defined_by_code, .. }, _) = self.preprocess();
        let begins =
            |name: &str, prefixes: &[&str]| prefixes.iter().any(|own| name.starts_with(own));
        let mut names =
            BTreeSet::from_iter(tested.iter().filter(|name| begins(name, &COMPILER_PREFIXES)));
        names.extend(
            output.iter().map(|token| &token.text).filter(|name| begins(name, &COMPILER_NUMBERS)),
        );
        names.retain(|name| !defined_by_code.contains(*name));
        names.into_iter().map(ToString::to_string).collect()
    }

    /// Whether the code gives a macro a value of its own, whatever the options say.
    pub fn defines_macro(&self, name: &str) -> bool {
        self.preprocess().0.defined_by_code.contains(name)
    }

    pub(super) fn preprocess(&self) -> (Preprocessor, Result<(), ReadError>) {
        let mut prelude = String::from(include_str!("prelude.cl"));
        for definition in &self.definitions {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            prelude += &format!("#define {name} {value}\n");
        }
        let types = Type::built_in().into_iter().map(|(name, _)| name);
        let typedefs = format!("typedef int {};", Vec::from_iter(types).join(", "));
        let own = [(Path::new(""), &*(typedefs + "\n" + &prelude)), (self.path, self.text)];
        let mut files = own[..1].iter().chain(&self.preludes).chain(&own[1..]);
        let mut preprocessor = Preprocessor::default();
        let outcome = files.try_for_each(|(path, text)| preprocessor.read(self, path, text, 0));
        (preprocessor, outcome)
    }
}

/// One `#if` with its branches.
struct Conditional {
    is_active: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
}

#[derive(Default)]
pub struct Preprocessor {
    pub macros: Macros,
    included_once: Vec<PathBuf>,
    /// Every file that was read. Tokens name their file by its place here.
    pub files: Vec<PathBuf>,
    pub output: Vec<Token>,
    /// The names that a condition has asked about.
    tested: BTreeSet<Rc<str>>,
    /// The macros that the user's files have defined.
    defined_by_code: BTreeSet<Rc<str>>,
    /// The names in the text as it was written: in skipped lines, and in what a macro drops, too.
    pub written: Vec<Token>,
    /// The names in the definitions of macros.
    pub in_macros: BTreeSet<Rc<str>>,
    tokens_read: usize,
}

impl Preprocessor {
    /// `depth` counts the `#include` lines that led here.
    fn read(
        &mut self,
        sources: &Sources,
        path: &Path,
        text: &str,
        depth: usize,
    ) -> Result<(), ReadError> {
        let tokens = Vec::from_iter(lexer::tokens(text, self.files.len()).take(TOKEN_LIMIT));
        self.tokens_read += tokens.len();
        if depth > INCLUDE_DEPTH_LIMIT
            || self.files.len() > FILE_LIMIT
            || self.tokens_read >= TOKEN_LIMIT
        {
            return Err(ReadError::TooLarge);
        }
        self.files.push(path.into());
        self.written.extend(tokens.iter().filter(|token| token.is_name()).cloned());
        let mut conditionals: Vec<Conditional> = Vec::new();
        // A macro's arguments may span lines, so code is gathered up to the next directive.
        let mut code = Vec::new();
        for line in lexer::lines(&tokens) {
            let is_active = conditionals.last().is_none_or(|innermost| innermost.is_active);
            match line {
                [hash, name, rest @ ..] if hash.is("#") => {
                    self.output.append(&mut self.macros.expand(&std::mem::take(&mut code))?);
                    if name.is("define") {
                        self.in_macros.extend(rest.iter().map(|token| token.text.clone()));
                    }
                    if !self.follow_conditional(&name.text, rest, &mut conditionals)?
                        && is_active
                        && let Some(header) = self.obey(&name.text, rest, path)?
                    {
                        self.include(sources, &header, path, depth)?;
                    }
                }
                [hash] if hash.is("#") => {}
                _ if is_active => code.extend_from_slice(line),
                _ => {}
            }
        }
        self.output.append(&mut self.macros.expand(&code)?);
        if self.output.len() > TOKEN_LIMIT { Err(ReadError::TooLarge) } else { Ok(()) }
    }

    /// Returns false if the directive is not part of a conditional.
    fn follow_conditional(
        &mut self,
        directive: &str,
        rest: &[Token],
        conditionals: &mut Vec<Conditional>,
    ) -> Result<bool, ReadError> {
        if matches!(directive, "if" | "ifdef" | "ifndef") {
            let is_skipped = conditionals.last().is_some_and(|outer| !outer.is_active);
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
        let (mut resolved, mut rest) = (Vec::new(), condition.iter());
        while let Some(token) = rest.next() {
            if !token.is("defined") {
                resolved.push(token.clone());
            } else if let Some(name) = rest.next() {
                let enclosed = name.is("(").then(|| [rest.next(), rest.next()]);
                let name = enclosed.and_then(|[name, _]| name).unwrap_or(name);
                resolved.push(name.with_text(if self.macros.is_defined(&name.text) {
                    "1"
                } else {
                    "0"
                }));
            }
        }
        let expanded = self.macros.expand(&resolved)?;
        self.note_tested(&expanded);
        // A condition computes in 64 bits, and a name that is no macro counts as 0.
        let widened = |token: &Token| match token.class {
            Class::Name => token.with_text("0l"),
            Class::Number if !token.text.contains(['l', 'L']) => {
                token.with_text(&format!("{}l", token.text))
            }
            _ => token.clone(),
        };
        let parsed = syntax::parse_expression(&Vec::from_iter(expanded.iter().map(widened)));
        let value = parsed.and_then(|parsed| constant::evaluate(&parsed, &|_| None));
        let line = condition.first().map_or(0, |token| token.line);
        value.map(|(_, value)| value != 0).ok_or(ReadError::Syntax { line })
    }

    fn note_tested(&mut self, condition: &[Token]) {
        let names = condition.iter().filter(|token| token.is_name());
        self.tested.extend(names.map(|name| name.text.clone()));
    }

    /// Returns the name of a header that is to be included.
    fn obey(
        &mut self,
        directive: &str,
        rest: &[Token],
        path: &Path,
    ) -> Result<Option<String>, ReadError> {
        match (directive, rest) {
            ("define", [name, ..]) => {
                // The first file is the model's own prelude.
                if name.file > 0 {
                    self.defined_by_code.insert(name.text.clone());
                }
                self.macros.define(rest)
            }
            ("undef", [name, ..]) => self.macros.undefine(&name.text),
            ("pragma", [word]) if word.is("once") => self.included_once.push(path.into()),
            ("include", [first, ..]) => {
                let tokens =
                    if first.is_name() { self.macros.expand(rest)? } else { rest.to_vec() };
                return Ok(Some(lexer::header_name(&tokens)));
            }
            _ => {}
        }
        Ok(None)
    }

    fn include(
        &mut self,
        sources: &Sources,
        name: &str,
        from: &Path,
        depth: usize,
    ) -> Result<(), ReadError> {
        let folders =
            from.parent().into_iter().chain(sources.include_folders.iter().map(AsRef::as_ref));
        let mut candidates = folders.map(|folder| folder.join(name));
        let found = candidates.find_map(|path| Some(((sources.read_header)(&path)?, path)));
        let (text, path) = found.ok_or_else(|| ReadError::Header { name: name.into() })?;
        if self.included_once.contains(&path) {
            Ok(())
        } else {
            self.read(sources, &path, &text, depth + 1)
        }
    }
}
