//! The `.bandwidth` and `.latency` files: a figure for each pair of memory nodes.

use super::error::FileProblem;
use super::lines::data_lines;
use crate::api::Api;
use crate::files;
use crate::inventory::Node;

/// This comment tells a matrix that was derived from a record from one that StarPU wrote.
const DERIVED_MARK: &str = "derived from the .toml record beside this file";
/// StarPU writes as many rows and columns as it allows nodes, which is never fewer than this.
const LEAST_NODE_LIMIT: usize = 16;

pub(super) fn is_derived(text: &str) -> bool {
    text.contains(DERIVED_MARK)
}

/// A matrix file that has been read.
pub(super) struct Matrix {
    /// There is a row for each source, with a column for each target.
    pub rows: Vec<Vec<f64>>,
    pub is_derived_from_record: bool,
    /// StarPU is stricter than this reader is.
    pub starpu_would_load: bool,
}

impl Matrix {
    pub fn parse(bytes: &[u8], node_count: usize) -> Result<Self, FileProblem> {
        let text = files::decode(bytes);
        let has_plain_lines =
            text.as_bytes() == bytes && text.ends_with('\n') && !text.ends_with("\n\n");
        // StarPU drops the last row and column, so it needs one of each to spare unless it is full.
        let has_spare_row_and_column =
            node_count >= LEAST_NODE_LIMIT || parse_rows(&text, node_count + 1).is_ok();
        Ok(Self {
            rows: parse_rows(&text, node_count)?,
            is_derived_from_record: is_derived(&text),
            starpu_would_load: has_plain_lines && has_spare_row_and_column,
        })
    }
}

/// The first `size` figures of each of the first `size` rows.
fn parse_rows(text: &str, size: usize) -> Result<Vec<Vec<f64>>, FileProblem> {
    let parse_figure = |word: &str| word.parse().map_err(|_| FileProblem::NotAFigure(word.into()));
    let parse_row = |line: &str| line.split_whitespace().take(size).map(parse_figure).collect();
    let rows: Vec<Vec<f64>> =
        data_lines(text).take(size).map(parse_row).collect::<Result<_, _>>()?;
    if rows.len() < size || rows.iter().any(|row| row.len() < size) {
        return Err(FileProblem::CutShort);
    }
    Ok(rows)
}

/// The file for these nodes, or `None` if `figure` knows none for some pair of them. It ends with
/// the spare row and column that StarPU drops. StarPU rejects any figure beyond its `node_limit`.
pub(super) fn text(
    nodes: &[Node],
    node_limit: usize,
    figure: impl Fn(Node, Node) -> Option<f64>,
) -> Option<String> {
    let titles: String = nodes.iter().map(|node| format!("to {node}\t")).collect();
    let has_cuda = nodes.iter().any(|node| node.api() == Some(Api::Cuda));
    let kind =
        if has_cuda { "Figures, pinned for CUDA and else pageable" } else { "Pageable figures" };
    let mut text = format!("# {titles}\n# {kind}, {DERIVED_MARK}\n");
    for (row, &from) in nodes.iter().enumerate() {
        for (column, &to) in nodes.iter().enumerate() {
            text += &match row.max(column) < node_limit {
                true => scientific(if from == to { 0.0 } else { figure(from, to)? }),
                false => "nan".into(),
            };
            text += "\t";
        }
        text += "nan\n";
    }
    text += &"nan\t".repeat(nodes.len());
    text += "nan\n";
    Some(text)
}

/// Writes a number as C's `%e` does, with a sign and at least two digits in the exponent.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_are_written_as_c_writes_them() {
        assert_eq!(
            [0.0, 2171.662, 0.03].map(super::scientific),
            ["0.000000e+00", "2.171662e+03", "3.000000e-02"]
        );
    }
}
