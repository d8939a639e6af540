//! The thread that takes a device's tasks, brings their data, and queues them ahead where it can.

use std::sync::mpsc::Sender;
use std::time::Instant;

use super::pace::Pace;
use super::{Batch, Work};
use crate::dataflow::{DeviceWorker, Followers, Job, Ready};
use crate::runtime::home::Home;
use crate::runtime::shared::Shared;
use crate::runtime::stages::Taken;
use crate::runtime::thread_role::Role;

/// So many tasks may be in a stream, which lets the copies of a few run beside the kernels of many.
const FAR_AHEAD: usize = 64;
/// So many short tasks share a pair of marks, and so many of those batches may be in a stream.
const BATCH_TASKS: usize = 64;
const SHORT_BATCHES: usize = 4;

struct Feeder<'a> {
    shared: &'a Shared,
    worker: usize,
    device: &'a DeviceWorker,
    pace: &'a Pace,
    finisher: Sender<Work>,
    followers: Followers,
    /// The finisher knows nothing of these tasks yet, so this must be sent before any wait.
    open_batch: Option<Batch>,
    taken: usize,
    /// How many tasks may be in flight, going by the last one.
    limit: usize,
}

pub(super) fn serve(
    shared: &Shared,
    worker: usize,
    pace: &Pace,
    finisher: Sender<Work>,
    mut home: Home,
) {
    let _role = Role::Worker.assume();
    let device = &shared.device_workers[worker];
    let mut feeder = Feeder {
        shared,
        worker,
        device,
        pace,
        finisher,
        followers: Followers::default(),
        open_batch: None,
        taken: 0,
        limit: 1,
    };
    while let Some(task) = feeder.next_task() {
        home.go_back();
        feeder.feed(task);
    }
}

impl Feeder<'_> {
    fn next_task(&mut self) -> Option<Ready> {
        let (dispatcher, pipeline) =
            (&self.shared.dispatcher, self.device.nodes[0].description.pipeline);
        loop {
            let in_flight = self.wait_for_fewer_than(self.limit);
            let is_busy = in_flight >= pipeline;
            if let Some(task) = dispatcher.take_now(self.worker, &mut self.followers, is_busy) {
                return Some(task);
            }
            self.send_batch();
            self.followers.forget_finished();
            if !is_busy {
                return dispatcher.take(self.worker);
            }
            self.wait_for_fewer_than(in_flight);
        }
    }

    fn feed(&mut self, task: Ready) {
        let node = self.device.node_of(&task.job);
        let (description, streams) = (&node.description, node.device().streams());
        let is_short = self.pace.is_short(&task.job);
        // Scratch space is to be allocated only when its task is about to run.
        let has_scratch = task.job.inputs.accesses.iter().any(|access| access.storage.is_scratch);
        self.limit = match (description.looks_far_ahead, is_short) {
            (false, _) => description.pipeline,
            (true, false) => FAR_AHEAD,
            (true, true) => SHORT_BATCHES * BATCH_TASKS,
        };
        if has_scratch || streams.is_none() {
            self.wait_for_fewer_than(description.pipeline);
        }
        if !is_short || streams.is_none() {
            self.send_batch();
        }

        let mut task = Taken::new(task, self.worker, Some(node), Instant::now());
        let fetched = task.fetch(Some(node), || self.send_batch());
        self.taken += 1;
        let (Some(streams), Some(lease), Ok(())) = (streams, &task.lease, &fetched) else {
            self.send_batch();
            return drop(self.finisher.send(Work::Call(Box::new(task), fetched)));
        };
        let batch = self.open_batch.get_or_insert_with(|| Batch {
            node: node.clone(),
            start: streams.mark(self.device.rank),
            tasks: Vec::with_capacity(if is_short { BATCH_TASKS } else { 1 }),
        });
        task.node.prefetch_successor();
        let run = lease.run(&task.job, self.device.rank);
        if run.result.is_ok() {
            let (worker, device, shared) = (self.worker, self.device, self.shared);
            self.followers.note_queued(&task.node, |job: &Job, is_chain| {
                // Nobody else could start the next task of a chain sooner, but `dmda` may know
                // better.
                let is_ours = job.is_only_for_device(worker)
                    || (is_chain
                        && !shared.learns_costs
                        && job.eligible.devices & (1 << worker) != 0);
                is_ours && device.node_of(job).index == node.index
            });
        }
        batch.tasks.push((task, run));
        if !is_short || batch.tasks.len() == BATCH_TASKS {
            self.send_batch();
        }
    }

    /// Returns the number of tasks in flight.
    fn wait_for_fewer_than(&mut self, limit: usize) -> usize {
        let in_flight = self.taken - self.pace.ended();
        if in_flight < limit {
            return in_flight;
        }
        self.send_batch();
        self.pace.wait_until_ended(self.taken + 1 - limit);
        self.taken - self.pace.ended()
    }

    fn send_batch(&mut self) {
        if let Some(batch) = self.open_batch.take() {
            let streams = batch.node.device().streams().expect("a batch is in a stream");
            let end = streams.mark(self.device.rank);
            _ = self.finisher.send(Work::Await(batch, end));
        }
    }
}
