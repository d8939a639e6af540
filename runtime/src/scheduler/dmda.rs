//! Places each ready task on the worker that should finish it first, counting the work that is
//! already queued there, the copies that the task needs, and its run time. StarPU calls this
//! policy "deque model, data aware".

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use super::history::History;
use super::models::{Footprint, Models};
use super::queues::Queues;
use super::report::Timing;
use super::routes::{Route, transfer_us};
use crate::dataflow::{DeviceWorker, Job, Placement, Ready};

/// Estimates are cut off here, at about eleven days, so that adding them up cannot overflow.
const MAX_ESTIMATE_US: f64 = 1e12;
/// The class of the CPU workers comes before those of the devices.
const CPU_CLASS: usize = 0;

pub(crate) struct Dmda {
    pub(super) models: Models,
    map: Map,
    /// The load of each worker.
    loads: Vec<Load>,
}

struct Map {
    device_workers: Arc<[DeviceWorker]>,
    /// The route to each memory node.
    routes: Vec<Route>,
}

/// The tasks that have been placed on a worker and have not ended. Tasks whose time is not known
/// count for none, so their number breaks ties.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    time: Duration,
    tasks: u32,
}

/// A worker, and how it would run one task.
#[derive(Clone, Copy)]
struct Seat {
    worker: usize,
    memory_node: Option<usize>,
    class: usize,
}

impl Dmda {
    pub fn new(
        worker_count: usize,
        device_workers: Arc<[DeviceWorker]>,
        routes: Vec<Route>,
        models: Models,
    ) -> Self {
        Self {
            models,
            map: Map { device_workers, routes },
            loads: vec![Load::default(); worker_count],
        }
    }

    /// Ties the task to one worker and returns it, or holds it back until [`Self::learn`] does.
    pub(super) fn place(&mut self, mut task: Ready) -> Option<Ready> {
        let Self { models, map, loads } = self;
        let (model, job) = (models.of(&Footprint::of(&task.job)), &mut task.job);
        let seats = map.seats(job, loads.len(), &model.histories);
        let has_choice = seats.iter().any(|seat| seat.class != seats[0].class);
        if has_choice && seats.iter().any(|seat| !model.histories[seat.class].is_known()) {
            let untried =
                seats.iter().filter(|seat| model.histories[seat.class].needs_another_trial());
            let Some(seat) = untried.min_by_key(|seat| loads[seat.worker]) else {
                model.held_back.push(task);
                return None;
            };
            model.histories[seat.class].start_trial();
            job.placement = Placement::Trial;
            assign(job, seat.worker, Duration::ZERO, loads);
            return Some(task);
        }
        // All CPU workers take the same time, so it is worked out once.
        let mut on_cpus = None;
        let timed = seats.iter().map(|&seat| {
            let time = || map.time_for(job, seat, &model.histories);
            (
                seat.worker,
                if seat.memory_node.is_some() { time() } else { *on_cpus.get_or_insert_with(time) },
            )
        });
        let load_afterwards = |&(worker, time): &(usize, _)| Load {
            time: loads[worker].time + time,
            ..loads[worker]
        };
        let (worker, time) = timed.min_by_key(load_afterwards).expect("a task has a worker");
        if job.eligible.only().is_none() {
            job.placement = Placement::Estimate;
        }
        assign(job, worker, time, loads);
        Some(task)
    }

    /// Counts a task that a worker has taken straight from the graph.
    pub(super) fn adopt(&mut self, worker: usize, job: &mut Job) {
        let histories = &self.models.of(&Footprint::of(job)).histories;
        let time = self.map.time_for(job, self.map.seat(worker, job), histories);
        assign(job, worker, time, &mut self.loads);
    }

    /// Takes a task from another worker's queue for one that has run out, if it ends sooner that
    /// way. Estimates are means, so a queue may have turned out much longer than they promised.
    pub(super) fn steal(&mut self, thief: usize, queues: &mut Queues) -> Option<Ready> {
        let Self { models, map, loads } = self;
        let mut victims = Vec::from_iter(
            (0..loads.len()).filter(|&other| other != thief && loads[other].tasks > 1),
        );
        victims.sort_by_key(|&victim| Reverse(loads[victim]));
        for victim in victims {
            let mut time = Duration::ZERO;
            let is_worth_moving = |job: &Job| {
                let allowed = job.eligible.untied();
                if job.placement != Placement::Estimate
                    || !allowed.includes(thief, map.device_workers.len())
                {
                    return false;
                }
                let histories = &models.of(&Footprint::of(job)).histories;
                let [here, there] = [thief, victim].map(|worker| map.seat(worker, job));
                time = map.time_for(job, here, histories);
                let backlog =
                    map.time_for(job, there, histories).saturating_mul(loads[victim].tasks);
                let is_sooner = loads[thief].time + time <= backlog.max(loads[victim].time);
                is_sooner
                    && loads[thief].tasks < loads[victim].tasks - 1
                    && !histories[here.class].keeps_failing()
            };
            if let Some(mut task) = queues.pop_if(victim, is_worth_moving) {
                loads[victim].remove(task.job.expected_time);
                assign(&mut task.job, thief, time, loads);
                return Some(task);
            }
        }
        None
    }

    /// Notes the end of a task, and returns the held-back tasks that should be placed again.
    pub(super) fn learn(&mut self, worker: usize, timing: Timing) -> Vec<Ready> {
        let Timing { memory_node, footprint, bytes, expected_time, is_trial, outcome } = timing;
        self.loads[worker].remove(expected_time);
        let (model, class) = (self.models.of(&footprint), self.map.class_of(memory_node));
        let held_back = std::mem::take(&mut model.held_back);
        if let Some(drift) = model.histories[class].record(outcome, bytes as f64, is_trial) {
            self.models.note_drift(&footprint, class, drift);
        }
        held_back
    }
}

fn assign(job: &mut Job, worker: usize, expected_time: Duration, loads: &mut [Load]) {
    job.eligible.tie_to(worker);
    job.expected_time = expected_time;
    loads[worker].time += expected_time;
    loads[worker].tasks += 1;
}

impl Load {
    fn remove(&mut self, expected_time: Duration) {
        self.time -= expected_time;
        self.tasks -= 1;
    }
}

impl Map {
    fn class_of(&self, memory_node: Option<usize>) -> usize {
        memory_node.map_or(CPU_CLASS, |node| self.routes[node].class)
    }

    fn seat(&self, worker: usize, job: &Job) -> Seat {
        let memory_node = self.device_workers.get(worker).map(|own| own.node_of(job).index);
        Seat { worker, memory_node, class: self.class_of(memory_node) }
    }

    /// Returns the workers that may run the job, in order, and always at least one. Those on which
    /// such jobs keep failing are left out, unless that is all of them.
    fn seats(&self, job: &Job, worker_count: usize, histories: &[History]) -> Vec<Seat> {
        let workers = (0..worker_count)
            .filter(|&worker| job.eligible.includes(worker, self.device_workers.len()));
        let mut seats = Vec::from_iter(workers.map(|worker| self.seat(worker, job)));
        let is_sound = |seat: &Seat| !histories[seat.class].keeps_failing();
        if seats.iter().any(is_sound) {
            seats.retain(is_sound);
        }
        seats
    }

    fn time_for(&self, job: &Job, seat: Seat, histories: &[History]) -> Duration {
        let copying_us = transfer_us(&job.inputs.accesses, seat.memory_node, &self.routes);
        let total_us = histories[seat.class].run_us(job.inputs.bytes() as f64) + copying_us;
        Duration::from_secs_f64(total_us.min(MAX_ESTIMATE_US) / 1e6)
    }
}
