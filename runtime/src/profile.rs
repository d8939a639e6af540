//! What tasks and workers did, and when.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use starpu_machine::inventory::{Worker, WorkerId};

/// What became of one task. It outlives the task and the runtime.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TaskProfile {
    /// The worker that ran it.
    pub worker: WorkerId,
    /// From its submission to its start, the wait for other tasks and for its data included.
    pub delay: Duration,
    /// How long it ran, less any time spent building OpenCL programs.
    pub length: Duration,
    /// How long bringing its data took.
    pub transfer: Duration,
    /// Bytes copied between memory nodes for it, those evicted to make room included.
    pub bytes_moved: u64,
}

/// What one worker has done since the runtime started.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct WorkerProfile {
    /// The worker.
    pub worker: WorkerId,
    /// Tasks that it ran to their end.
    pub tasks: u64,
    /// The sum of their lengths.
    pub busy: Duration,
    /// `busy` as a share of the runtime's age, from 0 to 1.
    pub occupancy: f64,
    /// The sum of their bytes moved.
    pub bytes_moved: u64,
}

/// A worker's running totals, and with `STARPU_TRACE` its tasks.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Ledger {
    pub tasks: u64,
    pub busy: Duration,
    pub bytes_moved: u64,
    pub spans: Vec<Span>,
}

pub(crate) struct Span {
    pub codelet: Arc<str>,
    /// Since the runtime started.
    pub fetched_at: Duration,
    pub started_at: Duration,
    pub profile: TaskProfile,
}

/// Events of Chrome's trace format: a track for the worker's tasks, and one for their transfers.
pub(crate) fn trace_events(worker: &Worker, spans: &[Span]) -> Vec<Value> {
    let (process, tasks, transfers) =
        (std::process::id(), 2 * worker.id.0 + 1, 2 * worker.id.0 + 2);
    let us = |time: Duration| time.as_secs_f64() * 1e6;
    let track = |track, name: &str| json!({ "ph": "M", "name": "thread_name", "pid": process, "tid": track, "args": { "name": name } });
    let mut events =
        vec![track(tasks, &worker.name), track(transfers, &format!("{} transfers", worker.name))];
    for Span { codelet, fetched_at, started_at, profile } in spans {
        let details = json!({ "delay_us": us(profile.delay), "bytes_moved": profile.bytes_moved });
        let slice = |track, start, length| json!({ "ph": "X", "name": &**codelet, "pid": process, "tid": track, "ts": us(start), "dur": us(length), "args": details });
        events.extend(
            (profile.bytes_moved > 0).then(|| slice(transfers, *fetched_at, profile.transfer)),
        );
        events.push(slice(tasks, *started_at, profile.length));
    }
    events
}
