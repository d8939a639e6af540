//! A clock for deadlines that leaves out pauses, such as Ctrl-Z or a batch system's suspension.

use std::time::{Duration, Instant};

/// The longest that a stopwatch's user may sleep between two readings.
pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// A gap this long between two readings means that the process was stopped or frozen. A frozen
/// process gets no signal, so the gap is all there is to go by.
const SHORTEST_PAUSE: Duration = Duration::from_millis(400);

/// What a pause counts as. A machine so loaded that every gap looks like a pause must still reach
/// its deadlines.
const CHARGE_FOR_A_PAUSE: Duration = Duration::from_millis(10);

/// Counts the time during which this process was running.
pub struct Stopwatch {
    last_reading: Instant,
    running: Duration,
    was_paused: bool,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last_reading: Instant::now(), running: Duration::ZERO, was_paused: false }
    }

    /// Returns the time since the start, less the pauses. Call it every [`POLL_INTERVAL`].
    pub fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - self.last_reading;
        self.last_reading = now;
        if gap < SHORTEST_PAUSE {
            self.running += gap;
        } else {
            self.was_paused = true;
            self.running += CHARGE_FOR_A_PAUSE;
        }
        self.running
    }

    /// Treats the time since the last reading as a pause, however short it was.
    pub fn skip_pause(&mut self) {
        self.last_reading = Instant::now();
        self.was_paused = true;
    }

    pub fn was_paused(&self) -> bool {
        self.was_paused
    }
}
