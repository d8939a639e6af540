//! Reads what compilers and Oclgrind print.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::kernel::Verdict;
use crate::kernel::spec::case::Suite;
use starpu_machine::files;

const MOST: usize = 5;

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

/// The code behind a line that has every compiler call it by its own name.
pub fn named(suite: &Suite) -> String {
    format!("#line 1 \"{}\"\n{}", name(suite), suite.code)
}

fn name(suite: &Suite) -> String {
    suite
        .code_file
        .to_string_lossy()
        .replace(|c: char| !c.is_ascii() || c.is_control() || "\"\\:".contains(c), "_")
}

fn at(suite: &Suite, file: &str, line: usize, column: usize, message: &str) -> Diagnostic {
    let header =
        (file != name(suite)).then(|| files::read_found_text(Path::new(file)).unwrap_or_default());
    let code =
        header.as_ref().unwrap_or(&suite.code).lines().nth(line.wrapping_sub(1)).map(Into::into);
    let file = if header.is_some() { file.into() } else { suite.code_file.display().to_string() };
    Diagnostic { message: message.into(), file, line, column, code }
}

/// The errors in a build log, as PoCL or as plain clang writes them.
pub fn errors(suite: &Suite, log: &str) -> Vec<Diagnostic> {
    static ERROR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(error: )?(.+?):(\d+):(\d+)(?: <[^>]*>)?: ((?:fatal )?error: )?(.*)")
            .expect("a valid pattern")
    });
    let found = log
        .lines()
        .filter_map(|line| ERROR.captures(line))
        .filter(|parts| parts.get(1).or(parts.get(5)).is_some());
    found
        .take(MOST)
        .map(|parts| {
            at(
                suite,
                &parts[2],
                parts[3].parse().unwrap_or(0),
                parts[4].parse().unwrap_or(1),
                &parts[6],
            )
        })
        .collect()
}

/// The flags that would supply what a build lacked.
pub fn missing(log: &str) -> Option<String> {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"'([^']+)' file not found").expect("a valid pattern"));
    static MACRO: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:undeclared identifier|unknown type name) '([A-Z_][A-Z0-9_]*|\w+_t|real)'")
            .expect("a valid pattern")
    });
    if let Some(header) = HEADER.captures(log) {
        return Some(format!(
            "the header {} is missing; pass its folder with -I FOLDER",
            &header[1]
        ));
    }
    let names: std::collections::BTreeSet<_> =
        MACRO.captures_iter(log).map(|parts| format!("-D {}=VALUE", &parts[1])).collect();
    (!names.is_empty()).then(|| {
        format!(
            "if the host program defines macros, pass {}",
            names.into_iter().collect::<Vec<_>>().join(" ")
        )
    })
}

/// Oclgrind's reports: every call succeeds, and faults show on standard error only.
pub fn oclgrind(suite: &Suite, stderr: &str) -> Option<(Verdict, Vec<Diagnostic>)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*At line (\d+) \(column (\d+)\) of (.+):$").expect("a valid pattern")
    });
    let (mut verdict, mut report, mut found) = (None, None, Vec::<Diagnostic>::new());
    for line in stderr.lines() {
        let kind = match line {
            _ if line.starts_with(char::is_whitespace) => None,
            _ if line.contains("data race") || line.contains("divergence") => Some(Verdict::Race),
            _ if line.starts_with("Invalid") || line.contains("exceeds") => {
                Some(Verdict::OutOfBounds)
            }
            _ if line.contains("FATAL ERROR") => Some(Verdict::LaunchError),
            _ => None,
        };
        if kind.is_some() {
            (verdict, report) = (
                verdict.or(kind),
                line.split(" memory address").next().map(|start| {
                    start.replace(" at ", " in ") + if start == line { "" } else { " memory" }
                }),
            );
        } else if let Some((parts, message)) = PLACE.captures(line).zip(report.as_ref()) {
            let file =
                if Path::new(&parts[3]).is_file() { parts[3].to_owned() } else { name(suite) };
            let diagnostic = at(
                suite,
                &file,
                parts[1].parse().unwrap_or(0),
                parts[2].parse().unwrap_or(1),
                message,
            );
            if found.len() < MOST && !found.contains(&diagnostic) {
                found.push(diagnostic);
            }
        }
    }
    Some((verdict?, found))
}
