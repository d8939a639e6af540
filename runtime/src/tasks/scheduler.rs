//! The queues of ready tasks, and the sleep of idle workers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::dmda::{Dmda, Report};
use super::graph::Ready;
use super::task::Eligible;

/// How long one CPU worker looks for more before it sleeps. Waking it costs more than a task.
const LINGER: Duration = Duration::from_micros(100);

/// The tasks that one set of workers may take, by priority and then by arrival.
struct Queue {
    eligible: Eligible,
    tasks: BTreeMap<Reverse<i32>, VecDeque<(u64, Ready)>>,
}

struct State {
    queues: Vec<Queue>,
    arrivals: u64,
    asleep: Vec<bool>,
    /// Whether a CPU worker is watching `Scheduler::arrivals`, or has been woken to look.
    lingering: bool,
    paused: bool,
    stopping: bool,
    dmda: Option<Dmda>,
}

pub(super) struct Scheduler {
    state: Mutex<State>,
    arrivals: AtomicU64,
    wakers: Vec<Condvar>,
    /// The first workers are the devices'.
    devices: usize,
}

impl Eligible {
    pub fn includes(&self, worker: usize, devices: usize) -> bool {
        self.only.map_or(
            if worker < devices { self.devices >> worker & 1 != 0 } else { self.cpus },
            |only| only == worker,
        )
    }
}

impl Queue {
    fn head(&self) -> Option<(Reverse<i32>, u64)> {
        self.tasks.iter().find_map(|(&priority, tasks)| Some((priority, tasks.front()?.0)))
    }
}

impl State {
    fn enqueue(&mut self, ready: Ready) {
        let placed = match &mut self.dmda {
            Some(dmda) => dmda.place(ready),
            None => Some(ready),
        };
        let Some(ready) = placed else { return };
        let eligible = ready.job.eligible;
        let same = |queue: &Queue| {
            queue.eligible.only == eligible.only
                && (eligible.only.is_some()
                    || (queue.eligible.cpus, queue.eligible.devices)
                        == (eligible.cpus, eligible.devices))
        };
        let index = self.queues.iter().position(same).unwrap_or_else(|| {
            self.queues.push(Queue { eligible, tasks: BTreeMap::new() });
            self.queues.len() - 1
        });
        self.arrivals += 1;
        self.queues[index]
            .tasks
            .entry(Reverse(ready.job.priority))
            .or_default()
            .push_back((self.arrivals, ready));
    }

    fn dequeue(&mut self, worker: usize, devices: usize) -> Option<Ready> {
        let own = self
            .queues
            .iter_mut()
            .filter(|queue| !self.paused && queue.eligible.includes(worker, devices));
        let ((priority, _), queue) =
            own.filter_map(|queue| Some((queue.head()?, queue))).min_by_key(|(head, _)| *head)?;
        let tasks = queue.tasks.get_mut(&priority)?;
        let (_, ready) = tasks.pop_front()?;
        // The usual priority keeps a small queue, so that it is not allocated for each task.
        if tasks.is_empty() && (priority.0 != 0 || tasks.capacity() > 1024) {
            queue.tasks.remove(&priority);
        }
        Some(ready)
    }
}

impl Scheduler {
    pub fn new(workers: usize, devices: usize, dmda: Option<Dmda>) -> Self {
        let state = State {
            queues: Vec::new(),
            arrivals: 0,
            asleep: vec![false; workers],
            lingering: false,
            paused: false,
            stopping: false,
            dmda,
        };
        Self {
            state: state.into(),
            arrivals: 0.into(),
            wakers: (0..workers).map(|_| Condvar::new()).collect(),
            devices,
        }
    }

    pub fn push(&self, ready: Ready) {
        let mut state = self.state.lock();
        state.enqueue(ready);
        self.wake(&mut state);
    }

    /// Sees that someone is coming for each queue that holds a task. Whoever takes a task calls
    /// this again, so that workers wake one after another while tasks remain.
    fn wake(&self, state: &mut State) {
        let State { queues, asleep, lingering, paused, arrivals, .. } = state;
        for Queue { eligible, .. } in
            queues.iter().filter(|queue| !*paused && queue.head().is_some())
        {
            let any_cpu = eligible.cpus && eligible.only.is_none();
            let reach = if *lingering && any_cpu { self.devices } else { asleep.len() };
            if let Some(worker) =
                (0..reach).find(|&worker| asleep[worker] && eligible.includes(worker, self.devices))
            {
                asleep[worker] = false;
                *lingering |= worker >= self.devices;
                self.wakers[worker].notify_one();
            }
        }
        self.arrivals.store(*arrivals, Ordering::Relaxed);
    }

    /// Takes in what a worker's last task released and what it taught.
    fn absorb(state: &mut State, released: &mut Vec<Ready>, report: Option<Report>) {
        let held = state.dmda.as_mut().zip(report).map(|(dmda, report)| dmda.learn(report));
        held.into_iter().flatten().chain(released.drain(..)).for_each(|ready| state.enqueue(ready));
    }

    /// For a thread that finishes tasks but takes none.
    pub fn done(&self, released: &mut Vec<Ready>, report: Option<Report>) {
        let mut state = self.state.lock();
        Self::absorb(&mut state, released, report);
        self.wake(&mut state);
    }

    /// [`Self::done`], then the worker's next task, or `None` at shutdown. Doing both under one
    /// lock lets a chain of tasks stay on one worker and wake nobody.
    pub fn next(
        &self,
        worker: usize,
        released: &mut Vec<Ready>,
        report: Option<Report>,
    ) -> Option<Ready> {
        let mut state = self.state.lock();
        Self::absorb(&mut state, released, report);
        let (is_cpu, mut may_linger) = (worker >= self.devices, true);
        loop {
            let task = state.dequeue(worker, self.devices);
            self.wake(&mut state);
            if task.is_some() || state.stopping {
                return task;
            }
            if is_cpu && may_linger && !state.lingering {
                state.lingering = true;
                let (seen, start) = (state.arrivals, Instant::now());
                MutexGuard::unlocked(&mut state, || {
                    while self.arrivals.load(Ordering::Relaxed) == seen && start.elapsed() < LINGER
                    {
                        std::thread::yield_now();
                    }
                });
                may_linger = false;
            } else {
                state.asleep[worker] = true;
                self.wakers[worker].wait_while(&mut state, |state| state.asleep[worker]);
                may_linger = true;
            }
            state.lingering &= !is_cpu;
        }
    }

    pub fn set_paused(&self, paused: bool) {
        let mut state = self.state.lock();
        state.paused = paused;
        self.wake(&mut state);
        self.arrivals.store(0, Ordering::Relaxed);
    }

    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.asleep.fill(false);
        self.wakers.iter().for_each(|waker| _ = waker.notify_one());
    }
}
