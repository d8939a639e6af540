//! A host's stored calibration, which StarPU calls its sampling files.
//!
//! The *record* is our file, and holds all that was measured. The *set* is the six files that the
//! StarPU library loads. It is derived from the record, or else StarPU wrote it.
//!
//! - `store` finds a host's files, locks them, and replaces them without a moment of damage.
//! - `record` reads, updates and writes the record.
//! - `starpu_files` reads, checks and derives the set.
//! - `calibrate` builds on those three: it measures what is missing and stores the result.
//! - `burn_in` adds the outcome of a burn-in to the record.
//! - `costs` keeps what the task runtime has learned of codelets, in a file of its own.
//! - `stored_links` gives the stored figures to callers that must not measure.
//!
//! `docs/formats.md` describes the files.

mod burn_in;
mod calibrate;
mod costs;
mod record;
mod starpu_files;
mod store;
mod stored_links;

pub use burn_in::store_burn_in;
pub use calibrate::{Calibration, Mode, Request, StoreOutcome, calibrate};
pub use costs::{Cost, CostFile, CostsError};
pub use record::{
    ApiName, Attempt, AttemptFailure, AttemptOutcome, BurnInRun, CardBurnIn, CardFacts,
    DeviceIdentity, DevicePair, DeviceRecord, Presence, Record, RecordDamage, RecordError,
};
pub use starpu_files::{
    Basis, Counts, Drift, FileProblem, Flaw, Layout, Mismatch, NumaLinks, Preferences, Processors,
    SetDamage, SetError, SetStatus, StarpuSet, Target, check_set, preferred_nodes,
};
pub use store::Location;
pub use stored_links::{StoredLinks, StoredLinksError, drift, stored_links};
