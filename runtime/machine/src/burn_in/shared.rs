//! What the threads of a load have in common with the job that reports on them.

use std::thread::ThreadId;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::kind::Kind;
use super::results::{Ending, Results, WrongResult};
use crate::api::DeviceError;

/// A load that nobody has asked about for this long is not being watched, as after Ctrl-Z. It then
/// rests, and its clock stands still.
const LONGEST_UNWATCHED: Duration = Duration::from_secs(3);
const REST: Duration = Duration::from_millis(50);

pub(super) struct Shared(Mutex<State>);

struct State {
    results: Results,
    /// The time that the load had run when it was last polled, and when that was.
    polled: (Duration, Instant),
    /// The calls to the driver that are under way, by their threads and their starts.
    calls: Vec<(ThreadId, Duration)>,
}

impl State {
    fn now(&self) -> Duration {
        self.polled.0 + self.polled.1.elapsed().min(LONGEST_UNWATCHED)
    }
}

impl Shared {
    pub fn new() -> Self {
        Self(Mutex::new(State {
            results: Results::default(),
            polled: (Duration::ZERO, Instant::now()),
            calls: Vec::new(),
        }))
    }

    /// The time for which the load has run.
    pub fn now(&self) -> Duration {
        self.0.lock().now()
    }

    pub fn poll(&self) -> Results {
        let mut state = self.0.lock();
        let now = state.now();
        state.polled = (now, Instant::now());
        let stalled_for = state.calls.iter().map(|&(_, start)| now.saturating_sub(start)).max();
        Results { stalled_for: stalled_for.unwrap_or_default(), ..state.results.clone() }
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Results) -> T) -> T {
        change(&mut self.0.lock().results)
    }

    /// The first ending counts.
    pub fn end(&self, ending: Ending) {
        self.update(|results| _ = results.ending.get_or_insert(ending));
    }

    pub fn add_wrong_result(&self, kind: Kind, unit: u64) {
        self.update(|Results { wrong_results, .. }| {
            match wrong_results.iter_mut().find(|wrong| (wrong.kind, wrong.unit) == (kind, unit)) {
                Some(wrong) => wrong.times += 1,
                None => wrong_results.push(WrongResult { kind, unit, times: 1 }),
            }
        });
    }

    /// Makes a call to the driver that the watcher can see hang. It makes none once the load has
    /// ended, and waits while the load is unwatched.
    pub fn call<T>(&self, work: impl FnOnce() -> Result<T, DeviceError>) -> Result<T, Ending> {
        while self.0.lock().polled.1.elapsed() > LONGEST_UNWATCHED {
            std::thread::sleep(REST);
        }
        let thread = std::thread::current().id();
        {
            let mut state = self.0.lock();
            if let Some(ending) = &state.results.ending {
                return Err(ending.clone());
            }
            let now = state.now();
            state.calls.push((thread, now));
        }
        let result = work();
        self.0.lock().calls.retain(|&(caller, _)| caller != thread);
        result.map_err(|error| Ending::Failed(error.to_string()))
    }
}
