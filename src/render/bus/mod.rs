//! Shows links and their curves in a terminal.
//!
//! `calibration` is the page of `calibrate-bus`, with a section from `device` for each device or
//! an `overview` of many. `summary` is the shorter part of `machine-display`. They share the table
//! in `links` and the remarks in `caveats`.

mod calibration;
mod caveats;
mod device;
mod links;
mod overview;
mod summary;

pub use calibration::page;
pub(super) use caveats::{other_work, single_run};
pub(super) use links::{is_between_apis, nearest_node, point_mb_s, route};
pub(super) use overview::grouped;
pub(super) use summary::summary;
