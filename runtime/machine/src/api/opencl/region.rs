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

    /// Splits the region into its last row and the rows above, if any, to be copied by one call
    /// each. NVIDIA's driver wants the buffer to hold a whole pitch for every row of a rectangle,
    /// which it may not do for the last.
    pub(super) fn split_last_row(self) -> (Option<Self>, Self) {
        let whole = self.joined();
        let rows_above = whole.rows.saturating_sub(1);
        let above = (rows_above > 0).then_some(Self { rows: rows_above, ..whole });
        let last = Self::line(whole.offset + rows_above * whole.pitch, whole.width);
        (above, last)
    }

    /// Returns where the rectangle starts, as OpenCL counts: in bytes, rows and slices.
    pub(super) fn origin(self) -> [usize; 3] {
        [self.offset % self.pitch, self.offset / self.pitch, 0]
    }

    /// Returns the size of the rectangle, as OpenCL counts: in bytes, rows and slices.
    pub(super) fn extent(self) -> [usize; 3] {
        [self.width, self.rows, 1]
    }
}

#[cfg(test)]
mod tests {
    use super::Region;

    #[test]
    fn no_rectangle_reaches_past_the_last_byte_of_its_region() {
        let (above, last) = Region { offset: 108, width: 8, rows: 3, pitch: 100 }.split_last_row();
        let span = |part: Region| part.offset..part.offset + part.rows * part.pitch;
        assert_eq!(above.map(span), Some(108..308));
        assert_eq!(span(last), 308..316);
    }
}
