//! One card under load, as the command follows it.

use std::time::{Duration, Instant};

use starpu_machine::burn_in::{Ending, PollLoad, Results, Stage, StartLoad};
use starpu_machine::health::{CardHealth, Sensors};
use starpu_machine::helper::{Fault, Helper, excerpt};
use starpu_machine::inventory::View;
use starpu_machine::settings::Settings;

use super::report::Moment;

/// A card is unloaded when it is this near the temperature at which it switches itself off.
const SHUTDOWN_MARGIN_C: u32 = 3;
/// However long the run is, a card keeps about this many readings.
const MAX_MOMENTS: u32 = 600;

pub(super) struct LoadedCard<'a> {
    pub view: &'a View,
    helper: Helper,
    pub results: Results,
    /// When its load was started, in seconds since the run was.
    pub started_s: f64,
    /// It is `None` for as long as the card is under load.
    pub stop: Option<Stop>,
    pub moments: Vec<Moment>,
    pub highest_temperature_c: Option<u32>,
    /// When its helper was first seen to have the card open.
    opened_at: Option<Instant>,
    /// The processes that NVML then showed. In a container, their numbers are the host's.
    own_processes: Option<Vec<u32>>,
}

/// Why a card is not, or is no longer, under load.
#[derive(Clone, PartialEq)]
pub(super) enum Stop {
    Ended(Ending),
    /// The text says what shows that.
    InUse(String),
    JobArrived(u32),
    TooHot {
        temperature_c: u32,
        shutdown_c: u32,
    },
    Hung(Duration),
    /// The text is the rest of a sentence about its helper.
    Crashed(String),
    Interrupted,
}

impl<'a> LoadedCard<'a> {
    pub fn new(view: &'a View, helper: Helper, stop: Option<Stop>) -> Self {
        let results = Results::default();
        Self {
            view,
            helper,
            results,
            started_s: 0.0,
            stop,
            moments: Vec::new(),
            highest_temperature_c: None,
            opened_at: None,
            own_processes: None,
        }
    }

    /// Starts the load so that it ends `duration` after the run's `start`.
    pub fn start(&mut self, start: Instant, duration: Duration, settings: &Settings) {
        self.started_s = start.elapsed().as_secs_f64();
        let job = StartLoad {
            device: self.view.address(),
            duration: duration.saturating_sub(start.elapsed()),
        };
        if let Err(fault) = self.helper.call(&job, settings.timeout()) {
            self.stop_for(fault);
        }
    }

    pub fn poll(&mut self, settings: &Settings) {
        self.results = match self.helper.call(&PollLoad, settings.timeout()) {
            Ok(results) => results,
            Err(fault) => return self.stop_for(fault),
        };
        let is_starting = self.results.stage == Stage::Setup;
        let patience = if is_starting { settings.start_timeout() } else { settings.timeout() };
        if !is_starting {
            self.opened_at.get_or_insert_with(Instant::now);
        }
        if let Some(ending) = self.results.ending.clone() {
            self.unload(Stop::Ended(ending));
        } else if self.results.stalled_for > patience {
            self.unload(Stop::Hung(patience));
        }
    }

    fn stop_for(&mut self, fault: Fault) {
        let printed = excerpt(&self.helper.take_output().text());
        self.unload(match fault {
            Fault::Hung(patience) => Stop::Hung(patience),
            _ if printed.is_empty() => Stop::Crashed(fault.to_string()),
            _ => Stop::Crashed(format!("{fault}; it said \"{printed}\"")),
        });
    }

    /// Ends the load at once, with its process.
    pub fn unload(&mut self, stop: Stop) {
        self.helper.discard();
        self.stop.get_or_insert(stop);
    }

    pub fn note_sensors(&mut self, sensors: Sensors, at_s: f64, duration: Duration) {
        self.highest_temperature_c = self.highest_temperature_c.max(sensors.temperature_c);
        let has_reading = sensors.temperature_c.or(sensors.power_w).or(sensors.clock_mhz).is_some();
        let spacing_s = (duration / MAX_MOMENTS).as_secs_f64();
        if has_reading && self.moments.last().is_none_or(|last| at_s >= last.at_s + spacing_s) {
            self.moments.push(Moment { at_s, sensors });
        }
        if let Some((temperature_c, shutdown_c)) =
            sensors.temperature_c.zip(sensors.shutdown_temperature_c)
            && temperature_c + SHUTDOWN_MARGIN_C >= shutdown_c
        {
            self.unload(Stop::TooHot { temperature_c, shutdown_c });
        }
    }

    /// Makes way for any process but the helper's. `read_at` is when NVML was asked.
    pub fn note_processes(&mut self, health: &CardHealth, read_at: Instant) {
        // The other partitions of a card have processes of their own.
        let Some(ids) = health.process_ids.value().filter(|_| !self.view.is_partition()) else {
            return;
        };
        if self.opened_at.is_some_and(|opened_at| read_at >= opened_at) && ids.len() <= 1 {
            self.own_processes.get_or_insert_with(|| ids.clone());
        }
        let other = match &self.own_processes {
            Some(own) => ids.iter().find(|id| !own.contains(id)),
            None => ids.get(1),
        };
        if let Some(&id) = other {
            self.unload(Stop::JobArrived(id));
        }
    }
}
