//! Reads OpenCL C.
//!
//! A `file` goes through the `lexer`, `preprocess` with its `macros`, and the `lang-c` parser, and
//! becomes a `program`. Its `declarations` give `types`, which are built from a `scalar`. An
//! `outline` answers questions about a kernel from its syntax tree, `constant` evaluates constant
//! expressions, and `build_options` reads what the compiler is told.

mod build_options;
pub mod constant;
pub mod declarations;
mod fields;
mod file;
pub mod lexer;
mod macros;
mod outline;
mod preprocess;
mod program;
mod scalar;
pub mod syntax;
mod types;

pub use build_options::BuildOptions;
pub use fields::Leaf;
pub use file::{SourceFile, UnreadableSource};
pub use outline::Outline;
pub use preprocess::{ReadError, Sources};
pub use program::{Function, Line, Parameter, Program, Site};
pub use scalar::{FLOAT, INT, SCALARS, SIZE_T, Scalar, VECTOR_LANES};
pub use types::{Slot, Type};

/// Parsing and interpreting recurse as deeply as a kernel's expressions nest, so they run on a
/// stack of this size. Only the part that is touched takes memory.
pub const STACK_BYTES: usize = 256 << 20;
