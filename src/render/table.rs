//! Lays out rows of text in columns.

use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, presets};

/// The blanks to the left and to the right of each cell.
const PADDING: (u16, u16) = (2, 0);

/// One cell for each column.
pub type Row = Vec<String>;

#[derive(Clone, Copy)]
pub struct Column<'a> {
    pub title: &'a str,
    contents: Contents,
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Text,
    Figures,
}

impl<'a> Column<'a> {
    /// A column that is aligned to the left, and wrapped if the table is too wide.
    pub const fn text(title: &'a str) -> Self {
        Self { title, contents: Contents::Text }
    }

    /// A column that is aligned to the right, and never wrapped.
    pub const fn figures(title: &'a str) -> Self {
        Self { title, contents: Contents::Figures }
    }
}

/// A row of a table that lists names and their values.
pub struct Fact {
    name: &'static str,
    value: String,
}

impl Fact {
    pub fn new(name: &'static str, value: impl Into<String>) -> Self {
        Self { name, value: value.into() }
    }

    pub fn into_row(self) -> Row {
        vec![self.name.into(), self.value]
    }
}

/// Drops each column in which no row has any text, with its title.
pub(super) fn without_empty_columns<T: Copy>(
    titles: &[T],
    mut rows: Vec<Row>,
) -> (Vec<T>, Vec<Row>) {
    let mut titles = titles.to_vec();
    for column in (0..titles.len()).rev() {
        if rows.iter().all(|row| row[column].is_empty()) {
            titles.remove(column);
            rows.iter_mut().for_each(|row| _ = row.remove(column));
        }
    }
    (titles, rows)
}

/// A table has a header unless all its titles are empty.
pub(super) fn has_header(columns: &[Column]) -> bool {
    columns.iter().any(|column| !column.title.is_empty())
}

/// Returns the lines of a table that is at most `width` characters wide, if its figures allow.
pub(super) fn lay_out(columns: &[Column], rows: Vec<Row>, width: usize) -> Vec<String> {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width as u16)
        .add_rows(rows);
    if has_header(columns) {
        table.set_header(columns.iter().map(|column| column.title));
    }
    for (layout, column) in table.column_iter_mut().zip(columns) {
        layout.set_padding(PADDING);
        if column.contents == Contents::Figures {
            layout.set_constraint(ColumnConstraint::ContentWidth);
            layout.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().collect()
}

/// Returns the lines of a grid whose cells are short, with its rows' names in the first column. The
/// title of that column stands to its right, beside the titles that it explains.
pub(super) fn lay_out_tightly(titles: &[String], rows: &[Row]) -> Vec<String> {
    let all = || rows.iter().map(Vec::as_slice).chain([titles]);
    let name_width = all().map(|row| row[0].len()).max().unwrap_or(0);
    let cell_width = all().flat_map(|row| &row[1..]).map(String::len).max().unwrap_or(0);
    let cells = |row: &[String]| -> String {
        row[1..].iter().map(|cell| format!(" {cell:>cell_width$}")).collect()
    };
    let heading = format!("  {:>name_width$}{}", titles[0], cells(titles));
    let lines = rows.iter().map(|row| format!("  {:name_width$}{}", row[0], cells(row)));
    [heading].into_iter().chain(lines).collect()
}
