//! A value for each element of a matrix, kept by rectangles that are cut as pieces ask.

use std::ops::Range;

/// Part of a matrix, in elements. A vector is one row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rect {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Rect {
    pub fn len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        meet(&self.rows, &other.rows) && meet(&self.columns, &other.columns)
    }

    /// Grows to take `next` in, if the two make a rectangle.
    pub fn absorb(&mut self, next: &Self) -> bool {
        if self.rows == next.rows && self.columns.end == next.columns.start {
            self.columns.end = next.columns.end;
        } else if self.columns == next.columns && self.rows.end == next.rows.start {
            self.rows.end = next.rows.end;
        } else {
            return false;
        }
        true
    }
}

pub(crate) struct Grid<T> {
    /// Where each band of rows or columns starts, and then where the last one ends.
    row_cuts: Vec<usize>,
    column_cuts: Vec<usize>,
    cells: Vec<Vec<T>>,
}

impl<T: Clone> Grid<T> {
    pub fn new(rows: usize, columns: usize, value: T) -> Self {
        Self { row_cuts: vec![0, rows], column_cuts: vec![0, columns], cells: vec![vec![value]] }
    }

    pub fn whole(&self) -> Rect {
        Rect {
            rows: 0..self.row_cuts[self.row_cuts.len() - 1],
            columns: 0..self.column_cuts[self.column_cuts.len() - 1],
        }
    }

    /// Visits cells that make up exactly `rect`.
    pub fn visit(&mut self, rect: &Rect, mut visit: impl FnMut(Rect, &mut T)) {
        if rect.len() == 0 {
            return;
        }
        let cells = &mut self.cells;
        let [top, bottom] = [rect.rows.start, rect.rows.end]
            .map(|at| cut(&mut self.row_cuts, at, |band| cells.insert(band, cells[band].clone())));
        let mut double =
            |band: usize| cells.iter_mut().for_each(|row| row.insert(band, row[band].clone()));
        let [left, right] = [rect.columns.start, rect.columns.end]
            .map(|at| cut(&mut self.column_cuts, at, &mut double));
        for (row, cells) in (top..).zip(&mut cells[top..bottom]) {
            for (column, cell) in (left..).zip(&mut cells[left..right]) {
                visit(
                    Rect {
                        rows: self.row_cuts[row]..self.row_cuts[row + 1],
                        columns: self.column_cuts[column]..self.column_cuts[column + 1],
                    },
                    cell,
                );
            }
        }
    }

    /// Setting the whole forgets the cuts, so that a gathered handle is as cheap as a new one.
    pub fn set(&mut self, rect: &Rect, value: T) {
        if self.row_cuts.len() + self.column_cuts.len() > 4 && *rect == self.whole() {
            *self = Self::new(rect.rows.end, rect.columns.end, value);
        } else {
            self.visit(rect, |_, cell| *cell = value.clone());
        }
    }
}

/// The index of the cut at `at`, made by doubling a band if it is new.
fn cut(cuts: &mut Vec<usize>, at: usize, double: impl FnOnce(usize)) -> usize {
    cuts.binary_search(&at).unwrap_or_else(|index| {
        cuts.insert(index, at);
        double(index - 1);
        index
    })
}
