//! Hands ready tasks to workers, and lets idle workers sleep.
//!
//! An empty task costs under a microsecond, which is less than waking a thread or fighting over a
//! lock. Two things avoid those costs. A CPU worker that runs out of tasks *lingers*, polling for a
//! short while, before it sleeps. And submitters leave plain tasks in an *inbox*, which has a lock
//! of its own and which workers empty a batch at a time.

use std::mem;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::models::Models;
use super::policy::{Policy, ReadyTasks};
use super::queues::{DEFAULT_PRIORITY, KEPT_CAPACITY};
use super::report::Report;
use crate::cache_padded::CachePadded;
use crate::dataflow::{Followers, Job, Ready};
use crate::sync::{AtomicBool, AtomicU64, Condvar, Mutex, MutexGuard, poll};

const LINGER_TIME: Duration = Duration::from_micros(100);
/// A lingering worker that reacted to each arrival at once would fight the submitter for the lock.
const POLL_INTERVAL: Duration = Duration::from_micros(12);

/// The alignment keeps the lock on `state` off the cache lines of whatever contains this.
#[repr(align(128))]
pub(crate) struct Dispatcher {
    state: Mutex<State>,
    /// A copy of the queues' count of arrivals, which lingering workers poll without the lock.
    arrivals: AtomicU64,
    /// Tasks of the default priority that any CPU worker, and no device, may run.
    inbox: CachePadded<Mutex<Vec<Ready>>>,
    /// Whether a CPU worker is asleep and none is lingering, so that a task in the inbox would wait
    /// needlessly. A submitter reads this after filling the inbox, and whoever sets it empties the
    /// inbox afterwards, so one of the two always sees the task.
    inbox_is_unwatched: CachePadded<AtomicBool>,
    has_inbox: bool,
    /// Each worker sleeps on one of these.
    wakers: Vec<Condvar>,
    /// The first workers are the devices', and the rest are CPU workers.
    device_count: usize,
}

struct State {
    ready: ReadyTasks,
    /// This is swapped with the inbox, so that neither has to be allocated again.
    spare_inbox: Vec<Ready>,
    /// Whether each worker is asleep.
    asleep: Vec<bool>,
    /// The number of CPU workers that are lingering, or have been woken and not yet looked.
    lingering: usize,
    /// The number of tasks that workers have ever taken.
    taken: u64,
    paused: bool,
    stopping: bool,
}

impl Dispatcher {
    pub fn new(worker_count: usize, device_count: usize, policy: Policy) -> Self {
        Self {
            has_inbox: !matches!(policy, Policy::Dmda(_)),
            state: Mutex::new(State {
                ready: ReadyTasks::new(device_count, policy),
                spare_inbox: Vec::new(),
                asleep: vec![false; worker_count],
                lingering: 0,
                taken: 0,
                paused: false,
                stopping: false,
            }),
            arrivals: AtomicU64::new(0),
            inbox: CachePadded::default(),
            inbox_is_unwatched: CachePadded::new(AtomicBool::new(false)),
            wakers: (0..worker_count).map(|_| Condvar::new()).collect(),
            device_count,
        }
    }

    /// Adds a task that became ready outside the workers.
    pub fn push(&self, task: Ready) {
        if self.belongs_in_inbox(&task.job) {
            self.inbox.lock().push(task);
            if self.inbox_is_unwatched.load(Ordering::SeqCst) {
                let mut state = self.state.lock();
                self.empty_inbox(&mut state);
                self.wake_workers(&mut state);
            }
        } else {
            let mut state = self.state.lock();
            // The tasks in the inbox arrived earlier, and must keep their places.
            self.empty_inbox(&mut state);
            state.ready.enqueue(task, None);
            self.wake_workers(&mut state);
        }
    }

    /// Takes in the results of a worker's tasks, for a thread that ends tasks but does not choose
    /// them.
    pub fn finish(
        &self,
        worker: usize,
        released: &mut Vec<Ready>,
        reports: impl IntoIterator<Item = Box<Report>>,
    ) {
        let mut state = self.state.lock();
        state.ready.note_finished(worker, released, reports);
        self.wake_workers(&mut state);
    }

    /// Returns a device's next task if there is one now, as [`ReadyTasks::pop_for_stream`] picks
    /// it.
    pub fn take_now(
        &self,
        worker: usize,
        followers: &mut Followers,
        is_busy: bool,
    ) -> Option<Ready> {
        let state = &mut *self.state.lock();
        if state.paused {
            return None;
        }
        let task = state.ready.pop_for_stream(worker, followers, is_busy)?;
        state.taken += 1;
        self.wake_workers(state);
        Some(task)
    }

    /// Takes in the results of a worker's last task, and waits for its next. Returns `None` when
    /// the runtime stops. Doing both under one lock lets a chain of tasks stay on one worker
    /// without waking any other.
    pub fn finish_and_take(
        &self,
        worker: usize,
        released: &mut Vec<Ready>,
        report: Option<Box<Report>>,
    ) -> Option<Ready> {
        let mut state = self.state.lock();
        state.ready.note_finished(worker, released, report);
        let is_cpu = self.is_cpu(worker);
        let mut may_linger = true;
        loop {
            // The inbox is left to fill while a queued task would come before its tasks anyway.
            if is_cpu && !state.ready.queues.has_task_for(worker, DEFAULT_PRIORITY) {
                self.empty_inbox(&mut state);
            }
            let task = if state.paused { None } else { state.ready.pop(worker) };
            state.taken += u64::from(task.is_some());
            self.wake_workers(&mut state);
            if task.is_some() || state.stopping {
                return task;
            }
            if is_cpu && may_linger {
                // While tasks keep arriving, even for others, the worker goes on lingering.
                may_linger = self.linger(&mut state);
            } else {
                self.sleep(&mut state, worker);
                may_linger = true;
            }
            // A CPU worker was counted by `linger`, or by whoever woke it. `stop` counts nobody.
            if is_cpu && !state.stopping {
                state.lingering -= 1;
            }
        }
    }

    /// Waits for a worker's next task, for a thread that chooses tasks but does not run them.
    pub fn take(&self, worker: usize) -> Option<Ready> {
        self.finish_and_take(worker, &mut Vec::new(), None)
    }

    /// Lends what `dmda` has learned, if that is the policy.
    pub fn with_models<T>(&self, look: impl FnOnce(&Models) -> T) -> Option<T> {
        match &self.state.lock().ready.policy {
            Policy::Dmda(dmda) => Some(look(&dmda.models)),
            Policy::Eager | Policy::Lws => None,
        }
    }

    pub fn pause(&self) {
        self.set_paused(true);
    }

    pub fn resume(&self) {
        self.set_paused(false);
    }

    pub fn is_paused(&self) -> bool {
        self.state.lock().paused
    }

    /// Returns the number of tasks that workers have ever taken.
    pub fn taken(&self) -> u64 {
        self.state.lock().taken
    }

    /// Has every worker stop once it finds no task.
    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.stopping = true;
        state.asleep.fill(false);
        for waker in &self.wakers {
            waker.notify_one();
        }
    }

    fn set_paused(&self, paused: bool) {
        let mut state = self.state.lock();
        state.paused = paused;
        self.wake_workers(&mut state);
        // Lingering workers look at the queues again when this count changes.
        self.arrivals.store(0, Ordering::Relaxed);
    }

    fn is_cpu(&self, worker: usize) -> bool {
        worker >= self.device_count
    }

    fn belongs_in_inbox(&self, job: &Job) -> bool {
        self.has_inbox
            && job.priority == DEFAULT_PRIORITY
            && job.eligible.devices == 0
            && job.eligible.only().is_none()
            && !job.commutes()
    }

    /// Moves the inbox's tasks into the queues, and returns whether there were any.
    fn empty_inbox(&self, state: &mut State) -> bool {
        let arrivals_before = state.ready.queues.arrivals();
        let spare = mem::take(&mut state.spare_inbox);
        let mut batch = mem::replace(&mut *self.inbox.lock(), spare);
        for task in batch.drain(..) {
            state.ready.queues.push(task, None);
        }
        batch.shrink_to(KEPT_CAPACITY);
        state.spare_inbox = batch;
        state.ready.queues.arrivals() != arrivals_before
    }

    /// Makes sure that a worker is coming for each queue that holds a task. Whoever takes a task
    /// calls this again, so that workers wake one after another while tasks remain.
    fn wake_workers(&self, state: &mut State) {
        if !state.paused && state.asleep.contains(&true) {
            self.wake_one_for_each_queue(state);
        }
        self.arrivals.store(state.ready.queues.arrivals(), Ordering::Relaxed);

        let a_cpu_sleeps = || state.asleep[self.device_count..].contains(&true);
        let is_unwatched = state.lingering == 0 && a_cpu_sleeps();
        // Storing only a change leaves the flag in the submitters' caches.
        if self.inbox_is_unwatched.load(Ordering::SeqCst) != is_unwatched {
            self.inbox_is_unwatched.store(is_unwatched, Ordering::SeqCst);
        }
        if is_unwatched && self.empty_inbox(state) {
            self.wake_workers(state);
        }
    }

    fn wake_one_for_each_queue(&self, state: &mut State) {
        for eligible in state.ready.queues.wanted_workers() {
            // If a lingering CPU worker will see the task, only a device is worth waking as well.
            let a_cpu_is_coming = state.lingering > 0 && eligible.includes_every_cpu();
            let candidates = if a_cpu_is_coming { self.device_count } else { state.asleep.len() };
            let sleeper = (0..candidates).find(|&worker| {
                state.asleep[worker] && eligible.includes(worker, self.device_count)
            });
            if let Some(worker) = sleeper {
                state.asleep[worker] = false;
                if self.is_cpu(worker) {
                    state.lingering += 1;
                }
                self.wakers[worker].notify_one();
            }
        }
    }

    /// Polls for new tasks for a short while without the lock, and returns whether any arrived.
    fn linger(&self, state: &mut MutexGuard<State>) -> bool {
        state.lingering += 1;
        let arrivals_before = state.ready.queues.arrivals();
        let has_news = || {
            self.arrivals.load(Ordering::Relaxed) != arrivals_before
                || !self.inbox.lock().is_empty()
        };
        MutexGuard::unlocked(state, || poll(LINGER_TIME, POLL_INTERVAL, has_news));
        self.empty_inbox(state);
        state.ready.queues.arrivals() != arrivals_before
    }

    fn sleep(&self, state: &mut MutexGuard<State>, worker: usize) {
        state.asleep[worker] = true;
        // This may leave the inbox unwatched, and a task that is already there wakes us at once.
        self.wake_workers(state);
        self.wakers[worker].wait_while(state, |state| state.asleep[worker]);
    }
}

#[cfg(test)]
mod tests;
