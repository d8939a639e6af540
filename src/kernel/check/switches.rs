//! Finds the `-D` flags that a file's own conditionals offer.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::spec::{SourceFile, Suite};

const MAX_FLAGS: usize = 6;

/// The lines that stand under a conditional.
pub struct Switches(Vec<GuardedLine>);

struct GuardedLine {
    file: String,
    number: usize,
    text: String,
    /// Each of these would have the line compiled.
    entering: Vec<String>,
    /// Each of these would have it skipped.
    leaving: Vec<String>,
}

/// The branch of a conditional that a line stands in.
#[derive(Default)]
struct Branch {
    entering: Vec<String>,
    leaving: Vec<String>,
}

impl Switches {
    /// It reads the suite's own files, and the headers that they include or that have an error.
    pub fn of(suite: &Suite, diagnostics: &[Diagnostic]) -> Self {
        let named = diagnostics.iter().map(|diagnostic| Path::new(&diagnostic.file).to_owned());
        let headers = named.chain(suite.included_files()).filter(|path| path.is_file());
        let headers = headers.filter(|path| suite.sources().all(|source| source.path != *path));
        let headers: Vec<_> = headers.filter_map(|path| SourceFile::read(&path).ok()).collect();
        Self(suite.sources().chain(&headers).flat_map(guarded_lines).collect())
    }

    /// The flags under which the code defines a macro or a type.
    pub fn to_define(&self, name: &str) -> Vec<String> {
        let pattern = format!(r"^\s*(?:#\s*define\s+{name}\b|(?:typedef|\}}).*\b{name}\s*;)");
        let Ok(definition) = Regex::new(&pattern) else { return Vec::new() };
        let lines = self.0.iter().filter(|line| definition.is_match(&line.text));
        distinct(lines.flat_map(|line| &line.entering))
    }

    /// The flags under which the line of an error is skipped.
    pub fn to_avoid(&self, error: &Diagnostic) -> Vec<String> {
        let lines =
            self.0.iter().filter(|line| line.file == error.file && line.number == error.line);
        distinct(lines.flat_map(|line| &line.leaving))
    }
}

fn distinct<'a>(flags: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut kept = Vec::new();
    for flag in flags {
        if !kept.contains(flag) && kept.len() < MAX_FLAGS {
            kept.push(flag.clone());
        }
    }
    kept
}

fn guarded_lines(source: &SourceFile) -> Vec<GuardedLine> {
    let mut branches: Vec<Branch> = Vec::new();
    let mut lines = Vec::new();
    for (text, number) in source.code().lines().zip(1..) {
        let directive = text.trim_start().strip_prefix('#').unwrap_or_default().trim_start();
        let (word, rest) = directive.split_at(
            directive.find(|letter: char| !letter.is_alphabetic()).unwrap_or(directive.len()),
        );
        match word {
            "if" => branches.push(branch(rest)),
            "ifdef" => branches.push(branch(&format!("defined {rest}"))),
            "ifndef" => branches.push(branch(&format!("!defined {rest}"))),
            "elif" | "else" => {
                let Branch { entering, leaving } = branches.pop().unwrap_or_default();
                let mut next = branch(rest);
                // What enters an earlier branch leaves this one, and what left it may enter this.
                next.leaving.extend(entering);
                let (negated, earlier): (Vec<_>, _) =
                    leaving.into_iter().partition(|flag| flag.ends_with("=VALUE"));
                next.entering.extend(negated.into_iter().filter(|_| word == "else"));
                next.leaving.splice(0..0, earlier);
                branches.push(next);
            }
            "endif" => _ = branches.pop(),
            _ => lines.extend(branches.last().map(|innermost| GuardedLine {
                file: source.path.display().to_string(),
                number,
                text: text.into(),
                entering: innermost.entering.clone(),
                leaving: innermost.leaving.clone(),
            })),
        }
    }
    lines
}

/// It knows tests of whether a macro is defined, has a value, or is true.
fn branch(condition: &str) -> Branch {
    static TEST: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^[\s(]*(!)?[\s(]*(defined)?[\s(]*([A-Za-z_]\w*)[\s)]*(?:([=!])=\s*(\w+)[\s)]*)?$";
        Regex::new(pattern).expect("a valid pattern")
    });
    let mut branch = Branch::default();
    for test in condition
        .split("||")
        .flat_map(|part| part.split("&&"))
        .filter_map(|part| TEST.captures(part))
    {
        let name = &test[3];
        let is_negated =
            test.get(1).is_some() != test.get(4).is_some_and(|sign| sign.as_str() == "!");
        let flag = match test.get(5) {
            Some(value) => format!("-D {name}={}", value.as_str()),
            None if is_negated && !name.starts_with("cl_") => format!("-D {name}=VALUE"),
            None => format!("-D {name}"),
        };
        // A compiler's own macros are not the user's to set.
        if !name.starts_with("__") {
            if is_negated { &mut branch.leaving } else { &mut branch.entering }.push(flag);
        }
    }
    branch
}
