//! The pieces that every HTML page is made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::render::matrix::Matrix;
use crate::render::page::printable;
use crate::render::table::Row;

const STYLE_SHEET: &str = include_str!("page.css");
/// Even if some markup slipped through, the browser would neither run nor fetch anything.
const SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(super) fn document(title: &str, body: Markup) -> String {
    let title = printable(title);
    let document = html! {
        (DOCTYPE) "\n"
        html lang="en" {
            "\n"
            meta charset="utf-8"; "\n"
            meta name="viewport" content="width=device-width"; "\n"
            meta http-equiv="Content-Security-Policy" content=(SECURITY_POLICY); "\n"
            title { (title) } "\n"
            style { "\n" (PreEscaped(STYLE_SHEET)) } "\n"
            h1 { (title) } "\n"
            (body)
        }
        "\n"
    };
    document.into_string()
}

/// Shows text from outside, and keeps its line breaks.
pub(super) fn text(text: &str) -> Markup {
    html! {
        @for (index, line) in text.split('\n').enumerate() {
            @if index > 0 { br; }
            (printable(line))
        }
    }
}

/// Shows a heading over a table, or nothing if there is no row.
pub(super) fn table(heading: &str, titles: &[&str], cells: impl Iterator<Item = Row>) -> Markup {
    let cells: Vec<_> = cells.collect();
    html! { @if !cells.is_empty() { h2 { (heading) } "\n" (rows(titles, &cells)) } }
}

/// Shows a table, or nothing if there is no row.
pub(super) fn rows(titles: &[&str], rows: &[Row]) -> Markup {
    html! {
        @if !rows.is_empty() {
            table {
                "\n"
                tr { @for title in titles { th { (title) } } } "\n"
                @for row in rows {
                    tr { @for cell in row { td { (text(cell)) } } } "\n"
                }
            }
            "\n"
        }
    }
}

/// Shows a matrix, with its best and its odd cells in colour.
pub(super) fn matrix(matrix: Option<Matrix>) -> Markup {
    let class = |cell: &str| match cell.chars().last() {
        Some('*') => Some("best"),
        Some('!') => Some("odd"),
        _ => None,
    };
    html! {
        @if let Some(matrix) = matrix {
            h2 { (matrix.title) } "\n"
            div.wide { table.matrix {
                "\n"
                tr { @for title in &matrix.columns { th { (title) } } } "\n"
                @for row in &matrix.rows {
                    tr { @for cell in row { td class=[class(cell)] { (cell) } } } "\n"
                }
            } }
            "\n"
            @for line in [&matrix.legend].into_iter().chain(&matrix.remarks) { p { (line) } "\n" }
        }
    }
}
