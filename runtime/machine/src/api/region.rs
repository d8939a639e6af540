//! The bytes of a buffer that a copy covers: one run, or a rectangle of rows.

/// `rows` runs of `width` bytes, `pitch` bytes apart, starting `offset` bytes into a buffer.
#[derive(Clone, Copy)]
pub struct Region {
    pub offset: usize,
    pub width: usize,
    pub rows: usize,
    pub pitch: usize,
}

impl Region {
    /// Describes a single run of bytes.
    pub fn line(offset: usize, width: usize) -> Self {
        Self { offset, width, rows: 1, pitch: width }
    }

    /// Describes the same bytes as a single run, if there are no gaps between the rows.
    pub fn joined(self) -> Self {
        if self.rows == 1 || self.width == self.pitch {
            Self::line(self.offset, self.width * self.rows)
        } else {
            self
        }
    }

    /// Describes both ends of a copy as single runs, if neither has gaps between its rows.
    pub fn joined_with(self, other: Self) -> (Self, Self) {
        let (own, others) = (self.joined(), other.joined());
        if own.rows == others.rows { (own, others) } else { (self, other) }
    }

    /// Returns the same rows as they lie in memory where they are `pitch` bytes apart.
    pub fn with_pitch(self, pitch: usize) -> Self {
        Self { offset: 0, pitch, ..self }
    }

    /// Returns the bytes of one row.
    pub fn row(self, index: usize) -> Self {
        Self::line(self.offset + index * self.pitch, self.width)
    }
}

#[cfg(test)]
mod tests {
    use super::Region;

    #[test]
    fn a_copy_is_one_run_only_if_neither_end_has_gaps() {
        let packed = Region { offset: 8, width: 4, rows: 3, pitch: 4 };
        let rows = |pitch| packed.joined_with(packed.with_pitch(pitch)).0.rows;
        assert_eq!([rows(4), rows(100)], [1, 3]);
    }
}
