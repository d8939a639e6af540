//! Rectangles of a matrix's elements.

use std::ops::Range;

/// Part of a matrix, in elements. A vector is a matrix of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() || self.columns.is_empty()
    }

    /// Returns the numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows.len(), self.columns.len())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.intersection(other).is_empty()
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.intersection(other) == *other
    }

    /// Returns the elements that both have, which may be none.
    pub fn intersection(&self, other: &Self) -> Self {
        let common = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        Self {
            rows: common(&self.rows, &other.rows),
            columns: common(&self.columns, &other.columns),
        }
    }

    /// Returns the smallest rectangle that contains both.
    pub fn hull(&self, other: &Self) -> Self {
        let both = |a: &Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        Self { rows: both(&self.rows, &other.rows), columns: both(&self.columns, &other.columns) }
    }

    /// Yields what is left above, below and to each side of `hole`, which must overlap this.
    pub fn around(&self, hole: &Self) -> impl Iterator<Item = Self> + use<> {
        let Self { rows, columns } = self.intersection(hole);
        let sides = [
            Self { rows: self.rows.start..rows.start, columns: self.columns.clone() },
            Self { rows: rows.end..self.rows.end, columns: self.columns.clone() },
            Self { rows: rows.clone(), columns: self.columns.start..columns.start },
            Self { rows, columns: columns.end..self.columns.end },
        ];
        sides.into_iter().filter(|side| !side.is_empty())
    }

    /// Joins those of these disjoint rectangles that make a larger one, first along the rows and
    /// then down the columns.
    pub fn join(mut parts: Vec<Self>) -> Vec<Self> {
        parts.sort_unstable_by_key(|part| (part.rows.start, part.columns.start));
        parts.dedup_by(|next, part| part.try_extend(next));
        parts.sort_unstable_by_key(|part| (part.columns.start, part.rows.start));
        parts.dedup_by(|next, part| part.try_extend(next));
        parts
    }

    /// Grows to the right or downwards to take `next` in, if the two make a rectangle. Returns
    /// whether they did.
    fn try_extend(&mut self, next: &Self) -> bool {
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
