//! Reads Oclgrind's reports. Under that simulator every call succeeds, and a kernel's faults show
//! only on standard error.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::diagnostics::{Diagnostic, MAX_DIAGNOSTICS, name_for_compiler};
use crate::kernel::checkers::Kind;
use crate::kernel::spec::Suite;

/// Oclgrind repeats its report for every work-item, so only the beginning is kept.
const MAX_LOG_BYTES: usize = 4000;

pub struct Report {
    /// That of the first report.
    pub kind: Kind,
    pub diagnostics: Vec<Diagnostic>,
    pub log: String,
}

/// Each report has a headline, and indented details below it. Oclgrind reports uninitialised values
/// only if it is asked to, and a crash stands for the simulator itself being unable to go on.
fn kind_in_headline(line: &str) -> Option<Kind> {
    if line.starts_with(char::is_whitespace) {
        None
    } else if line.contains("data race") {
        Some(Kind::RACE)
    } else if line.contains("divergence") {
        Some(Kind::DIVERGENT_BARRIER)
    } else if line.contains("ninitialized") {
        Some(Kind::UNINITIALISED)
    } else if line.contains("not aligned") || line.contains("Unaligned") {
        Some(Kind::MISALIGNED)
    } else if line.starts_with("Invalid") || line.contains("exceeds") {
        Some(Kind::OUT_OF_BOUNDS)
    } else if line.contains("FATAL ERROR") {
        Some(Kind::CRASH)
    } else {
        None
    }
}

impl Report {
    /// Returns `None` if nothing of a wanted kind was reported.
    pub fn parse(suite: &Suite, stderr: &[u8], is_wanted: impl Fn(Kind) -> bool) -> Option<Self> {
        let mut first_kind = None;
        let mut headline = None;
        let mut diagnostics = Vec::new();
        for line in String::from_utf8_lossy(stderr).lines() {
            if let Some(kind) = kind_in_headline(line) {
                headline = is_wanted(kind).then(|| without_address(line));
                first_kind = first_kind.or(is_wanted(kind).then_some(kind));
            } else if let Some(message) = &headline
                && let Some(diagnostic) = diagnostic_at(suite, line, message)
                && diagnostics.len() < MAX_DIAGNOSTICS
                && !diagnostics.contains(&diagnostic)
            {
                diagnostics.push(diagnostic);
            }
        }
        let log = String::from_utf8_lossy(&stderr[..stderr.len().min(MAX_LOG_BYTES)]).into();
        Some(Self { kind: first_kind?, diagnostics, log })
    }
}

/// Turns "at global memory address 0x10" into "in global memory", so that the reports of
/// different work-items become one.
fn without_address(headline: &str) -> String {
    match headline.split_once(" memory address") {
        Some((start, _)) => start.replace(" at ", " in ") + " memory",
        None => headline.replace(" at ", " in "),
    }
}

/// Returns `None` unless `line` is the detail that names a place in the code.
fn diagnostic_at(suite: &Suite, line: &str, message: &str) -> Option<Diagnostic> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*At line (\d+) \(column (\d+)\) of (.+):$").expect("a valid pattern")
    });
    let (_, [line, column, file]) = PLACE.captures(line)?.extract();
    let is_known =
        Path::new(file).is_file() || suite.sources().any(|own| name_for_compiler(own) == file);
    let file = if is_known { file.into() } else { name_for_compiler(&suite.code) };
    Some(Diagnostic::new(suite, &file, line, column, message))
}
