//! What `dmda` has learned about how long a codelet takes on one kind of worker.

use std::time::Duration;

/// A device's first run includes compiling, so a kind of worker is known only after two.
const TRIALS: u32 = 2;
/// After this many failures in a row, a kind of worker is avoided. An implementation that always
/// fails would otherwise be on trial for ever.
const FAILURES_TO_GIVE_UP: u32 = 2;
/// The estimate is the mean of the runs up to this many, and a moving average from then on.
const AVERAGED_RUNS: u32 = 16;

/// How a task ended, as far as that tells anything about its worker.
pub(super) enum Outcome {
    Ran(Duration),
    Failed,
    /// It did not run, because a task that it depends on failed.
    Skipped,
}

/// The runs of like tasks on one kind of worker.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    runs: u32,
    /// The tasks that were sent there as trials and have not ended yet.
    trials_in_flight: u32,
    failures_in_a_row: u32,
    us_per_byte: f64,
}

impl History {
    pub fn is_known(&self) -> bool {
        self.runs >= TRIALS
    }

    pub fn needs_another_trial(&self) -> bool {
        !self.is_known() && self.runs + self.trials_in_flight < TRIALS
    }

    pub fn keeps_failing(&self) -> bool {
        self.failures_in_a_row >= FAILURES_TO_GIVE_UP
    }

    /// Returns how long a task with this much data should run.
    pub fn run_us(&self, bytes: f64) -> f64 {
        self.us_per_byte * bytes
    }

    pub fn start_trial(&mut self) {
        self.trials_in_flight += 1;
    }

    /// Notes the end of a task that had `bytes` of data.
    pub fn record(&mut self, outcome: Outcome, bytes: f64) {
        self.trials_in_flight = self.trials_in_flight.saturating_sub(1);
        match outcome {
            Outcome::Ran(length) => {
                self.failures_in_a_row = 0;
                self.add_sample(length.as_secs_f64() * 1e6 / bytes);
            }
            Outcome::Failed => self.failures_in_a_row = self.failures_in_a_row.saturating_add(1),
            Outcome::Skipped => {}
        }
    }

    fn add_sample(&mut self, us_per_byte: f64) {
        self.runs = self.runs.saturating_add(1);
        if self.runs == 1 {
            self.us_per_byte = us_per_byte;
        } else if self.runs <= TRIALS {
            // The fastest trial is the one that the cost of starting up has distorted least.
            self.us_per_byte = self.us_per_byte.min(us_per_byte);
        } else {
            let weight = f64::from(self.runs.min(AVERAGED_RUNS));
            self.us_per_byte += (us_per_byte - self.us_per_byte) / weight;
        }
    }
}
