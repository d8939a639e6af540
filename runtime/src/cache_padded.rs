//! Gives a value cache lines of its own.

use std::ops::Deref;

/// Keeps a value that threads write all the time away from values that other threads read, which
/// would otherwise slow each other down. Processors fetch lines of 64 bytes in pairs, hence 128.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct CachePadded<T>(T);

impl<T> CachePadded<T> {
    pub fn new(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for CachePadded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
