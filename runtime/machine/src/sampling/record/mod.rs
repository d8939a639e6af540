//! The record, `HOST.toml`: everything that was measured on a host.
//!
//! - `host` has the [`Record`] itself. `device` has its entries for devices and pairs of them,
//!   `facts` what NVML said of a card, `attempt` how the last calibration ended, and `burn_in` how
//!   the cards fared under load. Together they define the current format.
//! - `file` reads and writes the text. It hands a file of the first format to `format_1`, and has
//!   `foreign` put aside the entries of APIs that have no back end here.
//! - `update` merges new measurements into a record, and `absent` finds the cards that have gone.
//! - `links` turns a record into the links between memory nodes.

mod absent;
mod attempt;
mod burn_in;
mod device;
mod facts;
mod file;
mod foreign;
mod format_1;
mod host;
mod links;
mod update;

pub(super) use absent::Visibility;
pub use attempt::{Attempt, AttemptFailure, AttemptOutcome};
pub use burn_in::{BurnInRun, CardBurnIn};
pub use device::{ApiName, DeviceIdentity, DevicePair, DeviceRecord, Presence};
pub use facts::CardFacts;
pub use file::{RecordDamage, RecordError};
pub use host::Record;
pub(super) use host::numa_os_indexes;
