//! The machine as it will be used: its drivers, its cards, and the workers on them.
//!
//! `discover` builds a [`Machine`] in these steps, one file each: `drivers` asks every driver for
//! its devices, `locate` finds those on the PCI bus, `numbering` makes cards and memory nodes of
//! them, `selection` decides which get a worker, and `workers` binds the workers to cores. Then
//! `missing` and `worker_warnings` explain what is amiss, with the help of `visibility`. `card`,
//! `node`, `unreached` and `machine` hold the result.
//!
//! Nothing here depends on a particular device API: all of that comes from [`crate::api`].

mod card;
mod discover;
mod drivers;
mod locate;
mod machine;
mod missing;
mod node;
mod numbering;
mod selection;
mod unreached;
mod visibility;
mod worker_warnings;
mod workers;

pub use card::{Card, CardId, DeviceNode, Identity, View};
pub use drivers::Helpers;
pub use machine::{Machine, Whereabouts};
pub use node::Node;
pub use selection::{Selectable, select};
pub use unreached::{Standing, Unreached};
pub use visibility::visibility_variables;
pub use workers::{Worker, WorkerId};

pub use crate::api::WorkerKind;
