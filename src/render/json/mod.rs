//! The JSON of every command. Scripts depend on these fields, so add to them but never change them.
//!
//! `machine`, `calibration`, `fleet` and `reports` define what each command prints, `write` turns
//! that into text, and `schema` describes it. The names of the types and their doc comments are
//! part of the schemas in `docs/schema`.

mod calibration;
mod fleet;
mod machine;
mod map;
mod reports;
mod schema;
mod write;

pub use calibration::CalibrateBus;
pub use fleet::Compare;
pub use machine::MachineDisplay;
pub use reports::{Costs, Predict, RunKernel};
pub use schema::Report;
pub use write::{text, word};
