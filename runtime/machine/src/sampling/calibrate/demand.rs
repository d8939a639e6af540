//! Decides whether this process must measure afresh.
//!
//! All the ranks of a parallel job may be told to calibrate their host at once. The first to get
//! the lock does, and the others take its figures.

use std::io;

use super::request::{Mode, Request};
use crate::bus::{self, Effort};
use crate::progress::Progress;
use crate::sampling::record::Record;
use crate::sampling::store::{HostLock, Location};
use crate::settings::Settings;

/// A rank that starts within this time of its launch's measurement takes that result.
const LAUNCH_WINDOW_S: u64 = 60;

/// How much this process has to measure.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// What the record lacks. Figures taken with less than `least_effort` count as missing.
    Missing { least_effort: Effort },
    /// All that the request names, whatever is stored.
    Afresh,
}

pub(super) struct Demand {
    pub scope: Scope,
    /// For [`Scope::Afresh`], this is the host's lock or the reason why it could not be had.
    pub lock: Option<io::Result<HostLock>>,
}

impl Demand {
    /// Waits for the host's lock if the request is to measure afresh. Call it before the drivers
    /// start, so that ranks that wait do not disturb the one that measures.
    pub fn decide(
        location: &Location,
        settings: &Settings,
        request: &Request,
        progress: &mut dyn FnMut(Progress),
        notes: &mut Vec<String>,
    ) -> Self {
        let is_forced = match request.mode {
            Mode::ReadOnly => false,
            Mode::IfNeeded => settings.force_calibration,
            Mode::Always => true,
        };
        if !is_forced {
            return Self::only_missing(Effort::Quick);
        }
        let load_record = || Record::load(&location.record_file()).ok().flatten();
        let run_before_waiting = load_record().map(|record| record.run);
        let lock = HostLock::acquire(location, || progress(Progress::Waiting));
        if request.devices.is_empty()
            && let Some(record) = load_record()
            && !record.partial
            && !record.is_unmeasured()
            && (Some(record.run) != run_before_waiting || is_from_another_rank(&record, settings))
        {
            notes.push(
                "Another process has just calibrated this host; these are its figures.".into(),
            );
            return Self::only_missing(request.effort);
        }
        Self { scope: Scope::Afresh, lock: Some(lock) }
    }

    fn only_missing(least_effort: Effort) -> Self {
        Self { scope: Scope::Missing { least_effort }, lock: None }
    }
}

/// Whether another rank of this process's launch has just made the record.
fn is_from_another_rank(record: &Record, settings: &Settings) -> bool {
    let launch = settings.environment.launch();
    launch.is_some()
        && record.launch == launch
        && record.rank != settings.environment.rank()
        && bus::seconds_since_1970().abs_diff(record.measured_at) < LAUNCH_WINDOW_S
}
