//! Text for a person: headings, wrapped lines and tables, with no control character from outside.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};
use starpu_machine::finding::{Finding, Severity};
use starpu_machine::units::is_unprintable;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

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

/// Drivers, kernels and files choose names, and a terminal obeys what is in them.
pub fn printable(text: &str) -> String {
    text.replace('\t', "    ").replace(is_unprintable, "\u{fffd}")
}

/// The places where a line may be broken. A command in backquotes counts as one word.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut words = Vec::new();
    let (mut start, mut end) = (0, 0);
    for word in WordSeparator::AsciiSpace.find_words(line) {
        end += word.word.len() + word.whitespace.len();
        let is_within_command =
            line[start..end].matches('`').count() % 2 == 1 && line[end..].contains('`');
        if !is_within_command {
            words.push(Word::from(&line[start..end]));
            start = end;
        }
    }
    Box::new(words.into_iter())
}

pub struct Page {
    text: String,
    width: usize,
}

impl Page {
    pub fn new() -> Self {
        let terminal = terminal_size::terminal_size_of(std::io::stdout());
        Self {
            text: String::new(),
            width: terminal.map_or(80, |(width, _)| width.0.clamp(40, 120).into()),
        }
    }

    pub fn for_stderr() -> Self {
        let terminal = terminal_size::terminal_size_of(std::io::stderr());
        Self {
            text: String::new(),
            width: terminal.map_or(usize::MAX, |(width, _)| width.0.max(40).into()),
        }
    }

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

    pub fn toned(&mut self, tone: Tone, text: &str) {
        self.wrap("  ", "  ", tone.style(), text);
    }

    /// A coloured label with text hanging after it. Lines after the first are commands or code,
    /// and stay whole.
    pub fn labelled(&mut self, label: &str, tone: Tone, text: &str) {
        let (style, indent) = (tone.style(), " ".repeat(label.chars().count() + 1));
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        self.wrap(&format!("{style}{}{style:#} ", printable(label)), &indent, Style::new(), first);
        self.verbatim(&indent, rest);
    }

    pub fn verbatim(&mut self, indent: &str, text: &str) {
        text.lines().for_each(|line| {
            _ = writeln!(self.text, "{}", format!("{indent}{}", printable(line)).trim_end())
        });
    }

    pub fn finding(&mut self, finding: &Finding) {
        let (label, tone) = match finding.severity {
            Severity::Ok => ("  ok     ", Tone::Good),
            Severity::Warning => ("  warning", Tone::Warn),
            Severity::Error => ("  error  ", Tone::Bad),
        };
        self.labelled(label, tone, &printable(&finding.summary));
        finding.fix.iter().for_each(|fix| self.labelled("     fix:", Tone::Dim, &fix.to_string()));
    }

    fn wrap(&mut self, first: &str, next: &str, style: Style, text: &str) {
        let options = Options::new(self.width).initial_indent(first).subsequent_indent(next);
        let options = options
            .break_words(false)
            .word_separator(WordSeparator::Custom(words))
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(&printable(text), options)
            .iter()
            .for_each(|line| _ = writeln!(self.text, "{style}{line}{style:#}"));
    }

    /// A title that starts with `>` aligns its column to the right. Empty titles give no header.
    pub fn table(&mut self, titles: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width as u16);
        table.add_rows(
            rows.into_iter().map(|row| row.iter().map(|cell| printable(cell)).collect::<Vec<_>>()),
        );
        if table.is_empty() {
            return;
        }
        let headed = titles.iter().any(|title| !title.is_empty());
        if headed {
            table.set_header(titles.iter().map(|title| title.trim_start_matches('>')));
        }
        for (column, title) in table.column_iter_mut().zip(titles) {
            column.set_padding((2, 0));
            if title.starts_with('>') {
                column
                    .set_constraint(ColumnConstraint::ContentWidth)
                    .set_cell_alignment(CellAlignment::Right);
            }
        }
        for (index, line) in table.lines().enumerate() {
            let style = if headed && index == 0 { Tone::Dim } else { Tone::Plain }.style();
            _ = writeln!(self.text, "{style}{}{style:#}", line.trim_end());
        }
    }
}

impl fmt::Display for Page {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
