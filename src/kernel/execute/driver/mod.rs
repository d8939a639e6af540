//! The part of running a kernel that calls OpenCL, and so happens in a helper process.
//!
//! - `jobs` are the requests that the helper takes.
//! - `program` opens devices and builds code, and `reflect` finds the types of parameters.
//! - `prepared` runs a launch on its guarded `memory`, while `watch` reports its progress and
//!   `trace` records it.

mod error;
mod jobs;
mod kept;
mod memory;
mod prepared;
mod program;
mod reflect;
mod trace;
mod watch;

pub use jobs::{
    AskMacros, Build, BuildAhead, Download, Finish, PlaceFields, Prepare, Reupload, Run, RunEnd,
    Upload,
};
pub use kept::Digest;
pub use program::Source;
