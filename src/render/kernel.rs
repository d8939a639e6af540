//! Shows the results of `run-kernel` as text for a terminal.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use starpu_machine::shell::quote;
use starpu_machine::units::{count, time};

use super::page::{Page, Tone, printable};
use super::sweep::verdict_words;
use crate::kernel::{CaseResult, Change, Diagnostic, Mismatch, Verdict};

/// With more results than this, a clean pass is shown briefly.
const MAX_DETAILED_RESULTS: usize = 12;
/// Only `--verbose` shows more lines of a kernel's `printf` than this.
const MAX_PRINTED_LINES: usize = 20;
const SNIPPET_WIDTH: usize = 76;

#[derive(Clone, Copy)]
pub struct PageOptions {
    pub strict: bool,
    pub was_probed: bool,
    pub verbose: bool,
}

/// How much is shown under a verdict.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// A clean pass goes without what was matched, assumed and changed.
    Brief,
    Full,
    /// Logs, times and all of `printf` are shown too.
    Verbose,
}

pub fn page(results: &[CaseResult], options: PageOptions) -> Page {
    let detail = if options.verbose {
        Detail::Verbose
    } else if results.len() <= MAX_DETAILED_RESULTS {
        Detail::Full
    } else {
        Detail::Brief
    };
    let mut page = Page::new();
    for group in results.chunk_by(|a, b| a.file == b.file && a.device_index == b.device_index) {
        let CaseResult { file, device_index, device, .. } = &group[0];
        page.heading(&format!("{file} on device {device_index}, {device}"));
        let is_same_sweep = |first: &CaseResult, second: &CaseResult| {
            let names = |result: &CaseResult| {
                Vec::from_iter(result.variant.iter().map(|(name, _)| name.clone()))
            };
            let kernels = first.kernel.as_ref().zip(second.kernel.as_ref());
            !first.variant.is_empty()
                && (&first.case, names(first)) == (&second.case, names(second))
                && kernels.is_none_or(|(first, second)| first == second)
        };
        for results in group.chunk_by(is_same_sweep) {
            if results[0].variant.is_empty() {
                verdict_line(&mut page, &results[0], options.strict);
                details(&mut page, &results[0], detail);
            } else {
                variants(&mut page, results, options);
            }
        }
    }
    if !results.is_empty() {
        summary(&mut page, results, options);
    }
    page
}

pub fn title(result: &CaseResult) -> String {
    let kernel = result.kernel.as_deref().unwrap_or("(the whole file)");
    let title = result.case.as_ref().map_or(kernel.into(), |case| format!("{kernel}: {case}"));
    if result.variant.is_empty() { title } else { format!("{title} [{}]", result.variant_name()) }
}

/// Under the table stand the fastest variant, and the first one that has each kind of trouble.
fn variants(page: &mut Page, variants: &[CaseResult], options: PageOptions) {
    super::sweep::ranking(page, variants);
    let median_us = |result: &&CaseResult| result.kernel_us.map_or(0.0, |time_us| time_us.median);
    let ranked = variants.iter().filter(|result| result.rank.is_some());
    let mut shown = Vec::from_iter(
        ranked.min_by(|first, second| median_us(first).total_cmp(&median_us(second))),
    );
    let trouble = |result: &CaseResult| {
        let reason = result.message.as_ref().or(result.warnings.first())?;
        Some((
            result.verdict,
            reason.split(|digit: char| digit.is_ascii_digit()).next()?.to_owned(),
        ))
    };
    let mut left_out = 0;
    for result in variants {
        let is_new = trouble(result).is_some()
            && shown.iter().all(|other| trouble(other) != trouble(result));
        if shown.iter().any(|other| std::ptr::eq(*other, result)) {
            continue;
        } else if is_new || options.verbose {
            shown.push(result);
        } else {
            left_out += usize::from(trouble(result).is_some());
        }
    }
    for result in shown {
        page.gap();
        verdict_line(page, result, options.strict);
        details(page, result, if options.verbose { Detail::Verbose } else { Detail::Full });
    }
    if left_out > 0 {
        page.toned(
            Tone::Dim,
            &format!("{left_out} more have the same trouble; --verbose shows every variant."),
        );
    }
}

fn verdict_line(page: &mut Page, result: &CaseResult, strict: bool) {
    let tone = if result.has_failed(strict) {
        Tone::Bad
    } else if result.verdict == Verdict::Pass && result.warnings.is_empty() {
        Tone::Good
    } else {
        Tone::Warn
    };
    let mut text = title(result);
    if let Some(kernel_us) = result.kernel_us {
        text += &format!("  {}", time(kernel_us.median));
    }
    page.labelled(&format!("  {}", verdict_words(result)), tone, &printable(&text));
}

fn summary(page: &mut Page, results: &[CaseResult], options: PageOptions) {
    let not_failed = || results.iter().filter(|result| !result.has_failed(options.strict));
    let failed = results.len() - not_failed().count();
    let skipped = not_failed().filter(|result| result.verdict != Verdict::Pass).count();
    let passed = results.len() - failed - skipped;
    let warnings = count(results.iter().map(|result| result.warnings.len()).sum(), "warning");
    let mut line = format!("{passed} passed, {failed} failed, {skipped} skipped; {warnings}");
    let allowed: usize = results.iter().map(|result| result.allowed.len()).sum();
    let unchecked: usize = results.iter().map(|result| result.unchecked.len()).sum();
    for (number, what) in [(allowed, "allowed"), (unchecked, "unchecked")] {
        if number > 0 {
            line += &format!(", {number} {what}");
        }
    }
    page.heading(&line);

    let passed_unchecked = |result: &CaseResult| {
        result.kernel_us.is_some() && result.verdict == Verdict::Pass && result.matched.is_empty()
    };
    if results.iter().any(passed_unchecked) {
        let advice = "A pass alone does not show that the values are right: --expect checks them";
        let further =
            if options.was_probed { "" } else { ", and without --quick, bugs are looked for" };
        page.toned(Tone::Dim, &format!("{advice}{further}."));
    }
}

/// Writes what stands under a verdict.
pub fn details(page: &mut Page, result: &CaseResult, detail: Detail) {
    let is_full = detail >= Detail::Full || result.has_failed(true);
    reason(page, result, detail);
    for mismatch in &result.mismatches {
        mismatch_lines(page, mismatch);
    }
    if let Some(command) = &result.reproduce {
        page.verbatim("  reproduce: ", command);
    }
    for allowed in &result.allowed {
        line(page, "allowed", Tone::Warn, &allowed.message);
    }
    if is_full {
        for matched in &result.matched {
            let text = format!("{} of {}", count(matched.compared, "value"), matched.argument);
            line(page, "matched", Tone::Good, &text);
        }
    }
    for note in &result.notes {
        // A flag that is to be copied stays on one line.
        let mut flags = result.requires.iter().map(|own| format!("--require {}", quote(own)));
        match flags.find_map(|flag| Some((note.strip_suffix(&flag)?, flag))) {
            Some((words, flag)) => {
                line(page, "note", Tone::Dim, words.trim_end());
                page.verbatim("             ", &flag);
            }
            None => line(page, "note", Tone::Dim, note),
        }
    }
    for warning in &result.warnings {
        match result.suspicions.iter().find(|suspected| suspected.warning() == *warning) {
            Some(suspected) => {
                line(page, "warning", Tone::Warn, &suspected.message);
                page.verbatim("  reproduce: ", &suspected.command);
            }
            None => line(page, "warning", Tone::Warn, warning),
        }
    }
    if is_full && !result.assumed.is_empty() {
        line(page, "assumed", Tone::Dim, &result.assumed.join(", "));
    }
    if is_full && result.mismatches.is_empty() {
        for change in &result.changes {
            line(page, "changed", Tone::Dim, &describe_change(change));
        }
    }
    if result.runs > 1 || detail == Detail::Verbose {
        times(page, result);
    }
    if let Some(printed) = &result.printed {
        printf_lines(page, printed, detail);
    }
    if let Some(hint) = &result.hint {
        line(page, "hint", Tone::Dim, hint);
    }
}

/// The labels are aligned at their colons.
fn line(page: &mut Page, label: &str, tone: Tone, text: &str) {
    page.labelled(&format!("{label:>11}:"), tone, &printable(text));
}

/// Snippets of code say what the message and the log say, so they replace those.
fn reason(page: &mut Page, result: &CaseResult, detail: Detail) {
    let has_snippets = !result.diagnostics.is_empty();
    if !has_snippets && let Some(message) = &result.message {
        line(page, "why", Tone::Dim, message);
    }
    for diagnostic in &result.diagnostics {
        page.verbatim("    ", &snippet(diagnostic));
    }
    if (!has_snippets || detail == Detail::Verbose)
        && let Some(log) = &result.log
    {
        page.verbatim("    ", log);
    }
}

fn mismatch_lines(page: &mut Page, mismatch: &Mismatch) {
    let Mismatch { argument, differing, compared, first, worst } = mismatch;
    line(page, "differs", Tone::Bad, &format!("{differing} of {compared} values of {argument}"));
    let mut listed: Vec<_> = first.iter().collect();
    if first.iter().all(|difference| difference.at != worst.at) {
        listed.push(worst);
    }
    for (index, difference) in listed.into_iter().enumerate() {
        let label = if index == 0 {
            "first"
        } else if difference.at == worst.at {
            "worst"
        } else {
            "then"
        };
        let text =
            format!("{} is {}, expected {}", difference.at, difference.actual, difference.expected);
        line(page, label, Tone::Dim, &text);
    }
}

fn describe_change(Change { argument, elements, first_index, values }: &Change) -> String {
    let more = if *elements > values.len() { ", ..." } else { "" };
    let elements = count(*elements, "element");
    format!("{elements} of {argument}, from [{first_index}]: {}{more}", values.join(", "))
}

fn times(page: &mut Page, result: &CaseResult) {
    let Some(kernel_us) = result.kernel_us else { return };
    let text = format!(
        "median {} ({} to {}) over {}; build {}, transfers {}",
        time(kernel_us.median),
        time(kernel_us.low),
        time(kernel_us.high),
        count(result.runs, "run"),
        time(result.build_us + result.compile_us),
        time(result.transfer_us)
    );
    line(page, "time", Tone::Dim, &text);
}

fn printf_lines(page: &mut Page, printed: &str, detail: Detail) {
    let most = if detail == Detail::Verbose { usize::MAX } else { MAX_PRINTED_LINES };
    for printed_line in printed.lines().take(most) {
        page.verbatim("     printf: ", printed_line);
    }
    let hidden = printed.lines().count().saturating_sub(most);
    if hidden > 0 {
        line(page, "printf", Tone::Dim, &format!("and {hidden} more lines, which --verbose shows"));
    }
}

/// Shows a line of code with the word that a message is about underlined.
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
    Renderer::plain()
        .term_width(SNIPPET_WIDTH)
        .render(&[Level::ERROR.primary_title(message).element(source)])
}
