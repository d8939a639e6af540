//! The ready tasks, in one queue for each set of workers that may run them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use crate::dataflow::{Eligible, Job, Ready};

/// The priority of a task that was given none.
pub(super) const DEFAULT_PRIORITY: i32 = 0;

/// An emptied collection keeps room for at most this many tasks. That saves an allocation for each
/// task, without holding on to the memory of a burst.
pub(super) const KEPT_CAPACITY: usize = 1024;

pub(super) struct Queues {
    queues: Vec<Queue>,
    /// The number of tasks that have ever been pushed.
    arrivals: u64,
    device_count: usize,
}

struct Queue {
    eligible: Eligible,
    /// The worker that takes from it before any other queue of the same priority, under `lws`.
    home: Option<usize>,
    by_priority: BTreeMap<Reverse<i32>, VecDeque<Queued>>,
}

struct Queued {
    arrival: u64,
    task: Ready,
}

/// The order in which tasks are taken: highest priority first, then the nearest home, and then the
/// earliest arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    priority: Reverse<i32>,
    distance: usize,
    arrival: u64,
}

impl Queue {
    fn head(&self) -> Option<&Queued> {
        self.by_priority.values().find_map(VecDeque::front)
    }

    /// A worker's own queue is the nearest, then those of nobody, and then its neighbours'.
    fn rank_for(&self, worker: usize) -> Option<Rank> {
        let distance = self.home.map_or(1, |home| 2 * home.abs_diff(worker));
        let rank = |(&priority, tasks): (_, &VecDeque<Queued>)| {
            Some(Rank { priority, distance, arrival: tasks.front()?.arrival })
        };
        self.by_priority.iter().find_map(rank)
    }

    fn pop(&mut self, priority: Reverse<i32>) -> Option<Ready> {
        let tasks = self.by_priority.get_mut(&priority)?;
        let Queued { task, .. } = tasks.pop_front()?;
        let is_worth_keeping = priority.0 == DEFAULT_PRIORITY && tasks.capacity() <= KEPT_CAPACITY;
        if tasks.is_empty() && !is_worth_keeping {
            self.by_priority.remove(&priority);
        }
        Some(task)
    }
}

impl Queues {
    pub fn new(device_count: usize) -> Self {
        Self { queues: Vec::new(), arrivals: 0, device_count }
    }

    pub fn arrivals(&self) -> u64 {
        self.arrivals
    }

    #[inline]
    pub fn push(&mut self, task: Ready, home: Option<usize>) {
        self.arrivals += 1;
        let arrival = self.arrivals;
        let queue = self.queue_for(task.job.eligible, home);
        let tasks = queue.by_priority.entry(Reverse(task.job.priority)).or_default();
        tasks.push_back(Queued { arrival, task });
    }

    /// Takes the first in rank of all the tasks that this worker may run, if `accept` agrees.
    pub fn pop_if(&mut self, worker: usize, accept: impl FnOnce(&Job) -> bool) -> Option<Ready> {
        let (rank, queue) = self
            .queues
            .iter_mut()
            .filter(|queue| queue.eligible.includes(worker, self.device_count))
            .filter_map(|queue| Some((queue.rank_for(worker)?, queue)))
            .min_by_key(|(rank, _)| *rank)?;
        accept(&queue.head()?.task.job).then_some(())?;
        queue.pop(rank.priority)
    }

    /// Tells whether this worker may run a task that has at least this priority.
    pub fn has_task_for(&self, worker: usize, priority: i32) -> bool {
        self.queues.iter().any(|queue| {
            queue.eligible.includes(worker, self.device_count)
                && queue.rank_for(worker).is_some_and(|rank| rank.priority.0 >= priority)
        })
    }

    /// Yields each set of workers for which a task is waiting.
    pub fn wanted_workers(&self) -> impl Iterator<Item = &Eligible> {
        self.queues.iter().filter(|queue| queue.head().is_some()).map(|queue| &queue.eligible)
    }

    fn queue_for(&mut self, eligible: Eligible, home: Option<usize>) -> &mut Queue {
        let found = self
            .queues
            .iter()
            .position(|queue| queue.home == home && queue.eligible.is_same_set_as(&eligible));
        let index = found.unwrap_or_else(|| {
            self.queues.push(Queue { eligible, home, by_priority: BTreeMap::new() });
            self.queues.len() - 1
        });
        &mut self.queues[index]
    }
}
