//! Finds the StarPU library that is installed, and tells how it was built. Nothing of it is run.
//!
//! `search` goes through the places where an installation can be. `header` and `library` each read
//! one kind of file there.

mod header;
mod library;
mod search;

pub use search::{KnownBuild, find};
