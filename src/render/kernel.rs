//! The verdicts of `run-kernel`.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use starpu_runtime::tool::kernel::{CaseResult, Diagnostic, Verdict};
use starpu_runtime::tool::{count, time};

use super::json::word;
use super::page::{Page, Tone, printable};

/// With more results than this, a clean pass takes one line.
const DETAILED: usize = 12;
const PRINTED_LINES: usize = 20;

pub fn page(results: &[CaseResult], strict: bool, verbose: bool) -> Page {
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
            number(&|result| result.verdict == Verdict::Skipped),
        );
        let warnings = count(results.iter().map(|result| result.warnings.len()).sum(), "warning");
        page.heading(&format!(
            "{} passed, {failed} failed, {skipped} skipped; {warnings}",
            results.len() - failed - skipped
        ));
    }
    page
}

pub fn title(result: &CaseResult) -> String {
    let kernel = result.kernel.as_deref().unwrap_or("(the build)");
    result.case.as_ref().map_or(kernel.into(), |case| format!("{kernel}: {case}"))
}

/// What stands under a verdict. `full` adds what a clean pass can do without.
pub fn details(page: &mut Page, result: &CaseResult, full: bool, verbose: bool) {
    let full = full || result.has_failed(true);
    let say = |page: &mut Page, label: &str, tone, text: &str| {
        page.labelled(&format!("{:>12}", format!("{label}:")), tone, &printable(text))
    };
    result.message.iter().filter(|_| result.diagnostics.is_empty()).for_each(|message| {
        say(page, if result.verdict == Verdict::Pass { "note" } else { "why" }, Tone::Dim, message)
    });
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
        let worst = (mismatch.differing > 1).then_some(("worst", &mismatch.worst));
        for (label, one) in mismatch.first.iter().map(|one| ("first", one)).chain(worst) {
            say(
                page,
                label,
                Tone::Dim,
                &format!("{} is {}, expected {}", one.at, one.actual, one.expected),
            );
        }
    }
    result.warnings.iter().for_each(|warning| say(page, "warning", Tone::Warn, warning));
    if full && !result.assumed.is_empty() {
        say(page, "assumed", Tone::Dim, &result.assumed.join(", "));
    }
    for change in result.changes.iter().filter(|_| full && result.mismatches.is_empty()) {
        let more = if change.elements > change.glimpse.len() { ", ..." } else { "" };
        say(
            page,
            "changed",
            Tone::Dim,
            &format!(
                "{} of {}, from [{}]: {}{more}",
                count(change.elements, "element"),
                change.argument,
                change.from,
                change.glimpse.join(", ")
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
