//! Reads a compiler's log, and ties its messages to lines of code.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Serialize;
use starpu_machine::files;

use crate::kernel::spec::Suite;

/// Further messages mostly follow from the first few.
pub(super) const MAX_DIAGNOSTICS: usize = 5;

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
        let line: usize = line.parse().unwrap_or(0);
        let line_of = |text: &str| text.lines().nth(line.checked_sub(1)?).map(String::from);
        let (file, code) = if file == name_for_compiler(suite) {
            (suite.code_file.display().to_string(), line_of(&suite.code))
        } else {
            let header = files::read_found_text(Path::new(file)).unwrap_or_default();
            (file.into(), line_of(&header))
        };
        Self { message: message.into(), file, line, column: column.parse().unwrap_or(1), code }
    }
}

/// Puts a `#line` before the code, so that every compiler calls the file by the same name.
pub(super) fn code_with_file_name(suite: &Suite) -> String {
    format!("#line 1 \"{}\"\n{}", name_for_compiler(suite), suite.code)
}

/// Replaces the characters that would break a string in C, or the parsing of a log.
pub(super) fn name_for_compiler(suite: &Suite) -> String {
    let is_awkward = |c: char| !c.is_ascii() || c.is_control() || "\"\\:".contains(c);
    suite.code_file.to_string_lossy().replace(is_awkward, "_")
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

/// Suggests the flags that would supply a header or the macros that a build lacked.
pub fn suggest_flags(log: &str) -> Option<String> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"'([^']+)' file not found").expect("a valid pattern"));
    static MACRO: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:undeclared identifier|unknown type name) '([A-Z_][A-Z0-9_]*|\w+_t|real)'")
            .expect("a valid pattern")
    });
    if let Some(found) = HEADER.captures(log) {
        let header = &found[1];
        return Some(format!("the header {header} is missing; pass its folder with -I FOLDER"));
    }
    let flags: BTreeSet<_> =
        MACRO.captures_iter(log).map(|found| format!("-D {}=VALUE", &found[1])).collect();
    if flags.is_empty() {
        return None;
    }
    Some(format!("if the host program defines macros, pass {}", Vec::from_iter(flags).join(" ")))
}
