//! CUDA devices.
//!
//! `device` implements the trait. A codelet gets a `task`, and either borrows its stream for a
//! library or launches a kernel of a `program` with a `grid` and each `argument`.

mod argument;
mod device;
mod grid;
mod program;
mod task;

pub use argument::{CudaArgument, CudaPiece};
pub(super) use device::describe;
pub(crate) use device::implementation;
pub use grid::Grid;
pub use program::CudaProgram;
pub use task::CudaTask;
