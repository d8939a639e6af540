//! One limit on the time of all the helpers of this process together.

use std::time::Duration;

use parking_lot::Mutex;

use crate::stopwatch::Stopwatch;

/// Whoever waits for a helper reads the stopwatch, so it leaves out only real pauses.
static DEADLINE: Mutex<Option<(Stopwatch, Duration)>> = Mutex::new(None);

/// Once this process has run for `limit` more, every job ends in [`super::Fault::OutOfTime`].
pub fn set_deadline(limit: Duration) {
    *DEADLINE.lock() = Some((Stopwatch::start(), limit));
}

pub(super) fn has_passed() -> bool {
    DEADLINE.lock().as_mut().is_some_and(|(stopwatch, limit)| stopwatch.elapsed() > *limit)
}
