//! A value for each element of a matrix, kept once for each rectangle of elements that share it.

use std::ops::Range;

/// Part of a matrix, in elements. A vector is a matrix of one row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rect {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Rect {
    pub fn whole(rows: usize, columns: usize) -> Self {
        Self { rows: 0..rows, columns: 0..columns }
    }

    /// Returns the number of elements.
    pub fn len(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    /// Returns the numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.columns.len())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start) < a.end.min(b.end);
        meet(&self.rows, &other.rows) && meet(&self.columns, &other.columns)
    }

    /// Grows to the right or downwards to take `next` in, if the two make a rectangle. Returns
    /// whether they did.
    pub fn try_extend(&mut self, next: &Self) -> bool {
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

/// A matrix that is cut into bands of rows and bands of columns, with a value for each cell where
/// two bands cross. It starts as one cell, and is cut along the edges of every rectangle visited.
pub(crate) struct Grid<T> {
    /// The first row of each band, and then the end of the last band.
    row_cuts: Vec<usize>,
    /// The first column of each band, and then the end of the last band.
    column_cuts: Vec<usize>,
    /// The values, by band of rows and then by band of columns.
    cells: Vec<Vec<T>>,
}

impl<T: Clone> Grid<T> {
    pub fn new(rows: usize, columns: usize, value: T) -> Self {
        Self { row_cuts: vec![0, rows], column_cuts: vec![0, columns], cells: vec![vec![value]] }
    }

    pub fn whole(&self) -> Rect {
        let end = |cuts: &[usize]| cuts[cuts.len() - 1];
        Rect::whole(end(&self.row_cuts), end(&self.column_cuts))
    }

    /// Visits the cells that make up exactly `rect`, row by row.
    pub fn visit(&mut self, rect: &Rect, mut visit: impl FnMut(Rect, &mut T)) {
        if rect.len() == 0 {
            return;
        }
        let top = self.cut_at_row(rect.rows.start);
        let bottom = self.cut_at_row(rect.rows.end);
        let left = self.cut_at_column(rect.columns.start);
        let right = self.cut_at_column(rect.columns.end);
        for row_band in top..bottom {
            for column_band in left..right {
                let cell = Rect {
                    rows: self.row_cuts[row_band]..self.row_cuts[row_band + 1],
                    columns: self.column_cuts[column_band]..self.column_cuts[column_band + 1],
                };
                visit(cell, &mut self.cells[row_band][column_band]);
            }
        }
    }

    /// Gives every element of `rect` this value. Setting the whole matrix forgets the cuts, so that
    /// data which was once split becomes as cheap to use as new data.
    pub fn set(&mut self, rect: &Rect, value: T) {
        if self.is_cut() && *rect == self.whole() {
            *self = Self::new(rect.rows.end, rect.columns.end, value);
        } else {
            self.visit(rect, |_, cell| *cell = value.clone());
        }
    }

    fn is_cut(&self) -> bool {
        self.cells.len() > 1 || self.cells[0].len() > 1
    }

    /// Returns the index of the cut above `row`. If there is none yet, the band that holds the row
    /// becomes two bands with the same values.
    fn cut_at_row(&mut self, row: usize) -> usize {
        self.row_cuts.binary_search(&row).unwrap_or_else(|index| {
            self.row_cuts.insert(index, row);
            self.cells.insert(index, self.cells[index - 1].clone());
            index
        })
    }

    /// Returns the index of the cut to the left of `column`. If there is none yet, the band that
    /// holds the column becomes two bands with the same values.
    fn cut_at_column(&mut self, column: usize) -> usize {
        self.column_cuts.binary_search(&column).unwrap_or_else(|index| {
            self.column_cuts.insert(index, column);
            for cells in &mut self.cells {
                cells.insert(index, cells[index - 1].clone());
            }
            index
        })
    }
}
