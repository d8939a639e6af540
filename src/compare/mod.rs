//! Finds the odd hosts of a fleet, by comparing each with similar hosts or with its own past.
//!
//! - `fleet` finds the hosts' files, and `read` turns each into the summary that `host` defines.
//!   `values` picks out its value of each `quantity`.
//! - `standing` judges a host by itself, and `comparison` chooses how to compare it with others.
//!   Either `grouping` sorts the hosts into groups, whose members `group` judges by a `norm`, or
//!   `change` compares them in pairs and `trend` sums that up.
//! - Both ways match cards by `pairing`, look at the hardware in `attributes`, and word a `reason`.
//! - `burn_in` judges what the records say of the cards under load.
//! - `host_list` reads and writes lists of hosts.

mod attributes;
mod burn_in;
mod change;
mod comparison;
mod fleet;
mod group;
mod grouping;
mod host;
pub mod host_list;
mod norm;
mod pairing;
mod quantity;
mod read;
mod reason;
mod standing;
mod trend;
mod values;

pub use change::Change;
pub use comparison::{Comparison, Criteria, Gap, History, Outlier, Unchecked, compare};
pub use fleet::Fleet;
pub use group::{Group, Measure};
pub use host::Host;
pub use trend::Trend;
