//! Places each ready task on the worker that should finish it first, counting the work that is
//! already queued there, the copies that the task needs, and its run time. StarPU calls this
//! policy "deque model, data aware".

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::history::{History, Outcome};
use super::routes::{Route, transfer_us};
use crate::dataflow::{Access, Job, Ready};
use crate::error::Error;
use crate::profile::TaskProfile;

/// Estimates are cut off here, at about eleven days, so that adding them up cannot overflow.
const MAX_ESTIMATE_US: f64 = 1e12;

pub(crate) struct Dmda {
    /// The route to each device.
    routes: Vec<Route>,
    /// The load of each worker.
    loads: Vec<Load>,
    models: HashMap<Footprint, Model>,
}

/// The tasks that have been placed on a worker and have not ended. Tasks whose time is not known
/// count for none, so their number breaks ties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    time: Duration,
    tasks: usize,
}

/// What makes tasks alike enough to share a model.
#[derive(PartialEq, Eq, Hash)]
struct Footprint {
    codelet: Arc<str>,
    log2_bytes: u32,
}

/// What is known about the tasks of one footprint.
struct Model {
    /// A history for each kind of worker: each device is a kind, and the last is all CPU workers.
    histories: Vec<History>,
    /// Tasks that wait for the results of the trials, because a blind choice may be very slow.
    held_back: Vec<Ready>,
}

struct Placement {
    worker: usize,
    expected_time: Duration,
}

/// What the end of a task tells the scheduler.
pub(crate) struct Report {
    worker: usize,
    footprint: Footprint,
    bytes: usize,
    expected_time: Duration,
    outcome: Outcome,
}

impl Report {
    pub fn new(worker: usize, job: &Job, result: &Result<TaskProfile, Error>) -> Self {
        let outcome = match result {
            Ok(profile) => Outcome::Ran(profile.length),
            Err(Error::Dependency(_)) => Outcome::Skipped,
            Err(_) => Outcome::Failed,
        };
        Self {
            worker,
            footprint: Footprint::of(job),
            bytes: data_bytes(job),
            expected_time: job.expected_time,
            outcome,
        }
    }
}

impl Dmda {
    pub fn new(worker_count: usize, routes: Vec<Route>) -> Self {
        Self { routes, loads: vec![Load::default(); worker_count], models: HashMap::new() }
    }

    /// Ties the task to one worker and returns it, or holds it back until [`Self::learn`] does.
    pub(super) fn place(&mut self, mut task: Ready) -> Option<Ready> {
        let model = self
            .models
            .entry(Footprint::of(&task.job))
            .or_insert_with(|| Model::new(self.routes.len()));
        let candidates = model.candidates(&task.job, self.loads.len());
        let placement = if model.needs_trials(&candidates) {
            model.start_trial(&candidates, &self.loads)
        } else {
            Some(model.earliest_finish(&task.job, &candidates, &self.loads, &self.routes))
        };
        let Some(Placement { worker, expected_time }) = placement else {
            model.held_back.push(task);
            return None;
        };
        task.job.eligible.only = Some(worker);
        task.job.expected_time = expected_time;
        self.loads[worker].time += expected_time;
        self.loads[worker].tasks += 1;
        Some(task)
    }

    /// Notes the end of a task, and returns the held-back tasks that should be placed again.
    pub(super) fn learn(&mut self, report: Report) -> Vec<Ready> {
        self.loads[report.worker].time -= report.expected_time;
        self.loads[report.worker].tasks -= 1;
        let Some(model) = self.models.get_mut(&report.footprint) else { return Vec::new() };
        model.history_mut(report.worker).record(report.outcome, report.bytes as f64);
        std::mem::take(&mut model.held_back)
    }
}

impl Model {
    fn new(device_count: usize) -> Self {
        Self { histories: vec![History::default(); device_count + 1], held_back: Vec::new() }
    }

    fn device_count(&self) -> usize {
        self.histories.len() - 1
    }

    fn kind_of(&self, worker: usize) -> usize {
        worker.min(self.device_count())
    }

    fn history(&self, worker: usize) -> &History {
        &self.histories[self.kind_of(worker)]
    }

    fn history_mut(&mut self, worker: usize) -> &mut History {
        let kind = self.kind_of(worker);
        &mut self.histories[kind]
    }

    /// Returns the workers that may run the job, in order, and always at least one. Those on which
    /// such jobs keep failing are left out, unless that is all of them.
    fn candidates(&self, job: &Job, worker_count: usize) -> Vec<usize> {
        let mut workers: Vec<_> = (0..worker_count)
            .filter(|&worker| job.eligible.includes(worker, self.device_count()))
            .collect();
        let is_sound = |&worker: &usize| !self.history(worker).keeps_failing();
        if workers.iter().any(is_sound) {
            workers.retain(is_sound);
        }
        workers
    }

    /// Tells whether there are kinds of worker to choose between, and one is not known yet.
    fn needs_trials(&self, candidates: &[usize]) -> bool {
        let first_kind = self.kind_of(candidates[0]);
        let last_kind = self.kind_of(candidates[candidates.len() - 1]);
        first_kind != last_kind && candidates.iter().any(|&worker| !self.history(worker).is_known())
    }

    /// Picks the least loaded worker whose kind needs a trial, unless all the trials are under way.
    fn start_trial(&mut self, candidates: &[usize], loads: &[Load]) -> Option<Placement> {
        let worker = candidates
            .iter()
            .copied()
            .filter(|&worker| self.history(worker).needs_another_trial())
            .min_by_key(|&worker| loads[worker])?;
        self.history_mut(worker).start_trial();
        Some(Placement { worker, expected_time: Duration::ZERO })
    }

    fn earliest_finish(
        &self,
        job: &Job,
        candidates: &[usize],
        loads: &[Load],
        routes: &[Route],
    ) -> Placement {
        let bytes = data_bytes(job) as f64;
        let time_on_kind = |(kind, history): (usize, &History)| {
            // The last kind, the CPU workers, has no route.
            let copying_us = transfer_us(&job.inputs.accesses, kind, routes);
            let total_us = (history.run_us(bytes) + copying_us).min(MAX_ESTIMATE_US);
            Duration::from_secs_f64(total_us / 1e6)
        };
        let times: Vec<Duration> = self.histories.iter().enumerate().map(time_on_kind).collect();
        let time_on = |worker| times[self.kind_of(worker)];
        let load_afterwards =
            |&worker: &usize| Load { time: loads[worker].time + time_on(worker), ..loads[worker] };
        let worker =
            candidates.iter().copied().min_by_key(load_afterwards).unwrap_or(candidates[0]);
        Placement { worker, expected_time: time_on(worker) }
    }
}

impl Footprint {
    fn of(job: &Job) -> Self {
        Self { codelet: job.codelet.name().clone(), log2_bytes: data_bytes(job).ilog2() }
    }
}

/// A task without data counts as having one byte, since run times are kept per byte.
fn data_bytes(job: &Job) -> usize {
    job.inputs.accesses.iter().map(Access::bytes).fold(0, usize::saturating_add).max(1)
}
