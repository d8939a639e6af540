//! The values that kernels take and give: their types, their sources, and the files that hold them.
//!
//! - `number`, `scalar` and `element` go from one number to OpenCL's vector types, and `layout`
//!   to the fields of structs.
//! - `fill` makes a buffer's contents from a description such as `range:0:2`.
//! - `file` reads and writes buffers, and `table` finds the numbers in a text file for it.

mod element;
pub mod file;
mod fill;
mod layout;
mod number;
mod scalar;
mod table;

pub use element::Element;
pub use fill::{Fill, FillError, Values};
pub use layout::{Layout, NoSuchField, Slot};
pub use number::{NotANumber, Number};
pub use scalar::EncodeError;

/// The size of the largest buffer that a case may have.
pub const MAX_BUFFER_BYTES: u64 = 1 << 30;
