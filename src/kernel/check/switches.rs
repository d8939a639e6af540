//! Finds the `-D` flags that a file's own conditionals offer.

use std::path::Path;

use crate::kernel::execute::diagnostics::Diagnostic;
use crate::kernel::source::SourceFile;
use crate::kernel::source::lexer::{self, Token};
use crate::kernel::spec::Suite;

const MAX_FLAGS: usize = 6;
/// Only the beginning of a huge file is searched.
const MAX_TOKENS: usize = 1 << 20;

/// The lines that stand under a conditional.
pub struct Switches(Vec<GuardedLine>);

struct GuardedLine {
    file: String,
    number: usize,
    /// The macro or the type that it defines.
    defined: Option<String>,
    branch: Branch,
}

/// The branch of a conditional that a line stands in.
#[derive(Clone, Default)]
struct Branch {
    /// The flags that would each have it compiled, and those that would have it skipped.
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
        let lines = self.0.iter().filter(|line| line.defined.as_deref() == Some(name));
        distinct(lines.flat_map(|line| &line.branch.entering))
    }

    /// The flags under which the line of an error is skipped.
    pub fn to_avoid(&self, error: &Diagnostic) -> Vec<String> {
        let lines =
            self.0.iter().filter(|line| line.file == error.file && line.number == error.line);
        distinct(lines.flat_map(|line| &line.branch.leaving))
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
    let tokens = Vec::from_iter(lexer::tokens(&source.text, 0).take(MAX_TOKENS));
    for line in lexer::lines(&tokens) {
        let is_grouping = |token: &&Token| token.is("(") || token.is(")");
        let words = Vec::from_iter(
            line.iter().filter(|token| !is_grouping(token)).map(|token| &*token.text),
        );
        match words[..] {
            ["#", "if" | "ifdef", ref condition @ ..] => branches.push(branch(condition)),
            ["#", "ifndef", name] => branches.push(branch(&["!", name])),
            ["#", word @ ("elif" | "else"), ref condition @ ..] => {
                let Branch { entering, leaving } = branches.pop().unwrap_or_default();
                let mut next = branch(condition);
                // What enters an earlier branch leaves this one, and what left it may enter this.
                next.leaving.extend(entering);
                let (negated, earlier): (Vec<_>, _) =
                    leaving.into_iter().partition(|flag| flag.ends_with("=VALUE"));
                next.entering.extend(negated.into_iter().filter(|_| word == "else"));
                next.leaving.splice(0..0, earlier);
                branches.push(next);
            }
            ["#", "endif", ..] => _ = branches.pop(),
            _ => lines.extend(branches.last().map(|innermost| GuardedLine {
                file: source.path.display().to_string(),
                number: line[0].line,
                defined: match words[..] {
                    ["#", "define", name, ..] | ["typedef" | "}", .., name, ";"] => {
                        Some(name.into())
                    }
                    _ => None,
                },
                branch: innermost.clone(),
            })),
        }
    }
    lines
}

/// It knows tests of whether a macro is defined, has a value, or is true.
fn branch(condition: &[&str]) -> Branch {
    let mut branch = Branch::default();
    for test in condition.split(|word| matches!(*word, "||" | "&&")) {
        let has_not = test.first() == Some(&"!");
        let (name, flag, is_negated) = match test[has_not.into()..] {
            [name, sign @ ("==" | "!="), value] => {
                (name, format!("-D {name}={value}"), has_not != (sign == "!="))
            }
            ["defined", name] | [name] if has_not && !name.starts_with("cl_") => {
                (name, format!("-D {name}=VALUE"), true)
            }
            ["defined", name] | [name] => (name, format!("-D {name}"), has_not),
            _ => continue,
        };
        // A compiler's own macros are not the user's to set.
        if !name.starts_with("__") && !name.starts_with(char::is_numeric) {
            if is_negated { &mut branch.leaving } else { &mut branch.entering }.push(flag);
        }
    }
    branch
}
