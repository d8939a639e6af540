//! The data that measured copies carry, by which a wrong or skipped copy is caught.

use super::error::MeasureError;

const WORD_BYTES: usize = 8;
/// An odd number with well-mixed bits, so that neighbouring words differ in every byte.
const WORD_STEP: u64 = 0x9E37_79B9_7F4A_7C15;
const PAGE_BYTES: usize = 4096;

/// Varied data that follows from a seed, so that it can be checked without a second copy of it.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    seed: u64,
}

impl Pattern {
    /// Each pattern is new, so that data left over from an earlier copy never passes the check.
    pub fn written_to(buffer: &mut [u8]) -> Self {
        let pattern = Self { seed: fastrand::u64(..) };
        let (words, _) = buffer.as_chunks_mut();
        for (index, word) in words.iter_mut().enumerate() {
            *word = pattern.word(index);
        }
        pattern
    }

    fn word(self, index: usize) -> [u8; WORD_BYTES] {
        self.seed.wrapping_add((index as u64).wrapping_mul(WORD_STEP)).to_ne_bytes()
    }

    fn byte(self, offset: usize) -> u8 {
        self.word(offset / WORD_BYTES)[offset % WORD_BYTES]
    }

    /// Checks every word of the buffer.
    pub fn check(self, buffer: &[u8]) -> Result<(), MeasureError> {
        let (words, _) = buffer.as_chunks::<WORD_BYTES>();
        let difference = |(index, word): (usize, &[u8; WORD_BYTES])| {
            u64::from_ne_bytes(*word) ^ u64::from_ne_bytes(self.word(index))
        };
        let differences = || words.iter().enumerate().map(difference);
        // A loop that never stops early is several times faster, and nearly always enough.
        if differences().fold(0, |all, bits| all | bits) == 0 {
            return Ok(());
        }
        let index = differences().take_while(|&bits| bits == 0).count();
        Err(MeasureError::WrongBytes { offset: index * WORD_BYTES, length: buffer.len() })
    }

    /// Makes a byte of every page wrong, so that [`Self::check`] fails if a copy into the buffer
    /// skips any.
    pub fn spoil_pages(self, buffer: &mut [u8]) {
        for offset in (0..buffer.len()).step_by(PAGE_BYTES) {
            buffer[offset] = !self.byte(offset);
        }
        self.spoil_ends(buffer);
    }

    /// Makes the first and the last byte wrong. This is cheap enough to do before every visit.
    pub fn spoil_ends(self, buffer: &mut [u8]) {
        for offset in [0, buffer.len() - 1] {
            buffer[offset] = !self.byte(offset);
        }
    }

    pub fn check_ends(self, buffer: &[u8]) -> Result<(), MeasureError> {
        for offset in [0, buffer.len() - 1] {
            if buffer[offset] != self.byte(offset) {
                return Err(MeasureError::WrongBytes { offset, length: buffer.len() });
            }
        }
        Ok(())
    }
}
