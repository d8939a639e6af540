//! What to run, as the user stated it.
//!
//! A `suite` is one file of kernels with its cases, and a `case` is one launch. `load` makes suites
//! from plain code, from a `manifest` or from a `piglit` test. `place` says where a thing is
//! written, and `selection` which kernels a case is for. A `formula` is a size that
//! is yet to be worked out, a `condition` is a part of its contract, a `sweep` makes variants of a
//! case, and `guesses` tells what a case only holds as a guess.

mod case;
mod condition;
mod folder;
mod formula;
mod guesses;
mod load;
pub mod manifest;
pub mod piglit;
mod place;
mod selection;
mod suite;
mod sweep;

pub use case::{
    Against, ArgumentSpec, BadAssignment, BadTolerance, Case, Expectation, FieldSpec, NamingError,
    POCL_PREFIX, Split, SplitBuffer, Tolerance, refers_to,
};
pub use condition::{Condition, Variable};
pub use folder::manifest_beside;
pub use formula::{Formula, FormulaError, Problem, Sizes};
pub use guesses::{mark_of_sizes, mark_of_values};
pub use load::{Loaded, Overrides, load};
pub use place::{Located, folder_of};
pub use suite::{Origin, Suite};
pub use sweep::{Axis, Variant, variant_name};
