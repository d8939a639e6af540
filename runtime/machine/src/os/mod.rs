//! Safe wrappers for the few system facilities that no crate we use wraps.
//!
//! - `placement` binds threads to CPUs, and memory to NUMA nodes.
//! - `signals` holds back the signals that would end the process.
//! - `descriptors` opens a descriptor that is known only by its number.
//! - `libraries` asks the dynamic linker about shared libraries.
//! - `c_library` reaches the C library's allocator and streams.

mod c_library;
mod descriptors;
mod libraries;
mod placement;
mod signals;

pub(crate) use c_library::flush_c_streams;
pub use c_library::return_freed_memory;
pub use descriptors::duplicate_descriptor;
pub(crate) use libraries::{load_for_good, loaded_library};
pub(crate) use placement::{allowed_cpu_count, avoid_cpu, node_of, prefer_node};
pub use placement::{bind_thread, current_cpu};
pub(crate) use signals::SignalsHeldBack;
