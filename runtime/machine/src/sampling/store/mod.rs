//! Keeps a host's files whole, whatever they hold.
//!
//! `location` finds the folder and `extension` names the files in it. `lock` keeps other processes
//! out, StarPU among them, and `replace` puts new files in place.

pub(super) mod extension;
mod location;
mod lock;
mod replace;

pub use location::Location;
pub(super) use lock::{HostLock, read_under_lock};
pub(super) use replace::{NewFile, back_up, replace_files};
