//! What to run, as the user stated it.
//!
//! A `suite` is one file of kernels with its cases, and a `case` is one launch. `load` makes suites
//! from plain code, from a `manifest` or from a `piglit` test. `place` says where a thing is
//! written, and `selection` which kernels a case is for. A `source` is one file of code, a
//! `formula` a size that is yet to be worked out, and a `sweep` makes variants of a case.
//! `guesses` tells what a case only holds as a guess, and `build_options` reads a compiler's options.

mod build_options;
mod case;
mod folder;
mod formula;
mod guesses;
mod load;
pub mod manifest;
pub mod piglit;
mod place;
mod selection;
mod source;
mod suite;
mod sweep;

pub use build_options::BuildOptions;
pub use case::{
    Against, ArgumentSpec, BadAssignment, BadTolerance, Case, Expectation, FieldSpec, NamingError,
    POCL_PREFIX, Split, SplitBuffer, Tolerance, refers_to,
};
pub use folder::manifest_beside;
pub use formula::{Formula, FormulaError, Problem, Sizes};
pub use guesses::{mark_of_sizes, mark_of_values};
pub use load::{Loaded, Overrides, load};
pub use place::{Located, folder_of};
pub use source::{SourceFile, UnreadableSource};
pub use suite::{Origin, Suite};
pub use sweep::{Axis, Variant, variant_name};
