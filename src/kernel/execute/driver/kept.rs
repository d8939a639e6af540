//! The inputs of the last launch, kept in the helper so that the variants of a sweep need not each
//! carry them there and back.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// Stands for the bytes of a chunk.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Digest([u8; 16]);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_128(bytes).to_le_bytes())
    }
}

/// Each chunk is filed under its argument's index and its offset.
#[derive(Default)]
pub struct KeptInputs(HashMap<(usize, usize), Vec<u8>>);

impl KeptInputs {
    pub fn keep(&mut self, argument: usize, offset: usize, bytes: Vec<u8>) {
        self.0.insert((argument, offset), bytes);
    }

    /// Takes the chunk at this place out, and returns it if it is the one that is wanted.
    pub fn take(&mut self, argument: usize, offset: usize, wanted: Digest) -> Option<Vec<u8>> {
        self.0.remove(&(argument, offset)).filter(|bytes| Digest::of(bytes) == wanted)
    }
}
