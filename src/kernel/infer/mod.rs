//! Completes a case: whatever it leaves open is guessed from the kernel.

pub mod argument;
pub mod clues;
pub mod extent;
pub mod plan;
pub mod split;
