//! Time that leaves out pauses, such as Ctrl-Z or a batch system's suspension.

use std::time::{Duration, Instant};

/// The longest that a stopwatch's user may sleep between two looks at it.
pub const LOOK_EVERY: Duration = Duration::from_millis(50);
/// A process that was away for this long was stopped or frozen. A frozen one gets no signal, so
/// the gap is all there is to go by.
const PAUSE: Duration = Duration::from_millis(400);

/// Counts the time during which this process was running.
pub struct Stopwatch {
    last_look: Instant,
    running: Duration,
    was_paused: bool,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { last_look: Instant::now(), running: Duration::ZERO, was_paused: false }
    }

    /// The time since the start, less the pauses.
    pub fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        let gap = now - std::mem::replace(&mut self.last_look, now);
        if gap < PAUSE {
            self.running += gap;
        } else {
            self.was_paused = true;
            // A machine so loaded that every gap is long must still reach its deadlines.
            self.running += Duration::from_millis(10);
        }
        self.running
    }

    /// Takes the time since the last look for a pause, however short it was.
    pub fn skip_pause(&mut self) {
        self.last_look = Instant::now();
        self.was_paused = true;
    }

    pub fn was_paused(&self) -> bool {
        self.was_paused
    }
}
