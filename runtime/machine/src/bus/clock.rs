//! Times operations, on a clock that tests can replace.

use std::time::{Duration, Instant};

use super::estimate::Estimate;

/// A sample is never shorter than this, so that a coarse clock cannot give an infinite rate.
pub(super) const SHORTEST_SAMPLE_US: f64 = 1e-3;

pub(super) trait Clock {
    fn start() -> Self;

    /// The time since [`Self::start`].
    fn elapsed_us(&self) -> f64;
}

impl Clock for Instant {
    fn start() -> Self {
        Self::now()
    }

    fn elapsed_us(&self) -> f64 {
        self.elapsed().as_secs_f64() * 1e6
    }
}

/// Runs an operation, and returns the microseconds that it took.
pub(super) fn time_once<C: Clock, E>(operation: impl FnOnce() -> Result<(), E>) -> Result<f64, E> {
    let clock = C::start();
    operation()?;
    Ok(clock.elapsed_us().max(SHORTEST_SAMPLE_US))
}

/// Runs an operation once to warm up, and then times it `count` times.
pub(super) fn time_repeatedly<C: Clock, E>(
    count: usize,
    mut operation: impl FnMut() -> Result<(), E>,
) -> Result<Estimate, E> {
    operation()?;
    let mut samples_us = Vec::with_capacity(count);
    for _ in 0..count {
        samples_us.push(time_once::<C, E>(&mut operation)?);
    }
    Ok(Estimate::of(&samples_us).rounded())
}

/// Wraps a job's `emit` so that it sends a sign of life only now and then. One after every few
/// copies would keep the parent busy, on a core that the copy may need.
pub(super) fn heartbeat(emit: &mut dyn FnMut(())) -> impl FnMut() {
    const INTERVAL: Duration = Duration::from_millis(50);
    let mut last = Instant::now();
    move || {
        if last.elapsed() > INTERVAL {
            emit(());
            last = Instant::now();
        }
    }
}

#[cfg(test)]
thread_local! {
    static NOW_US: std::cell::Cell<f64> = const { std::cell::Cell::new(0.0) };
}

/// A clock that stands still until its thread advances it.
#[cfg(test)]
pub(super) struct TestClock {
    started_at_us: f64,
}

#[cfg(test)]
impl TestClock {
    pub fn advance(microseconds: f64) {
        NOW_US.set(NOW_US.get() + microseconds);
    }
}

#[cfg(test)]
impl Clock for TestClock {
    fn start() -> Self {
        Self { started_at_us: NOW_US.get() }
    }

    fn elapsed_us(&self) -> f64 {
        NOW_US.get() - self.started_at_us
    }
}
