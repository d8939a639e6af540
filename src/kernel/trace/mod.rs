//! Runs a launch in the interpreter, with the checkers listening, and keeps `notes` of what it
//! does.
//!
//! A `schedule` picks the groups that are worth running. The notes have the `uses` of the inputs,
//! the `limits` on indexes, and the `accesses` to buffers. An `inspection` runs the very launch
//! that a device is about to get, and says what is proven.

mod accesses;
mod inspection;
mod limits;
mod notes;
mod schedule;
mod uses;

pub use accesses::{AccessKey, Accessed, Accesses, Bounds, FIRST_MARK};
pub use inspection::{Depth, Found, Given, Inspection, Inspector, Unfollowed, Usage};
pub use notes::Trace;
pub use schedule::run_made_up;
pub use uses::Uses;
