//! Places each ready task on the worker that should finish it first.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crate::coherence::HOST;
use crate::graph::Ready;
use crate::task::Job;
use crate::{Error, TaskProfile};
use starpu_machine::bus::Link;

/// A device's first run includes compiling, so a kind of worker is known after two.
const TRIALS: u32 = 2;
/// For a link that has not been calibrated.
const GUESSED_LATENCY_US: f64 = 10.0;
const GUESSED_MB_S: f64 = 8000.0;

/// A codelet's name and the magnitude of its data.
type Footprint = (Arc<str>, u32);

fn footprint(job: &Job) -> (Footprint, f64) {
    let bytes = job.accesses.iter().map(|access| access.bytes()).sum::<usize>().max(1);
    ((job.codelet.0.name.clone(), bytes.ilog2()), bytes as f64)
}

#[derive(Clone, Copy, Default)]
struct Known {
    runs: u32,
    trials_out: u32,
    /// Since the last run that succeeded.
    failures: u32,
    us_per_byte: f64,
}

struct History {
    /// For each device, then for the CPU workers together.
    kinds: Vec<Known>,
    /// Tasks that wait for the trials' results, because a blind choice may be very slow.
    held: Vec<Ready>,
}

/// The way from the host to a device's memory and back.
pub(crate) struct Route {
    /// [`HOST`] for a device that works in host memory.
    pub bit: u64,
    pub up: Option<Link>,
    pub down: Option<Link>,
}

pub(crate) struct Dmda {
    routes: Vec<Route>,
    /// The work expected of each worker, and how many tasks that is.
    load: Vec<(Duration, usize)>,
    histories: HashMap<Footprint, History>,
}

/// What a finished task teaches.
pub(crate) struct Report {
    worker: usize,
    footprint: (Footprint, f64),
    expected: Duration,
    /// `None` if it did not run to its end.
    length: Option<Duration>,
    /// Whether that was its own fault.
    failed: bool,
}

impl Report {
    pub fn new(worker: usize, job: &Job, outcome: &Result<TaskProfile, Error>) -> Self {
        let failed = !matches!(outcome, Ok(_) | Err(Error::Dependency(_)));
        Self {
            worker,
            footprint: footprint(job),
            expected: job.expected,
            length: outcome.as_ref().ok().map(|profile| profile.length),
            failed,
        }
    }
}

impl Dmda {
    pub fn new(workers: usize, routes: Vec<Route>) -> Self {
        Self { routes, load: vec![(Duration::ZERO, 0); workers], histories: HashMap::new() }
    }

    /// The task, now tied to one worker; or `None` if it is held until [`Self::learn`] returns it.
    pub fn place(&mut self, mut ready: Ready) -> Option<Ready> {
        let (devices, (footprint, bytes)) = (self.routes.len(), footprint(&ready.job));
        let history = self.histories.entry(footprint).or_insert_with(|| History {
            kinds: vec![Known::default(); devices + 1],
            held: Vec::new(),
        });
        let mut workers: Vec<_> = (0..self.load.len())
            .filter(|&worker| ready.job.eligible.includes(worker, devices))
            .collect();
        let kind = |worker: usize| worker.min(devices);
        // An implementation that keeps failing would otherwise be on trial for ever.
        let is_sound = |&worker: &usize| history.kinds[kind(worker)].failures < TRIALS;
        if workers.iter().any(is_sound) {
            workers.retain(is_sound);
        }
        let has_choice = kind(workers[0]) != kind(workers[workers.len() - 1]);
        let unknown = || {
            workers
                .iter()
                .copied()
                .filter(|&worker| has_choice && history.kinds[kind(worker)].runs < TRIALS)
        };
        let open = unknown().filter(|&worker| {
            history.kinds[kind(worker)].runs + history.kinds[kind(worker)].trials_out < TRIALS
        });

        let (worker, expected_us) =
            if let Some(worker) = open.min_by_key(|&worker| self.load[worker]) {
                history.kinds[kind(worker)].trials_out += 1;
                (worker, 0.0)
            } else if unknown().next().is_some() {
                history.held.push(ready);
                return None;
            } else {
                let cost = |kind: usize| {
                    history.kinds[kind].us_per_byte * bytes
                        + transfer_us(&self.routes, &ready.job, self.routes.get(kind))
                };
                let costs: Vec<f64> = (0..=devices).map(|kind| cost(kind).min(1e12)).collect();
                let end = |&worker: &usize| {
                    (
                        self.load[worker].0 + Duration::from_secs_f64(costs[kind(worker)] / 1e6),
                        self.load[worker].1,
                    )
                };
                let best = workers.iter().copied().min_by_key(end).unwrap_or(workers[0]);
                (best, costs[kind(best)])
            };
        (ready.job.eligible.only, ready.job.expected) =
            (Some(worker), Duration::from_secs_f64(expected_us / 1e6));
        self.load[worker] = (self.load[worker].0 + ready.job.expected, self.load[worker].1 + 1);
        Some(ready)
    }

    /// Returns the held tasks that should be placed again.
    pub fn learn(
        &mut self,
        Report { worker, footprint: (footprint, bytes), expected, length, failed }: Report,
    ) -> Vec<Ready> {
        self.load[worker] = (self.load[worker].0 - expected, self.load[worker].1 - 1);
        let Some(history) = self.histories.get_mut(&footprint) else { return Vec::new() };
        let known = &mut history.kinds[worker.min(self.routes.len())];
        known.trials_out = known.trials_out.saturating_sub(1);
        known.failures =
            if length.is_some() { 0 } else { known.failures.saturating_add(failed.into()) };
        if let Some(sample) = length.map(|length| length.as_secs_f64() * 1e6 / bytes) {
            known.runs = known.runs.saturating_add(1);
            known.us_per_byte = match known.runs {
                1 => sample,
                ..=TRIALS => sample.min(known.us_per_byte),
                runs => known.us_per_byte + (sample - known.us_per_byte) / f64::from(runs.min(16)),
            };
        }
        std::mem::take(&mut history.held)
    }
}

/// The time to bring what the task reads to a device, or with `None` to the host.
fn transfer_us(routes: &[Route], job: &Job, target: Option<&Route>) -> f64 {
    let bit = target.map_or(HOST, |route| route.bit);
    let over = |link: Option<&Link>, bytes: usize| {
        link.map_or(GUESSED_LATENCY_US + bytes as f64 / GUESSED_MB_S, |link| {
            link.measured_us(bytes as u64).median
        })
    };
    let mut total = 0.0;
    for access in job.accesses.iter().filter(|access| access.reads()) {
        // Data that is being copied is locked, and the host is one end of every copy.
        let missing = match access.storage.copies.try_lock() {
            Some(mut copies) => copies.parts(&access.rect, |nodes| nodes & bit == 0),
            None => vec![(access.rect.clone(), HOST)],
        };
        for (part, nodes) in missing {
            let bytes = part.len() * access.storage.element_bytes;
            let source = routes.iter().find(|route| nodes & HOST == 0 && route.bit & nodes != 0);
            total += source.map_or(0.0, |route| over(route.down.as_ref(), bytes));
            total +=
                target.filter(|_| bit != HOST).map_or(0.0, |route| over(route.up.as_ref(), bytes));
        }
    }
    total
}
