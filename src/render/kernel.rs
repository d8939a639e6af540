//! The verdicts of `run-kernel`.

use crate::kernel::{CaseResult, Diagnostic, Verdict};
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use starpu_machine::units::{count, time};

use super::json::word;
use super::page::{Page, Tone, printable};

/// With more results than this, a clean pass takes one line.
const DETAILED: usize = 12;
const PRINTED_LINES: usize = 20;

/// `is_checked` says that the kernels ran under a memory checker.
pub fn page(results: &[CaseResult], strict: bool, is_checked: bool, verbose: bool) -> Page {
    let mut page = Page::new();
    for group in results.chunk_by(|a, b| (&a.file, a.device_index) == (&b.file, b.device_index)) {
        page.heading(&format!(
            "{} on device {}, {}",
            group[0].file, group[0].device_index, group[0].device
        ));
        for result in group {
            let tone = match result.verdict {
                _ if result.has_failed(strict) => Tone::Bad,
                Verdict::Pass if result.warnings.is_empty() => Tone::Good,
                _ => Tone::Warn,
            };
            let timing = result
                .kernel_us
                .map_or(String::new(), |kernel| format!("  {}", time(kernel.median)));
            page.labelled(
                &format!("  {}", word(result.verdict)),
                tone,
                &printable(&format!("{}{timing}", title(result))),
            );
            details(&mut page, result, results.len() <= DETAILED || verbose, verbose);
        }
    }
    if !results.is_empty() {
        let number = |keep: &dyn Fn(&CaseResult) -> bool| {
            results.iter().filter(|result| keep(result)).count()
        };
        let (failed, skipped) = (
            number(&|result| result.has_failed(strict)),
            number(&|result| result.verdict == Verdict::Skipped && !result.has_failed(strict)),
        );
        let warnings = count(results.iter().map(|result| result.warnings.len()).sum(), "warning");
        page.heading(&format!(
            "{} passed, {failed} failed, {skipped} skipped; {warnings}",
            results.len() - failed - skipped
        ));
        if results.iter().any(|result| {
            result.kernel_us.is_some()
                && result.verdict == Verdict::Pass
                && result.matched.is_empty()
        }) {
            let further = if is_checked {
                ""
            } else {
                ", and --check-memory looks for stray reads and races"
            };
            page.toned(Tone::Dim, &format!("A pass alone does not show that the values are right: --expect checks them{further}."));
        }
    }
    page
}

pub fn title(result: &CaseResult) -> String {
    let kernel = result.kernel.as_deref().unwrap_or("(the whole file)");
    result.case.as_ref().map_or(kernel.into(), |case| format!("{kernel}: {case}"))
}

/// What stands under a verdict. `full` adds what a clean pass can do without.
pub fn details(page: &mut Page, result: &CaseResult, full: bool, verbose: bool) {
    let full = full || result.has_failed(true);
    let say = |page: &mut Page, label: &str, tone, text: &str| {
        page.labelled(&format!("{:>12}", format!("{label}:")), tone, &printable(text))
    };
    result
        .message
        .iter()
        .filter(|_| result.diagnostics.is_empty())
        .for_each(|message| say(page, "why", Tone::Dim, message));
    result.diagnostics.iter().for_each(|diagnostic| page.verbatim("    ", &snippet(diagnostic)));
    result
        .log
        .iter()
        .filter(|_| verbose || result.diagnostics.is_empty())
        .for_each(|log| page.verbatim("    ", log));
    for mismatch in &result.mismatches {
        say(
            page,
            "differs",
            Tone::Bad,
            &format!(
                "{} of {} values of {}",
                mismatch.differing, mismatch.compared, mismatch.argument
            ),
        );
        let worst = Some(&mismatch.worst)
            .filter(|worst| mismatch.first.iter().all(|one| one.at != worst.at));
        for (place, one) in mismatch.first.iter().chain(worst).enumerate() {
            let label = match place {
                0 => "first",
                _ if one.at == mismatch.worst.at => "worst",
                _ => "then",
            };
            say(
                page,
                label,
                Tone::Dim,
                &format!("{} is {}, expected {}", one.at, one.actual, one.expected),
            );
        }
    }
    for matched in result.matched.iter().filter(|_| full) {
        say(
            page,
            "matched",
            Tone::Good,
            &format!("{} of {}", count(matched.compared, "value"), matched.argument),
        );
    }
    result.notes.iter().for_each(|note| say(page, "note", Tone::Dim, note));
    result.warnings.iter().for_each(|warning| say(page, "warning", Tone::Warn, warning));
    if full && !result.assumed.is_empty() {
        say(page, "assumed", Tone::Dim, &result.assumed.join(", "));
    }
    for change in result.changes.iter().filter(|_| full && result.mismatches.is_empty()) {
        let more = if change.elements > change.values.len() { ", ..." } else { "" };
        say(
            page,
            "changed",
            Tone::Dim,
            &format!(
                "{} of {}, from [{}]: {}{more}",
                count(change.elements, "element"),
                change.argument,
                change.first_index,
                change.values.join(", ")
            ),
        );
    }
    if let Some(kernel) = result.kernel_us.filter(|_| result.runs > 1 || verbose) {
        let apart = format!(
            "build {}, transfers {}",
            time(result.build_us + result.compile_us),
            time(result.transfer_us)
        );
        say(
            page,
            "time",
            Tone::Dim,
            &format!(
                "median {} ({} to {}) over {}; {apart}",
                time(kernel.median),
                time(kernel.low),
                time(kernel.high),
                count(result.runs, "run")
            ),
        );
    }
    let printed = result.printed.as_deref().unwrap_or_default();
    let shown = if verbose { usize::MAX } else { PRINTED_LINES };
    printed.lines().take(shown).for_each(|line| page.verbatim("     printf: ", line));
    if printed.lines().count() > shown {
        say(
            page,
            "printf",
            Tone::Dim,
            &format!("and {} more lines, which --verbose shows", printed.lines().count() - shown),
        );
    }
    result.hint.iter().for_each(|hint| say(page, "hint", Tone::Dim, hint));
}

fn snippet(Diagnostic { message, file, line, column, code }: &Diagnostic) -> String {
    let Some(code) = code else { return format!("error: {message}\n --> {file}:{line}:{column}") };
    let start = code.floor_char_boundary(column.saturating_sub(1));
    let length = code[start..]
        .find(|c: char| !c.is_alphanumeric() && c != '_')
        .unwrap_or(code.len() - start);
    let source = Snippet::source(code)
        .line_start(*line)
        .path(file)
        .annotation(AnnotationKind::Primary.span(start..start + length));
    Renderer::plain().term_width(76).render(&[Level::ERROR.primary_title(message).element(source)])
}
