//! Notices a host that is too busy to give good figures.

use std::time::Duration;

use crate::topology::Topology;
use crate::units::count;

/// The load is read this many times, so that a brief burst of threads does not count.
const READINGS: usize = 10;
const BETWEEN_READINGS: Duration = Duration::from_millis(1);

/// Returns a note if other threads want at least half of the host's cores at every reading. The
/// helpers must be idle, or they would be counted too.
pub(super) fn note_if_busy(topology: &Topology) -> Option<String> {
    let mut fewest = usize::MAX;
    for _ in 0..READINGS {
        fewest = fewest.min(other_runnable_threads()?);
        if fewest * 2 < topology.hardware.cores {
            return None;
        }
        std::thread::sleep(BETWEEN_READINGS);
    }
    let threads = count(fewest, "other thread");
    Some(format!(
        "the host was busy ({threads} running), so figures may be low; measure again when it is \
         idle"
    ))
}

fn other_runnable_threads() -> Option<usize> {
    // The file's fourth field is `runnable/total`, and this thread is one of the runnable ones.
    let load = std::fs::read_to_string("/proc/loadavg").ok()?;
    let runnable: usize = load.split(' ').nth(3)?.split('/').next()?.parse().ok()?;
    Some(runnable.saturating_sub(1))
}
