//! What the machine has, as far as can be told without any device's driver.
//!
//! `host` holds the processors and the memory, which `load` and `describe` take from
//! `hwloc_objects`. [`pci`] reads the PCI bus from sysfs, [`device_files`] the GPUs' files in
//! `/dev`, and `libraries` the folders that drivers are in. These three find their folders through
//! `sysroot`. [`map`] joins the `cards` to the processors, and `arm` names those that have no name.

mod arm;
mod cards;
mod core_kinds;
mod describe;
pub mod device_files;
mod host;
mod hwloc_objects;
mod libraries;
mod load;
pub mod map;
pub mod pci;
mod sysroot;

pub use host::{Cache, CoreKind, Hardware, NumaNode, Origin, Pu, Topology, has_less_memory};
pub use libraries::LibraryFolders;
pub use sysroot::Sysroot;
