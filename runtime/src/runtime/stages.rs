//! The stages that every task goes through on its worker: its data is brought, and after its
//! codelet has run, it is ended.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::activity::TracedTask;
use super::shared::Shared;
use crate::dataflow::{
    Contributor, Failure, Inputs, Job, Lease, MemoryNode, Node, Placement, Ready, Totals,
    check_inputs, drop_accesses, fold_partials, note_outputs, take_on_host,
};
use crate::error::Error;
use crate::panics::try_drop;
use crate::profile::TaskProfile;
use crate::scheduler::Report;
use crate::worker::WorkerId;

/// A task that a worker has taken.
pub(super) struct Taken {
    pub node: Arc<Node>,
    pub job: Job,
    /// The task's buffers, if it runs on a device and its data could be brought.
    pub lease: Option<Lease>,
    worker: usize,
    memory_node: Option<usize>,
    totals: Totals,
    bytes_moved: usize,
    fetched_at: Instant,
    transfer: Duration,
}

/// When a task's codelet began, and how long it took.
pub(super) type Span = (Instant, Duration);

impl Taken {
    #[inline]
    pub fn new(
        Ready { node, job }: Ready,
        worker: usize,
        memory_node: Option<&MemoryNode>,
        fetched_at: Instant,
    ) -> Self {
        Self {
            node,
            job,
            lease: None,
            worker,
            memory_node: memory_node.map(|node| node.index),
            totals: Totals::default(),
            bytes_moved: 0,
            fetched_at,
            transfer: Duration::ZERO,
        }
    }

    /// Brings the data to a memory node or to the host. `before_waiting` is as for [`Lease::take`].
    #[inline]
    pub fn fetch(
        &mut self,
        node: Option<&Arc<MemoryNode>>,
        before_waiting: impl FnMut(),
    ) -> Result<(), Failure> {
        let accesses = &mut self.job.inputs.accesses;
        self.bytes_moved = fold_partials(accesses);
        check_inputs(accesses)?;
        let takes_turns = node.is_some_and(|node| node.description.zero_copy);
        let contributor =
            Contributor { worker: self.worker, memory_node: self.memory_node, takes_turns };
        let brought = self.totals.set_aside(accesses, contributor).and_then(|()| match node {
            Some(node) => {
                Ok(self.lease.insert(Lease::take(&self.job, node, before_waiting)?).bytes_moved)
            }
            None => take_on_host(&self.job.inputs.accesses),
        });
        self.bytes_moved += brought.map_err(|error| self.failure(error))?;
        if self.bytes_moved > 0 {
            self.transfer = self.fetched_at.elapsed();
        }
        Ok(())
    }

    pub fn failure(&self, error: Error) -> Failure {
        Failure::new(error.in_codelet(self.job.codelet.name()))
    }

    /// Ends a task whose kernels have. The tasks that waited for nothing else are added to
    /// `released`.
    #[inline]
    pub fn end(
        mut self,
        result: Result<Span, Failure>,
        shared: &Shared,
        released: &mut Vec<Ready>,
    ) -> Option<Box<Report>> {
        self.lease = None;
        let result = result.map(|span| self.record(span, shared));
        let Self { node, mut job, totals, memory_node, .. } = self;
        totals.put_back(&mut job.inputs.accesses);
        let report = Report::of(&job, memory_node, &result, shared.learns_costs);
        // The task's value and closures are the user's, and may panic when they are dropped. They
        // are dropped one at a time, since a second panic during the first would end the process.
        let Job { codelet, inputs: Inputs { accesses, value }, .. } = job;
        let dropped = try_drop(value).and(try_drop(codelet));
        let result = result.and_then(|profile| dropped.map(|()| profile).map_err(Failure::new));
        note_outputs(&accesses, result.as_ref().err());
        // Whoever waits for the task may want to be the data's only owner.
        drop_accesses(accesses);
        if let Err(failure) = &result {
            shared.pending.note_failure(failure);
        }
        node.finish(result.map(Some), released);
        shared.pending.count_finished();
        report
    }

    fn record(&self, (started_at, length): Span, shared: &Shared) -> TaskProfile {
        let profile = TaskProfile {
            worker: WorkerId(self.worker),
            delay: started_at - self.job.submitted_at,
            length,
            transfer: self.transfer,
            bytes_moved: self.bytes_moved as u64,
        };
        let mut activity = shared.activity[self.worker].lock();
        activity.add(&profile, self.job.placement == Placement::Trial);
        if shared.keeps_trace {
            activity.traced.push(TracedTask {
                codelet: self.job.codelet.name().clone(),
                fetched_at: self.fetched_at - shared.started_at,
                started_at: started_at - shared.started_at,
                profile,
            });
        }
        profile
    }
}
