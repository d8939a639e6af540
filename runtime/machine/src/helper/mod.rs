//! Work in a child process, under a deadline, so that a driver's crash or hang ends only the child.
//!
//! The child, called a helper, is this program started again with [`HELPER_ARGUMENT`]. It runs
//! [`Job`]s one after another, and keeps what they leave in its [`State`], such as an open device.
//!
//! `job` says what a job is, and `protocol` how it travels. In the parent, `handle` is what callers
//! hold, `process` talks to one child, and `output` collects what that child prints. `child` is the
//! other end, and `deadline` bounds all the children together.

mod child;
mod deadline;
mod handle;
mod job;
mod output;
mod process;
mod protocol;

pub use child::{Handler, serve};
pub use deadline::set_deadline;
pub use handle::Helper;
pub use job::{Fault, Job, State};
pub use output::{Output, excerpt};
pub use process::Variables;
pub use protocol::HELPER_ARGUMENT;
