//! StarPU's set: the six files from which the StarPU library learns what copies cost.
//!
//! - `config`, `matrix`, `affinity` and `platform` each know the text of one kind of file.
//!   `lines` has the syntax that they share.
//! - `set` reads a whole set, whichever program wrote it, and `error` says what is wrong with one.
//! - `target` decides which build of StarPU the files are for, and `layout` what they then count.
//! - `validity` holds the one rule for whether a stored set is valid for a machine.
//! - `derive` makes the six files from measured links, and `preference` ranks NUMA nodes for it.
//! - `drift` tells whether a set still has the record's figures.

mod affinity;
mod config;
mod derive;
mod drift;
mod error;
mod layout;
mod lines;
mod matrix;
mod platform;
mod preference;
mod routes;
mod set;
mod target;
mod validity;

pub use affinity::Preferences;
pub use config::Counts;
pub(super) use derive::{derive_figures, derive_set};
pub use drift::Drift;
pub use error::{FileProblem, Flaw, SetDamage, SetError};
pub use layout::Layout;
pub use preference::{NumaLinks, preferred_nodes};
pub use set::StarpuSet;
pub(super) use set::load_counts;
pub use target::{Basis, Target};
pub use validity::{Mismatch, Processors, SetStatus, check_set};
