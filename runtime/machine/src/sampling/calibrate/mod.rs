//! Brings a host's calibration up to date: one process measures what is missing, and stores it.
//!
//! `steps` has [`calibrate`], which takes a `request` and gives a `report`. On the way, `demand`
//! decides whether this process must measure afresh, `existing` judges the files that are there,
//! `work` lists what to measure, `other_work` watches for other programs on the cards, `merge` puts
//! the results into the record, and `save` writes the files that `protection` allows.

mod demand;
mod existing;
mod merge;
mod other_work;
mod protection;
mod report;
mod request;
mod save;
mod steps;
mod work;

pub(super) use existing::ExistingFiles;
pub use report::{Calibration, StoreOutcome};
pub use request::{Mode, Request};
pub use steps::calibrate;
