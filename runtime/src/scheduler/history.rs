//! What `dmda` has learned about how long a codelet takes on one kind of worker.

use std::time::Duration;

/// A device's first run includes compiling, so a kind of worker is known only after two.
const TRIALS: u32 = 2;
/// After this many failures in a row, a kind of worker is avoided. An implementation that always
/// fails would otherwise be on trial for ever.
const FAILURES_TO_GIVE_UP: u32 = 2;
/// The estimate is the mean of the runs up to this many, and a moving average from then on.
const AVERAGED_RUNS: u32 = 16;

/// A stored time has drifted if this many runs in a row are all far above it, or all far below. Far
/// is by this factor and this much, since short tasks are noisy.
const DRIFTED_RUNS: u32 = 6;
const DRIFT_FACTOR: f64 = 2.0;
const LEAST_DRIFT_US: f64 = 100.0;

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
    /// The runs of this process alone.
    own_runs: u32,
    /// The stored time, for as long as every run of this process has been far from it.
    suspect: Option<Suspect>,
}

#[derive(Clone, Copy)]
struct Suspect {
    stored_us_per_byte: f64,
    sum_of_runs: f64,
    is_slower: Option<bool>,
}

/// A stored time that was wrong, and the present one, for each byte.
pub(super) struct Drift {
    pub from: f64,
    pub to: f64,
}

impl History {
    pub fn stored(runs: u32, us_per_byte: f64) -> Self {
        let suspect =
            Suspect { stored_us_per_byte: us_per_byte, sum_of_runs: 0.0, is_slower: None };
        Self { runs, us_per_byte, suspect: Some(suspect), ..Self::default() }
    }

    pub fn runs(&self) -> u32 {
        self.runs
    }

    pub fn has_own_runs(&self) -> bool {
        self.own_runs > 0
    }

    pub fn is_known(&self) -> bool {
        self.runs >= TRIALS
    }

    /// A failed trial counts as made while another is in flight, since that one may fail too.
    pub fn needs_another_trial(&self) -> bool {
        let made = || self.runs + self.failures_in_a_row.min(TRIALS) + self.trials_in_flight;
        !self.is_known() && (self.trials_in_flight == 0 || made() < TRIALS)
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
    pub fn record(&mut self, outcome: Outcome, bytes: f64, is_trial: bool) -> Option<Drift> {
        self.trials_in_flight = self.trials_in_flight.saturating_sub(is_trial.into());
        match outcome {
            Outcome::Ran(length) => {
                let us_per_byte = length.as_secs_f64() * 1e6 / bytes;
                self.failures_in_a_row = 0;
                self.own_runs = self.own_runs.saturating_add(1);
                self.add_sample(us_per_byte);
                return self.check_for_drift(us_per_byte, bytes);
            }
            Outcome::Failed => self.failures_in_a_row = self.failures_in_a_row.saturating_add(1),
            Outcome::Skipped => {}
        }
        None
    }

    fn check_for_drift(&mut self, us_per_byte: f64, bytes: f64) -> Option<Drift> {
        let mut suspect = self.suspect.take()?;
        let stored = suspect.stored_us_per_byte;
        let (less, more) = (us_per_byte.min(stored), us_per_byte.max(stored));
        let is_far = more > DRIFT_FACTOR * less && (more - less) * bytes > LEAST_DRIFT_US;
        let is_slower = us_per_byte > stored;
        (is_far && *suspect.is_slower.get_or_insert(is_slower) == is_slower).then_some(())?;
        suspect.sum_of_runs += us_per_byte;
        if self.own_runs < DRIFTED_RUNS {
            self.suspect = Some(suspect);
            return None;
        }
        (self.runs, self.us_per_byte) =
            (self.own_runs, suspect.sum_of_runs / f64::from(self.own_runs));
        Some(Drift { from: stored, to: self.us_per_byte })
    }

    fn add_sample(&mut self, us_per_byte: f64) {
        self.runs = self.runs.saturating_add(1);
        if self.runs == 1 {
            self.us_per_byte = us_per_byte;
        } else if self.runs <= TRIALS {
            // The fastest trial is the one that the cost of starting up has distorted least.
            self.us_per_byte = self.us_per_byte.min(us_per_byte);
        } else if self.own_runs > 1 {
            // The first run of a process pays for starting up, and so leaves a stored time alone.
            let weight = f64::from(self.runs.min(AVERAGED_RUNS));
            self.us_per_byte += (us_per_byte - self.us_per_byte) / weight;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RAN: Outcome = Outcome::Ran(Duration::from_micros(1));

    #[test]
    fn no_third_trial_starts_while_the_second_may_fail_too() {
        let mut history = History::default();
        history.start_trial();
        history.start_trial();
        history.record(Outcome::Failed, 1.0, true);
        assert!(!history.needs_another_trial());
        history.record(Outcome::Failed, 1.0, true);
        assert!(history.keeps_failing());
    }

    /// Tasks would otherwise be held back for a trial that nobody makes.
    #[test]
    fn a_run_and_a_failure_are_followed_by_another_trial() {
        for outcomes in [[RAN, Outcome::Failed], [Outcome::Failed, RAN]] {
            let mut history = History::default();
            for outcome in outcomes {
                history.start_trial();
                history.record(outcome, 1.0, true);
            }
            assert!(history.needs_another_trial() && !history.keeps_failing());
        }
    }
}
