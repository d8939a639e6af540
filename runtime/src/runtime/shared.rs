//! The state that a runtime shares with its workers and its data handles.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::activity::Activity;
use super::pending::PendingTasks;
use super::stored_costs::StoredCosts;
use super::throttle::Throttle;
use crate::cache_padded::CachePadded;
use crate::dataflow::DeviceWorker;
use crate::scheduler::Dispatcher;
use crate::sync;
use crate::worker::{Worker, WorkerKind};

pub(super) struct Shared {
    pub workers: Vec<Worker>,
    /// The first workers, which drive devices.
    pub device_workers: Arc<[DeviceWorker]>,
    /// What to tell a user whose task needs a kind of device, if there is none.
    pub why_no_device: Vec<(WorkerKind, String)>,
    pub dispatcher: Dispatcher,
    /// Whether the scheduler learns from a report on each finished task.
    pub learns_costs: bool,
    pub stored_costs: Option<StoredCosts>,
    pub keeps_trace: bool,
    /// The activity of each worker.
    pub activity: Vec<Mutex<Activity>>,
    pub started_at: Instant,
    /// This is held while a node is linked into the graph.
    pub link_lock: CachePadded<sync::Mutex<()>>,
    pub pending: PendingTasks,
    pub throttle: Throttle,
}

impl Shared {
    pub fn longest_task(&self) -> Duration {
        self.activity.iter().map(|activity| activity.lock().longest).max().unwrap_or_default()
    }
}
