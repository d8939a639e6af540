//! The threads that run tasks.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use crate::coherence::{self, Lease};
use crate::dmda::Report;
use crate::graph::Ready;
use crate::profile::Span;
use crate::runtime::Shared;
use crate::task::Job;
use crate::{CpuTask, DeviceTask, Error, TaskProfile};
use starpu_machine::inventory::WorkerId;

thread_local!(static IS_WORKER: Cell<bool> = const { Cell::new(false) });

/// A task that waited for others could wait for itself.
pub(crate) fn refuse_to_wait_in_a_task() -> Result<(), Error> {
    if IS_WORKER.get() {
        Err(Error::Misuse(
            "a codelet cannot wait for tasks or data; add the data to its task".into(),
        ))
    } else {
        Ok(())
    }
}

/// A task whose data has been brought, or could not be.
pub(crate) struct Fetched {
    ready: Ready,
    fetched_at: Instant,
    transfer: Duration,
    /// The bytes moved, and on a device the buffers.
    data: Result<(usize, Option<Lease>), Error>,
}

pub(crate) struct WorkerThread {
    pub shared: Arc<Shared>,
    pub id: usize,
}

impl WorkerThread {
    /// Fetches and runs, one task after another.
    pub fn work(self) {
        IS_WORKER.set(true);
        let (mut released, mut report) = (Vec::new(), None);
        while let Some(ready) = self.shared.scheduler.next(self.id, &mut released, report) {
            report = self.run(self.fetch(ready), &mut released);
        }
    }

    /// Brings the next tasks' data while [`Self::execute`] runs kernels. Every copy blocks this
    /// thread, so none is left to a driver that would only perform it when waited for.
    pub fn prefetch(self, depth: usize, executor: Sender<Fetched>) {
        let device = &self.shared.devices[self.id];
        loop {
            device.task_left.wait_while(&mut device.in_flight.lock(), |count| *count >= depth);
            let Some(ready) = self.shared.scheduler.next(self.id, &mut Vec::new(), None) else {
                return;
            };
            _ = executor.send(self.fetch(ready));
        }
    }

    pub fn execute(self, tasks: Receiver<Fetched>) {
        IS_WORKER.set(true);
        let mut released = Vec::new();
        for task in tasks {
            let report = self.run(task, &mut released);
            self.shared.scheduler.done(&mut released, report);
        }
    }

    fn fetch(&self, mut ready: Ready) -> Fetched {
        let (accesses, fetched_at) = (&ready.job.accesses, Instant::now());
        let data = match (ready.inherited.take(), self.shared.devices.get(self.id)) {
            (Some(cause), _) => Err(Error::Dependency(cause)),
            (None, Some(device)) => {
                Lease::take(accesses, device).map(|lease| (lease.moved, Some(lease)))
            }
            (None, None) => coherence::take_on_host(accesses).map(|moved| (moved, None)),
        };
        let transfer =
            if matches!(data, Ok((0, _))) { Duration::ZERO } else { fetched_at.elapsed() };
        Fetched { ready, fetched_at, transfer, data }
    }

    fn run(
        &self,
        Fetched { ready: Ready { node, job, .. }, fetched_at, transfer, data }: Fetched,
        released: &mut Vec<Ready>,
    ) -> Option<Report> {
        let shared = &self.shared;
        let outcome = data.and_then(|(moved, lease)| {
            let start = Instant::now();
            let start = start + self.call(&job, lease)?;
            let profile = TaskProfile {
                worker: WorkerId(self.id),
                delay: start - job.submitted,
                length: start.elapsed(),
                transfer,
                bytes_moved: moved as u64,
            };
            let mut ledger = shared.ledgers[self.id].lock();
            (ledger.tasks, ledger.busy, ledger.bytes_moved) = (
                ledger.tasks + 1,
                ledger.busy + profile.length,
                ledger.bytes_moved + profile.bytes_moved,
            );
            let span = || Span {
                codelet: job.codelet.0.name.clone(),
                fetched_at: fetched_at - shared.started,
                started_at: start - shared.started,
                profile,
            };
            ledger.spans.extend(shared.traced.then(span));
            Ok(profile)
        });
        let report = shared.learns.then(|| Report::new(self.id, &job, &outcome));
        // The task's value and closures are the caller's, and may panic when dropped.
        let dropped = guarded(|| {
            drop(job);
            Ok(())
        });
        let outcome = outcome.and_then(|profile| dropped.map(|()| Some(profile)));
        if let Err(error) = &outcome {
            shared.first_failure.lock().get_or_insert_with(|| error.clone());
        }
        node.finish(outcome, released);
        shared.count_finished();
        report
    }

    /// Returns the time that went into building programs.
    fn call(&self, job: &Job, lease: Option<Lease>) -> Result<Duration, Error> {
        let codelet = &job.codelet.0;
        let Some(lease) = lease else {
            return guarded(|| codelet.cpu.iter().try_for_each(|run| run(&CpuTask::new(job))))
                .map(|()| Duration::ZERO);
        };
        let device = &self.shared.devices[self.id];
        let (_turn, task) = (device.turn(), DeviceTask::new(job, &lease, device));
        // The queue is finished whatever happened, since kernels may be using the data.
        guarded(|| codelet.opencl.iter().try_for_each(|run| run(&task))).and(task.finish())
    }
}

fn guarded(work: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        Err(Error::Panic(message.unwrap_or("no message").into()))
    })
}
