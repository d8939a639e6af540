//! Builds programs and launches kernels in a helper.

pub mod build;
pub mod contents;
pub mod diagnostics;
pub mod jobs;
pub mod launch;
pub mod trial;
pub mod types;
