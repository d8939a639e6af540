//! The queues of ready tasks, and the sleep of idle workers.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::dmda::{Dmda, Report};
use crate::graph::Ready;
use crate::runtime::Apart;
use crate::task::Eligible;

/// How long a CPU worker looks for more before it sleeps. Waking it costs more than a task.
const LINGER: Duration = Duration::from_micros(100);
/// The time between its looks. Pouncing on each arrival would fight the submitter for the lock.
const GLANCE: Duration = Duration::from_micros(12);

/// An empty queue keeps room for this many tasks at most.
const KEPT_ROOM: usize = 1024;

/// The tasks that one set of workers may take, by priority and then by arrival.
struct Queue {
    eligible: Eligible,
    tasks: BTreeMap<Reverse<i32>, VecDeque<(u64, Ready)>>,
}

struct State {
    queues: Vec<Queue>,
    /// Changes places with the inbox, so that neither is allocated again.
    tray: Vec<Ready>,
    arrivals: u64,
    asleep: Vec<bool>,
    /// CPU workers that are watching `Scheduler::arrivals`, or have been woken to look.
    lingering: usize,
    paused: bool,
    stopping: bool,
    dmda: Option<Dmda>,
}

#[repr(align(128))]
pub(crate) struct Scheduler {
    state: Mutex<State>,
    arrivals: AtomicU64,
    /// Plain CPU tasks, which submitters leave here so as not to fight the workers for `state`. A
    /// worker empties it when it has nothing else.
    inbox: Apart<Mutex<Vec<Ready>>>,
    /// Whether the inbox would go unseen although a CPU worker sleeps. A submitter reads this after
    /// filling the inbox, and whoever sets it empties the inbox afterwards.
    unwatched: Apart<AtomicBool>,
    is_eager: bool,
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
        if tasks.is_empty() && (priority.0 != 0 || tasks.capacity() > KEPT_ROOM) {
            queue.tasks.remove(&priority);
        }
        Some(ready)
    }
}

impl Scheduler {
    pub fn new(workers: usize, devices: usize, dmda: Option<Dmda>) -> Self {
        let is_eager = dmda.is_none();
        let state = State {
            queues: Vec::new(),
            tray: Vec::new(),
            arrivals: 0,
            asleep: vec![false; workers],
            lingering: 0,
            paused: false,
            stopping: false,
            dmda,
        };
        Self {
            state: state.into(),
            arrivals: 0.into(),
            inbox: Apart(Mutex::default()),
            unwatched: Apart(false.into()),
            is_eager,
            wakers: (0..workers).map(|_| Condvar::new()).collect(),
            devices,
        }
    }

    pub fn push(&self, ready: Ready) {
        let Eligible { devices, only, .. } = ready.job.eligible;
        let mut slow = Some(ready);
        if let Some(ready) = slow.take_if(|ready| {
            self.is_eager && ready.job.priority == 0 && devices == 0 && only.is_none()
        }) {
            self.inbox.0.lock().push(ready);
            if !self.unwatched.0.load(Ordering::SeqCst) {
                return;
            }
        }
        let mut state = self.state.lock();
        self.collect(&mut state);
        slow.into_iter().for_each(|ready| state.enqueue(ready));
        self.wake(&mut state);
    }

    /// Empties the inbox into the queues, and says whether it held anything.
    fn collect(&self, state: &mut State) -> bool {
        let (before, mut tray) = (state.arrivals, std::mem::take(&mut state.tray));
        std::mem::swap(&mut tray, &mut *self.inbox.0.lock());
        tray.drain(..).for_each(|ready| state.enqueue(ready));
        tray.shrink_to(KEPT_ROOM);
        state.tray = tray;
        state.arrivals != before
    }

    /// Sees that someone is coming for each queue that holds a task. Whoever takes a task calls
    /// this again, so that workers wake one after another while tasks remain.
    fn wake(&self, state: &mut State) {
        let State { queues, asleep, lingering, paused, arrivals, .. } = state;
        for Queue { eligible, .. } in
            queues.iter().filter(|queue| !*paused && queue.head().is_some())
        {
            let any_cpu = eligible.cpus && eligible.only.is_none();
            let reach = if *lingering > 0 && any_cpu { self.devices } else { asleep.len() };
            if let Some(worker) =
                (0..reach).find(|&worker| asleep[worker] && eligible.includes(worker, self.devices))
            {
                asleep[worker] = false;
                *lingering += usize::from(worker >= self.devices);
                self.wakers[worker].notify_one();
            }
        }
        self.arrivals.store(*arrivals, Ordering::Relaxed);
        let unwatched = *lingering == 0 && asleep[self.devices..].contains(&true);
        if self.unwatched.0.load(Ordering::SeqCst) != unwatched {
            self.unwatched.0.store(unwatched, Ordering::SeqCst);
        }
        if unwatched && self.collect(state) {
            self.wake(state);
        }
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
            let has_better = |queue: &Queue| {
                queue.eligible.includes(worker, self.devices)
                    && queue.head().is_some_and(|(Reverse(priority), _)| priority >= 0)
            };
            if is_cpu && !state.queues.iter().any(has_better) {
                self.collect(&mut state);
            }
            let task = state.dequeue(worker, self.devices);
            self.wake(&mut state);
            if task.is_some() || state.stopping {
                return task;
            }
            if is_cpu && may_linger {
                state.lingering += 1;
                let (seen, start) = (state.arrivals, Instant::now());
                MutexGuard::unlocked(&mut state, || {
                    let mut look_at = GLANCE;
                    while look_at < LINGER {
                        while start.elapsed() < look_at {
                            std::thread::yield_now();
                        }
                        let is_quiet = self.arrivals.load(Ordering::Relaxed) == seen
                            && self.inbox.0.lock().is_empty();
                        look_at = if is_quiet { look_at + GLANCE } else { LINGER };
                    }
                });
                self.collect(&mut state);
                may_linger = state.arrivals != seen;
            } else {
                state.asleep[worker] = true;
                self.wake(&mut state);
                self.wakers[worker].wait_while(&mut state, |state| state.asleep[worker]);
                may_linger = true;
            }
            state.lingering -= usize::from(is_cpu && !state.stopping);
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
