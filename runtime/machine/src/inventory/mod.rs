//! The machine as it will be used: its drivers, its cards, and the workers on them.
//!
//! `discover` builds a [`Machine`] in these steps, one file each: `drivers` asks every driver for
//! its devices, `numbering` makes cards and memory nodes of them, `selection` decides which get a
//! worker, `workers` binds the workers to cores, and `findings` explains what is missing. `card`,
//! `node` and `machine` hold the result.
//!
//! Nothing here depends on a particular device API: all of that comes from [`crate::api`].

mod card;
mod discover;
mod drivers;
mod findings;
mod machine;
mod node;
mod numbering;
mod selection;
mod workers;

pub use card::{Card, CardId, DeviceNode, Identity, View};
pub use drivers::Helpers;
pub use machine::Machine;
pub use node::Node;
pub use selection::select;
pub use workers::{Worker, WorkerId};

pub use crate::api::WorkerKind;
