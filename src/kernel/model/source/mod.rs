//! Reads OpenCL C: a preprocessor, then the `lang-c` parser, then the types of what is declared.

pub mod constant;
pub mod declarations;
pub mod fields;
mod macros;
mod preprocess;
mod tokens;
pub mod types;

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use lang_c::ast::{
    Declaration, DerivedDeclarator, ExternalDeclaration, FunctionDefinition, Statement,
    TranslationUnit,
};
use lang_c::driver::{Config, Flavor, SyntaxError};
use lang_c::span::Span;
use lang_c::visit::Visit;

use declarations::{Names, declared_name};
use macros::Macros;
use preprocess::Preprocessor;
use tokens::Token;
use types::Type;

/// The parser and the interpreter recurse, so brackets may nest only this deep.
const NESTING_LIMIT: usize = 100;
/// For the same reason, only this many tokens may stand between two semicolons or commas.
const EXPRESSION_LIMIT: usize = 20_000;

/// The parser takes only ASCII names, so another is spelt as this and its bytes in hexadecimal.
const ENCODED_NAME: &str = "starpu_name_";
/// The names of the macros that a compiler may define begin with one of these.
const COMPILER_PREFIXES: [&str; 4] = ["__", "CL_VERSION_", "FP_FAST_", "POCL_"];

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
}

/// What the preprocessor alone can tell of a kernel file.
pub struct MacroUse {
    /// The names in its conditions that only a compiler can answer for.
    pub of_compiler: Vec<String>,
    pub defined_by_code: BTreeSet<String>,
}

impl Sources<'_> {
    pub fn macro_use(&self) -> Result<MacroUse, ReadError> {
        let Preprocessor { tested, defined_by_code, .. } = self.preprocess()?.preprocessor;
        let is_compilers = |name: &String| {
            COMPILER_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && !defined_by_code.contains(name)
        };
        Ok(MacroUse {
            of_compiler: tested.into_iter().filter(is_compilers).collect(),
            defined_by_code,
        })
    }

    fn preprocess(&self) -> Result<Preprocessed<'_>, ReadError> {
        let mut prelude = String::from(include_str!("prelude.cl"));
        for definition in &self.definitions {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            _ = writeln!(prelude, "#define {name} {value}");
        }
        for (name, _) in Type::built_in() {
            _ = writeln!(prelude, "typedef int {name};");
        }
        let mut preprocessor = Preprocessor::new(self);
        preprocessor.read(Path::new(""), &prelude, 0)?;
        let prelude_length = preprocessor.output.len();
        for (path, text) in &self.preludes {
            preprocessor.read(path, text, 0)?;
        }
        let kernel_file = preprocessor.files.len();
        preprocessor.read(self.path, self.text, 0)?;
        Ok(Preprocessed { preprocessor, prelude_length, kernel_file })
    }
}

struct Preprocessed<'a> {
    preprocessor: Preprocessor<'a>,
    /// How many tokens the model's own prelude gave.
    prelude_length: usize,
    /// The kernel file's place among those that were read.
    kernel_file: usize,
}

/// Why code that a driver compiles cannot be read here.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("its header {name} was not found")]
    Header { name: String },
    #[error("line {line} is not plain OpenCL C 1.2")]
    Syntax { line: usize },
    #[error("it is too large or too deeply nested")]
    TooLarge,
}

/// A line of the user's code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// `None` for the kernel file itself.
    pub header: Option<PathBuf>,
    pub number: usize,
}

impl std::fmt::Display for Line {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "line {}", self.number)?;
        self.header.iter().try_for_each(|header| write!(formatter, " of {}", header.display()))
    }
}

/// A parameter of a function.
pub struct Parameter {
    pub name: String,
    pub parameter_type: Type,
    pub is_local: bool,
}

impl Parameter {
    /// Its type, or the type that it points to.
    pub fn element(&self) -> &Type {
        match &self.parameter_type {
            Type::Pointer(target) => target,
            other => other,
        }
    }

    /// The size of its value or its elements, if it has a known one.
    pub fn element_bytes(&self) -> Option<usize> {
        match self.element() {
            Type::Void | Type::Image | Type::Opaque => None,
            element => Some(element.bytes()),
        }
    }
}

pub struct Program {
    unit: TranslationUnit,
    /// The text that was parsed, in which the syntax tree's spans lie.
    text: String,
    /// Where each line's tokens begin in that text.
    lines: Vec<(usize, Line)>,
    /// The place in `unit` of each function and each variable of the program's scope.
    definitions: HashMap<String, usize>,
    /// The names that follow an `&` anywhere. Their addresses may be taken.
    addressed: HashSet<String>,
    pub names: Names,
    /// The macros as they stand at the end of the code.
    macros: RefCell<Macros>,
}

impl Program {
    pub fn read(sources: &Sources) -> Result<Self, ReadError> {
        let Preprocessed { mut preprocessor, prelude_length, kernel_file } =
            sources.preprocess()?;
        let tokens = &without_stray_semicolons(std::mem::take(&mut preprocessor.output));
        check_nesting(tokens)?;

        let (mut text, mut lines) = (String::new(), Vec::new());
        for line in
            tokens.chunk_by(|token, next| (token.file, token.line) == (next.file, next.line))
        {
            let header =
                (line[0].file != kernel_file).then(|| preprocessor.files[line[0].file].clone());
            lines.push((text.len(), Line { header, number: line[0].line }));
            for token in line {
                text += &spelling(token);
                text.push(' ');
            }
        }
        let unit = parse_c(text.clone())
            .map_err(|error| ReadError::Syntax { line: line_at(&lines, error.offset).number })?;
        let mut program = Self {
            unit,
            text,
            lines,
            definitions: HashMap::new(),
            addressed: addressed_names(tokens),
            names: Names::new(),
            macros: preprocessor.macros.into(),
        };
        program.index(tokens[..prelude_length].iter().filter(|token| token.is(";")).count());
        Ok(program)
    }

    /// Takes in every declaration after the prelude's.
    fn index(&mut self, prelude_declarations: usize) {
        for (place, external) in self.unit.0.iter().enumerate().skip(prelude_declarations) {
            let declarators = match &external.node {
                ExternalDeclaration::FunctionDefinition(function) => {
                    vec![&function.node.declarator.node]
                }
                ExternalDeclaration::Declaration(declaration)
                    if self.names.declare(&declaration.node).is_some() =>
                {
                    let initialised = declaration
                        .node
                        .declarators
                        .iter()
                        .filter(|declared| declared.node.initializer.is_some());
                    initialised.map(|declared| &declared.node.declarator.node).collect()
                }
                _ => Vec::new(),
            };
            let names = declarators.into_iter().filter_map(declared_name);
            self.definitions.extend(names.map(|name| (name.into(), place)));
        }
    }

    /// The value of a macro, an enumerator or a constant that is a whole number.
    pub fn constant(&self, name: &str) -> Option<i64> {
        let expanded = self.macros.borrow_mut().expand(&tokens::tokenize(name, 0)).ok()?;
        check_nesting(&expanded).ok()?;
        let words: Vec<&str> = expanded.iter().map(|token| &*token.text).collect();
        self.names.evaluate(&preprocess::parse_expression(&words)?)
    }

    pub fn function(&self, name: &str) -> Option<&FunctionDefinition> {
        match &self.unit.0[*self.definitions.get(name)?].node {
            ExternalDeclaration::FunctionDefinition(function) => Some(&function.node),
            _ => None,
        }
    }

    /// The declaration of a variable of the program's scope.
    pub fn global(&self, name: &str) -> Option<&Declaration> {
        match &self.unit.0[*self.definitions.get(name)?].node {
            ExternalDeclaration::Declaration(declaration) => Some(&declaration.node),
            _ => None,
        }
    }

    pub fn parameters(&self, function: &FunctionDefinition) -> Option<Vec<Parameter>> {
        let mut parameters = Vec::new();
        for part in &function.declarator.node.derived {
            let DerivedDeclarator::Function(list) = &part.node else { continue };
            for parameter in list.node.parameters.iter().map(|parameter| &parameter.node) {
                // `(void)` has no declarator.
                let Some(declarator) = &parameter.declarator else { continue };
                let base = self.names.base_type(&parameter.specifiers)?;
                parameters.push(Parameter {
                    name: as_written(declared_name(&declarator.node).unwrap_or_default()),
                    parameter_type: match self.names.derive(base, &declarator.node)? {
                        Type::Array(element, _) => Type::Pointer(element),
                        Type::Void => return None,
                        other => other,
                    },
                    is_local: declarations::is_local(&parameter.specifiers),
                });
            }
        }
        Some(parameters)
    }

    pub fn may_be_addressed(&self, variable: &str) -> bool {
        self.addressed.contains(variable)
    }

    /// The line that a place in the syntax tree stands in.
    pub fn line(&self, offset: usize) -> Line {
        line_at(&self.lines, offset).clone()
    }

    /// Where each of a function's statements that is a plain expression begins.
    pub fn expression_statements(&self, function: &str) -> Vec<usize> {
        struct Starts(Vec<usize>);
        impl<'a> Visit<'a> for Starts {
            fn visit_statement(&mut self, statement: &'a Statement, span: &'a Span) {
                if let Statement::Expression(Some(_)) = statement {
                    self.0.push(span.start);
                }
                lang_c::visit::visit_statement(self, statement, span);
            }
        }
        let mut starts = Starts(Vec::new());
        if let Some(FunctionDefinition { statement, .. }) = self.function(function) {
            starts.visit_statement(&statement.node, &statement.span);
        }
        starts.0
    }

    /// The tokens of a part of the syntax tree.
    pub fn words(&self, span: Span) -> impl Iterator<Item = &str> {
        self.text[span.start..span.end].split_whitespace()
    }

    /// The tokens of a function's body, and of every function that it can reach.
    pub fn reachable_words(&self, function: &FunctionDefinition) -> Vec<&str> {
        let mut words: Vec<_> = self.words(function.statement.span).collect();
        let (mut seen, mut next) = (HashSet::new(), 0);
        while let Some(&word) = words.get(next) {
            if let Some(called) = self.function(word).filter(|_| seen.insert(word)) {
                words.extend(self.words(called.statement.span));
            }
            next += 1;
        }
        words
    }
}

fn line_at(lines: &[(usize, Line)], offset: usize) -> &Line {
    &lines[lines.partition_point(|(start, _)| *start <= offset).saturating_sub(1)].1
}

/// A token as the parser of C can take it.
fn spelling(token: &Token) -> Cow<'_, str> {
    let is_decimal =
        token.text.starts_with(|first: char| first.is_ascii_digit()) && token.text.contains('.');
    match &*token.text {
        "STARPU_LOCAL" => "volatile".into(),
        number if is_decimal => number.trim_end_matches(['h', 'H']).into(),
        name if token.is_name() && !name.is_ascii() => {
            let digits: String = name.bytes().map(|byte| format!("{byte:02x}")).collect();
            format!("{ENCODED_NAME}{digits}").into()
        }
        other => other.into(),
    }
}

/// A name as the code has it, given its spelling for the parser.
pub fn as_written(name: &str) -> String {
    let Some(digits) = name.strip_prefix(ENCODED_NAME) else { return name.into() };
    let byte = |start: usize| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    String::from_utf8_lossy(&Vec::from_iter((0..digits.len()).step_by(2).filter_map(byte))).into()
}

fn addressed_names(tokens: &[Token]) -> HashSet<String> {
    let mut names = HashSet::new();
    for (place, pair) in tokens.windows(2).enumerate() {
        // After a name or a number, `&` joins two values.
        let follows_value =
            pair[0].text.ends_with(|last: char| last.is_alphanumeric() || last == ']');
        if pair[1].is("&") && (!follows_value || pair[0].is("return")) {
            let mut operand = tokens[place + 2..].iter().skip_while(|token| token.is("("));
            if let Some(name) = operand.next().filter(|name| name.is_name())
                && !operand.next().is_some_and(|next| next.is("[") || next.is("->"))
            {
                names.insert(spelling(name).into());
            }
        }
    }
    names
}

/// Compilers allow a semicolon after a function's body, and the parser does not.
fn without_stray_semicolons(mut tokens: Vec<Token>) -> Vec<Token> {
    let (mut depth, mut is_function, mut is_between_declarations, mut follows_parenthesis) =
        (0usize, false, true, false);
    tokens.retain(|token| {
        let is_stray = token.is(";") && is_between_declarations;
        if token.is("{") && depth == 0 {
            is_function = follows_parenthesis;
        }
        depth = (depth + usize::from(token.is("{"))).saturating_sub(token.is("}").into());
        is_between_declarations = depth == 0 && (token.is(";") || (token.is("}") && is_function));
        follows_parenthesis = token.is(")");
        !is_stray
    });
    tokens
}

fn check_nesting(tokens: &[Token]) -> Result<(), ReadError> {
    let (mut depth, mut length) = (0usize, 0);
    for token in tokens {
        length += 1;
        match &*token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.saturating_sub(1),
            ";" | "," => length = 0,
            _ => {}
        }
        if depth > NESTING_LIMIT || length > EXPRESSION_LIMIT {
            return Err(ReadError::TooLarge);
        }
    }
    Ok(())
}

fn parse_c(text: String) -> Result<TranslationUnit, SyntaxError> {
    let config = Config { flavor: Flavor::GnuC11, ..Config::default() };
    lang_c::driver::parse_preprocessed(&config, text).map(|parsed| parsed.unit)
}
