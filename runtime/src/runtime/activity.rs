//! The record of what one worker has done, and the profile and the trace that are made from it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use crate::profile::{TaskProfile, WorkerProfile};
use crate::worker::{Worker, WorkerId};

/// The alignment keeps workers from writing to each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Activity {
    tasks: u64,
    trials: u64,
    busy: Duration,
    bytes_moved: u64,
    pub longest: Duration,
    /// The tasks since the trace was last written. They are kept only with `STARPU_TRACE`.
    pub traced: Vec<TracedTask>,
}

/// One task of a trace. Its moments are counted from the start of the runtime.
pub(super) struct TracedTask {
    pub codelet: Arc<str>,
    pub fetched_at: Duration,
    pub started_at: Duration,
    pub profile: TaskProfile,
}

impl Activity {
    pub fn add(&mut self, profile: &TaskProfile, is_trial: bool) {
        self.trials += u64::from(is_trial);
        self.tasks += 1;
        self.busy += profile.length;
        self.longest = self.longest.max(profile.length);
        self.bytes_moved += profile.bytes_moved;
    }

    pub fn profile(&self, worker: WorkerId, runtime_age: Duration) -> WorkerProfile {
        WorkerProfile {
            worker,
            tasks: self.tasks,
            trials: self.trials,
            busy: self.busy,
            occupancy: self.busy.div_duration_f64(runtime_age),
            bytes_moved: self.bytes_moved,
        }
    }
}

/// Returns events in Chrome's trace format, on one track for the worker's tasks and one for their
/// transfers. The format calls a track a thread, and counts them from 1.
pub(super) fn trace_events(worker: &Worker, tasks: &[TracedTask]) -> Vec<Value> {
    let task_track = 2 * worker.id.index() + 1;
    let transfer_track = task_track + 1;
    let mut events = vec![
        name_event(task_track, &worker.name),
        name_event(transfer_track, &format!("{} transfers", worker.name)),
    ];
    for task in tasks {
        if task.profile.bytes_moved > 0 {
            events.push(slice_event(transfer_track, task, task.fetched_at, task.profile.transfer));
        }
        events.push(slice_event(task_track, task, task.started_at, task.profile.length));
    }
    events
}

fn name_event(track: usize, name: &str) -> Value {
    json!({
        "ph": "M",
        "name": "thread_name",
        "pid": std::process::id(),
        "tid": track,
        "args": { "name": name },
    })
}

fn slice_event(track: usize, task: &TracedTask, start: Duration, length: Duration) -> Value {
    let us = |time: Duration| time.as_secs_f64() * 1e6;
    json!({
        "ph": "X",
        "name": &*task.codelet,
        "pid": std::process::id(),
        "tid": track,
        "ts": us(start),
        "dur": us(length),
        "args": { "delay_us": us(task.profile.delay), "bytes_moved": task.profile.bytes_moved },
    })
}
