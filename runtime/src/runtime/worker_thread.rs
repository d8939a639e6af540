//! The threads that bring tasks' data and run their codelets.
//!
//! A CPU worker has one thread that does both. A device normally has two, so that copies overlap
//! with kernels.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use super::activity::TracedTask;
use super::shared::Shared;
use super::thread_role::Role;
use crate::dataflow::{
    Access, CpuTask, DeviceTask, Inputs, Job, Lease, Node, Ready, check_inputs, note_outputs,
    take_on_host,
};
use crate::error::Error;
use crate::panics::{catch_panic, try_drop};
use crate::profile::TaskProfile;
use crate::scheduler::Report;
use crate::worker::WorkerId;

/// A task whose data has been brought, or could not be.
pub(super) struct FetchedTask {
    node: Arc<Node>,
    job: Job,
    data: Result<FetchedData, Error>,
}

struct FetchedData {
    /// The task's buffers, if it is to run on a device.
    lease: Option<Lease>,
    bytes_moved: usize,
    fetched_at: Instant,
    transfer: Duration,
}

pub(super) struct WorkerThread {
    pub shared: Arc<Shared>,
    /// The worker's index, which is also that of its device, if it has one.
    pub index: usize,
}

impl WorkerThread {
    /// Serves as a worker's only thread, until the runtime stops.
    pub fn fetch_and_run(self) {
        let _role = Role::Worker.assume();
        let dispatcher = &self.shared.dispatcher;
        let mut released = Vec::new();
        let mut report = None;
        while let Some(task) = dispatcher.finish_and_take(self.index, &mut released, report) {
            report = self.run(self.fetch(task), &mut released);
        }
    }

    /// Serves as a device's copying thread, keeping up to `depth` tasks in flight. Every copy
    /// blocks this thread, so none is left to a driver that would only perform it when waited for.
    pub fn fetch_ahead(self, depth: usize, runner: Sender<FetchedTask>) {
        let device = &self.shared.devices[self.index];
        loop {
            device.wait_for_fewer_tasks_than(depth);
            let Some(task) = self.shared.dispatcher.take(self.index) else { return };
            _ = runner.send(self.fetch(task));
        }
    }

    /// Serves as the thread that runs a device's kernels, on what [`Self::fetch_ahead`] sends it.
    pub fn run_fetched(self, tasks: Receiver<FetchedTask>) {
        let _role = Role::Worker.assume();
        let mut released = Vec::new();
        for task in tasks {
            let report = self.run(task, &mut released);
            self.shared.dispatcher.finish(&mut released, report);
        }
    }

    fn fetch(&self, task: Ready) -> FetchedTask {
        let Ready { node, job } = task;
        let data = self.fetch_data(&job.inputs.accesses);
        FetchedTask { node, job, data }
    }

    fn fetch_data(&self, accesses: &[Access]) -> Result<FetchedData, Error> {
        check_inputs(accesses)?;
        let fetched_at = Instant::now();
        let (bytes_moved, lease) = match self.shared.devices.get(self.index) {
            Some(device) => {
                let lease = Lease::take(accesses, device)?;
                (lease.bytes_moved, Some(lease))
            }
            None => (take_on_host(accesses)?, None),
        };
        let transfer = if bytes_moved == 0 { Duration::ZERO } else { fetched_at.elapsed() };
        Ok(FetchedData { lease, bytes_moved, fetched_at, transfer })
    }

    /// Runs a task and ends it. The tasks that waited for nothing else are added to `released`.
    fn run(&self, task: FetchedTask, released: &mut Vec<Ready>) -> Option<Report> {
        let FetchedTask { node, job, data } = task;
        let result = data.and_then(|data| self.run_and_record(&job, data));
        let report = self.shared.wants_reports.then(|| Report::new(self.index, &job, &result));
        // The task's value and closures are the user's, and may panic when they are dropped. They
        // are dropped one at a time, since a second panic during the first would end the process.
        let Job { codelet, inputs: Inputs { accesses, value }, .. } = job;
        let dropped = try_drop(value).and(try_drop(codelet));
        let result = result.and_then(|profile| dropped.map(|()| profile));
        note_outputs(&accesses, result.as_ref().err());
        // Whoever waits for the task may want to be the data's only owner.
        drop(accesses);
        if let Err(error) = &result {
            self.shared.pending.note_failure(error);
        }
        node.finish(result.map(Some), released);
        self.shared.pending.count_finished();
        report
    }

    fn run_and_record(&self, job: &Job, data: FetchedData) -> Result<TaskProfile, Error> {
        let mut started_at = Instant::now();
        match data.lease {
            None => catch_panic(|| job.codelet.call_on_cpu(&CpuTask::new(&job.inputs)))?,
            // Building programs counts as part of the delay, or the first run would seem slow.
            Some(lease) => started_at += run_on_device(job, &lease)?,
        }
        let profile = TaskProfile {
            worker: WorkerId(self.index),
            delay: started_at - job.submitted_at,
            length: started_at.elapsed(),
            transfer: data.transfer,
            bytes_moved: data.bytes_moved as u64,
        };
        let mut activity = self.shared.activity[self.index].lock();
        activity.add(&profile);
        if self.shared.keeps_trace {
            activity.traced.push(TracedTask {
                codelet: job.codelet.name().clone(),
                fetched_at: data.fetched_at - self.shared.started_at,
                started_at: started_at - self.shared.started_at,
                profile,
            });
        }
        Ok(profile)
    }
}

/// Calls the codelet and waits for its kernels. Returns the time that went into building programs.
fn run_on_device(job: &Job, lease: &Lease) -> Result<Duration, Error> {
    let _driver = lease.device.lock_driver();
    let task = DeviceTask::new(&job.inputs, lease);
    let called = catch_panic(|| job.codelet.call_on_device(&task));
    // The queue is finished even if the codelet failed, since its kernels may be using the data.
    let finished = task.finish().map_err(Error::driver);
    called.and(finished)
}
