//! What to run: cases from flags, manifests and piglit's headers.

pub mod case;
pub mod input;
pub mod manifest;
pub mod piglit;
