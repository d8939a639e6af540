//! Reads a compiler's log, and ties its messages to lines of code.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::files;

use crate::kernel::source::{BuildOptions, SourceFile};
use crate::kernel::spec::Suite;

/// Further messages mostly follow from the first few.
pub(super) const MAX_DIAGNOSTICS: usize = 5;

/// A compiler that ignores `#line` calls the code one of these, and counts its lines from the top.
const NAMES_OF_THE_WHOLE_CODE: [&str; 4] = ["input.cl", "<kernel>", "<source>", "<program source>"];

/// A message about a line of code.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Diagnostic {
    pub message: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The line itself.
    pub code: Option<String>,
}

impl Diagnostic {
    /// Takes the parts of a message as a compiler printed them, and looks up the line of code.
    pub(super) fn new(suite: &Suite, file: &str, line: &str, column: &str, message: &str) -> Self {
        let mut line: usize = line.parse().unwrap_or(0);
        let mut source = suite.sources().find(|source| name_for_compiler(source) == file);
        if source.is_none() && NAMES_OF_THE_WHOLE_CODE.contains(&file) {
            line = line
                .saturating_sub(BuildOptions::parse(&suite.build_options).lines().lines().count());
            source = suite.sources().find(|source| {
                let length = 1 + source.text.lines().count() + 1;
                let is_within = line <= length;
                line = line.saturating_sub(if is_within { 1 } else { length });
                is_within
            });
        }
        let line_of = |text: &str| text.lines().nth(line.checked_sub(1)?).map(String::from);
        let (file, code) = match source {
            Some(source) => (source.path.display().to_string(), line_of(&source.text)),
            None => {
                (file.into(), line_of(&files::read_found_text(Path::new(file)).unwrap_or_default()))
            }
        };
        Self { message: message.into(), file, line, column: column.parse().unwrap_or(1), code }
    }
}

/// Joins the preludes and the code. Each has a `#line` before it, so that compilers call it by its
/// name, and an empty line after it, in case it ends with a backslash.
pub(super) fn whole_code(suite: &Suite) -> String {
    let part = |source: &SourceFile| {
        let text = source.text.strip_suffix('\n').unwrap_or(&source.text);
        let end = if source.text.is_empty() { "\n" } else { "\n\n" };
        format!("#line 1 \"{}\"\n{text}{end}", name_for_compiler(source))
    };
    suite.sources().map(part).collect()
}

/// Replaces the characters that would break a string in C, or the parsing of a log.
pub(super) fn name_for_compiler(source: &SourceFile) -> String {
    let is_awkward = |c: char| !c.is_ascii() || c.is_control() || "\"\\:".contains(c);
    source.path.to_string_lossy().replace(is_awkward, "_")
}

/// Finds the errors in a build log. PoCL writes `error:` before the place, and clang after it.
pub fn build_errors(suite: &Suite, log: &str) -> Vec<Diagnostic> {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = concat!(
            r"^(?<before>error: )?(?<file>.+?):(?<line>\d+):(?<column>\d+)(?: <[^>]*>)?: ",
            r"(?<after>(?:fatal )?error: )?(?<text>.*)",
        );
        Regex::new(pattern).expect("a valid pattern")
    });
    log.lines()
        .filter_map(|line| MESSAGE.captures(line))
        .filter(|parts| parts.name("before").or(parts.name("after")).is_some())
        .take(MAX_DIAGNOSTICS)
        .map(|parts| {
            Diagnostic::new(suite, &parts["file"], &parts["line"], &parts["column"], &parts["text"])
        })
        .collect()
}
