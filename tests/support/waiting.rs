//! Waiting for other processes, always with a deadline.

use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can allow for a very busy machine.
const DEADLINE: Duration = Duration::from_secs(120);

/// Returns as soon as `condition` holds, and fails the test if it does not in time.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "waited {DEADLINE:?} in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A process that is killed when this is dropped, so that a failing test leaves none behind.
pub struct Background(Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    #[track_caller]
    pub fn wait(mut self) -> ExitStatus {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
