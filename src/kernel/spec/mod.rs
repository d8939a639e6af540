//! What to run, as the user stated it.
//!
//! A `suite` is one file of kernels with its cases, and a `case` is one launch. `load` makes suites
//! from plain code, from a `manifest` or from a `piglit` test. `place` says where a thing is
//! written, and `selection` which kernels a case is for.

mod case;
mod load;
pub mod manifest;
pub mod piglit;
mod place;
mod selection;
mod suite;

pub use case::{
    ArgumentSpec, BadAssignment, BadTolerance, Case, Expectation, NamingError, Split, SplitBuffer,
    Tolerance, refers_to,
};
pub use load::{Overrides, load, manifest_beside};
pub use place::{Located, folder_of};
pub use suite::{Origin, Suite};
