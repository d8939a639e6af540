//! Finds the odd hosts of a fleet, by comparing each with similar hosts or with its own past.
//!
//! `fleet` finds the hosts' files, and `read` turns each into the summary that `host` defines.
//! `comparison` then chooses how to compare them. Either `grouping` sorts them into groups, whose
//! members `group` judges by a `norm`, or `change` compares them in pairs. Both ways look at the
//! hardware in `attributes` and at the rates in `speed`.

mod attributes;
mod change;
mod comparison;
mod fleet;
mod group;
mod grouping;
mod host;
mod norm;
mod read;
mod speed;

pub use change::Change;
pub use comparison::{Comparison, compare};
pub use fleet::Fleet;
pub use group::{Group, Measure};
pub use host::Host;
