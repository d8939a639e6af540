//! Builds text for a terminal from headings, wrapped lines and tables.
//!
//! Whatever is added to a page goes through [`printable`], so its only control characters are its
//! own line breaks and colours.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use starpu_machine::finding::{Finding, Outcome, Severity};
use starpu_machine::units::is_unprintable;
use terminal_size::{Width, terminal_size_of};
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::matrix::Matrix;
use super::table::{self, Column, Fact, Row};

/// The width of results that do not go to a terminal.
const DEFAULT_WIDTH: usize = 80;
const MIN_WIDTH: usize = 40;
const MAX_WIDTH: usize = 120;
/// The lines under a heading are indented by this.
const INDENT: &str = "  ";

/// What a piece of text means, which decides its colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Dim,
    Good,
    Warn,
    Bad,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Dim => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warn => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
        }
    }
}

/// Replaces control characters. Names come from drivers, kernels and files, and a terminal would
/// obey an escape sequence in one.
pub fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(is_unprintable, "\u{fffd}")
}

pub struct Page {
    text: String,
    width: usize,
}

impl Page {
    /// A page for standard output.
    pub fn new() -> Self {
        let width = match terminal_size_of(std::io::stdout()) {
            Some((Width(columns), _)) => usize::from(columns).clamp(MIN_WIDTH, MAX_WIDTH),
            None => DEFAULT_WIDTH,
        };
        Self { text: String::new(), width }
    }

    /// A page that is wrapped only for a terminal, so that a log has each message on one line.
    pub fn for_stderr() -> Self {
        let width = match terminal_size_of(std::io::stderr()) {
            Some((Width(columns), _)) => usize::from(columns).max(MIN_WIDTH),
            None => usize::MAX,
        };
        Self { text: String::new(), width }
    }

    /// Adds an empty line, unless the page is empty or already ends with one.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.wrap("", "", Style::new().bold(), text);
    }

    pub fn line(&mut self, text: &str) {
        self.toned(Tone::Plain, text);
    }

    /// Adds a line in the colour of `tone`.
    pub fn toned(&mut self, tone: Tone, text: &str) {
        self.wrap(INDENT, INDENT, tone.style(), text);
    }

    /// Adds a coloured label, with `text` wrapped to its right. Any further lines of `text` are
    /// taken for commands or code, and are not wrapped.
    pub fn labelled(&mut self, label: &str, tone: Tone, text: &str) {
        let style = tone.style();
        let styled_label = format!("{style}{}{style:#} ", printable(label));
        let indent = " ".repeat(label.chars().count() + 1);
        let (first_line, further_lines) = text.split_once('\n').unwrap_or((text, ""));
        self.wrap(&styled_label, &indent, Style::new(), first_line);
        self.verbatim(&indent, further_lines);
    }

    /// Adds each line of `text` after `indent`, without wrapping it.
    pub fn verbatim(&mut self, indent: &str, text: &str) {
        for line in text.lines() {
            self.push_line(Style::new(), format!("{indent}{}", printable(line)).trim_end());
        }
    }

    pub fn finding(&mut self, finding: &Finding) {
        let (label, tone) = match finding.severity {
            Severity::Ok if finding.ignored => ("  ignored", Tone::Dim),
            Severity::Ok if finding.outcome == Outcome::Unchecked => ("unchecked", Tone::Warn),
            Severity::Ok => ("  ok     ", Tone::Good),
            Severity::Warning => ("  warning", Tone::Warn),
            Severity::Error => ("  error  ", Tone::Bad),
        };
        let mut summary = printable(&finding.summary);
        if finding.outcome != Outcome::Sound {
            summary += &format!(" [{}]", finding.code);
        }
        self.labelled(label, tone, &summary);
        for effect in &finding.effects {
            self.labelled("    also:", Tone::Dim, &printable(&effect.summary));
        }
        if let Some(fix) = &finding.fix {
            self.labelled("     fix:", Tone::Dim, &fix.to_string());
        }
    }

    /// Adds a table, or nothing if it has no row.
    pub(super) fn table(&mut self, columns: &[Column], rows: impl IntoIterator<Item = Row>) {
        let printable_row = |row: Row| row.iter().map(|cell| printable(cell)).collect();
        let rows: Vec<Row> = rows.into_iter().map(printable_row).collect();
        if rows.is_empty() {
            return;
        }
        for (index, line) in table::lay_out(columns, rows, self.width).iter().enumerate() {
            let is_header = index == 0 && table::has_header(columns);
            let tone = if is_header { Tone::Dim } else { Tone::Plain };
            self.push_line(tone.style(), line.trim_end());
        }
    }

    /// Adds a matrix under its title, or only its summary if it is wider than the page.
    pub(super) fn matrix(&mut self, matrix: Option<Matrix>) {
        let Some(matrix) = matrix else { return };
        let lines = table::lay_out_tightly(&matrix.columns, &matrix.rows);
        if lines[0].len() > self.width {
            return self.matrix_in_brief(Some(matrix));
        }
        self.heading(&matrix.title);
        self.grid(&matrix.columns, &matrix.rows);
        if !matrix.legend.is_empty() {
            self.toned(Tone::Dim, &matrix.legend);
        }
        matrix.remarks.iter().for_each(|remark| self.labelled("  slow:", Tone::Warn, remark));
    }

    /// Adds rows of short cells of our own making, which are never wrapped.
    pub(super) fn grid(&mut self, titles: &[String], rows: &[Row]) {
        for (index, line) in table::lay_out_tightly(titles, rows).iter().enumerate() {
            let tone = if index == 0 { Tone::Dim } else { Tone::Plain };
            self.push_line(tone.style(), line.trim_end());
        }
    }

    pub(super) fn matrix_in_brief(&mut self, matrix: Option<Matrix>) {
        let Some(matrix) = matrix else { return };
        self.heading(matrix.title.rsplit_once(", in ").map_or(&matrix.title, |(title, _)| title));
        matrix.summary.iter().for_each(|line| self.line(line));
        matrix.remarks.iter().for_each(|remark| self.labelled("  slow:", Tone::Warn, remark));
    }

    /// Adds a table of names and values, which has no header.
    pub(super) fn facts(&mut self, facts: Vec<Fact>) {
        self.table(&[Column::text(""); 2], facts.into_iter().map(Fact::into_row));
    }

    fn wrap(&mut self, first_indent: &str, further_indent: &str, style: Style, text: &str) {
        // Words are never split, so that a path can be copied.
        let options = Options::new(self.width)
            .initial_indent(first_indent)
            .subsequent_indent(further_indent)
            .break_words(false)
            .word_separator(WordSeparator::Custom(words))
            .word_splitter(WordSplitter::NoHyphenation);
        for line in textwrap::wrap(&printable(text), options) {
            self.push_line(style, &line);
        }
    }

    fn push_line(&mut self, style: Style, line: &str) {
        _ = writeln!(self.text, "{style}{line}{style:#}");
    }
}

impl fmt::Display for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Splits a line at the places where it may be broken. A command in backquotes counts as one word.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut end = 0;
    for word in WordSeparator::AsciiSpace.find_words(line) {
        end += word.word.len() + word.whitespace.len();
        let has_open_quote = line[start..end].matches('`').count() % 2 == 1;
        let is_within_command = has_open_quote && line[end..].contains('`');
        if !is_within_command {
            words.push(Word::from(&line[start..end]));
            start = end;
        }
    }
    Box::new(words.into_iter())
}
