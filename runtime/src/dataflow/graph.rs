//! Orders tasks by their data: a reader waits for the last writer, and a writer waits for the last
//! writer and for the readers since.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

use super::access::Access;
use super::job::Job;
use crate::error::Error;
use crate::profile::TaskProfile;

const MAX_RECENT_NODES: usize = 1024;

thread_local! {
    /// The nodes that this thread made last, kept so that it is also the one to free them. A worker
    /// that frees another thread's memory takes that thread's allocator lock, and puts it to sleep.
    static RECENT_NODES: RefCell<VecDeque<Arc<Node>>> = const { RefCell::new(VecDeque::new()) };
}

/// A task's place in the graph. The host also takes a place, without a job, when it reads or sets
/// data between tasks.
pub(crate) struct Node {
    /// The number of unfinished predecessors, plus one until the node has been started.
    blockers: AtomicUsize,
    finished: AtomicBool,
    state: Mutex<State>,
    /// Signals that the node has finished, or that the host's turn has come.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The job is kept here while it waits for predecessors.
    job: Option<Job>,
    successors: Vec<Successor>,
    /// The failure of a task whose result this one needs.
    failed_dependency: Option<Arc<Error>>,
    /// How the node ended, once it has. The host's turn has no profile.
    outcome: Option<Result<Option<TaskProfile>, Arc<Error>>>,
}

struct Successor {
    node: Arc<Node>,
    dependency: Dependency,
}

/// Why one node waits for another.
#[derive(Clone, Copy, PartialEq)]
enum Dependency {
    /// It reads what the other writes, and so fails if the other does.
    OnResult,
    /// It only must not overwrite the data while the other is using it.
    OnOrder,
}

/// The nodes that the next user of some elements must wait for.
#[derive(Clone, Default)]
pub(crate) struct Users {
    writer: Option<Arc<Node>>,
    /// The readers since that writer.
    readers: Vec<Arc<Node>>,
}

/// A task whose predecessors are done.
pub(crate) struct Ready {
    pub node: Arc<Node>,
    pub job: Job,
    /// The failure of a task whose result this one needs. If there is one, the job must not run.
    pub failed_dependency: Option<Arc<Error>>,
}

impl Users {
    fn add_reader(&mut self, reader: &Arc<Node>) {
        // Data that is only ever read must not keep every reader alive. Leaving as much room as is
        // in use keeps these sweeps rare.
        if self.readers.len() == self.readers.capacity() {
            self.readers.retain(|reader| !reader.is_finished());
            self.readers.reserve(self.readers.len());
        }
        self.readers.push(reader.clone());
    }
}

impl Node {
    pub fn new() -> Arc<Self> {
        let node = Arc::new(Self {
            blockers: AtomicUsize::new(1),
            finished: AtomicBool::new(false),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        keep_as_recent(&node);
        node
    }

    /// Puts the node behind the earlier users of its data. `link_lock` is held meanwhile, or two
    /// threads could link two tasks in opposite orders on two handles, and each wait for the other.
    pub fn link(self: &Arc<Self>, accesses: &[Access], link_lock: &Mutex<()>) {
        if accesses.is_empty() {
            return;
        }
        let _guard = link_lock.lock();
        for access in accesses {
            let mut grid = access.storage.users.lock();
            grid.visit(&access.rect, |_, users| self.follow_users(users, access));
            if access.writes() {
                grid.set(&access.rect, Users { writer: Some(self.clone()), readers: Vec::new() });
            }
        }
    }

    /// Gives a linked node its job. Returns the task if it has nobody to wait for; otherwise the
    /// last predecessor to finish releases it.
    pub fn start(self: &Arc<Self>, job: Job) -> Option<Ready> {
        if job.inputs.accesses.is_empty() {
            return Some(Ready { node: self.clone(), job, failed_dependency: None });
        }
        self.state.lock().job = Some(job);
        self.remove_blocker()
    }

    /// Starts a linked node that has no job, and waits until the host may use its data.
    pub fn wait_for_turn(self: &Arc<Self>) -> Result<(), Error> {
        self.remove_blocker();
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |_| self.blockers.load(Ordering::Acquire) > 0);
        match state.failed_dependency.take() {
            Some(cause) => Err(Error::Dependency(cause)),
            None => Ok(()),
        }
    }

    /// Records how the node ended. The tasks that waited for nothing else are added to `released`.
    pub fn finish(&self, outcome: Result<Option<TaskProfile>, Error>, released: &mut Vec<Ready>) {
        let outcome = outcome.map_err(Arc::new);
        let failure = outcome.as_ref().err().cloned();
        let successors = {
            let mut state = self.state.lock();
            state.outcome = Some(outcome);
            self.finished.store(true, Ordering::Release);
            std::mem::take(&mut state.successors)
        };
        self.changed.notify_all();
        for Successor { node, dependency } in &successors {
            if let Some(error) = &failure
                && *dependency == Dependency::OnResult
            {
                node.inherit_failure(error);
            }
            if let Some(ready) = node.remove_blocker() {
                released.push(ready);
            }
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Acquire)
    }

    /// Waits until the node has finished, and returns what [`Self::finish`] was given.
    pub fn wait(&self) -> Result<Option<TaskProfile>, Error> {
        let mut state = self.state.lock();
        loop {
            if let Some(outcome) = state.outcome.clone() {
                return outcome.map_err(Arc::unwrap_or_clone);
            }
            self.changed.wait(&mut state);
        }
    }

    fn follow_users(self: &Arc<Self>, users: &mut Users, access: &Access) {
        if let Some(writer) = &users.writer {
            let dependency =
                if access.reads() { Dependency::OnResult } else { Dependency::OnOrder };
            self.follow(writer, dependency);
        }
        if access.writes() {
            for reader in &users.readers {
                self.follow(reader, Dependency::OnOrder);
            }
        } else {
            users.add_reader(self);
        }
    }

    /// Has this node wait for `earlier`, unless that has finished already.
    fn follow(self: &Arc<Self>, earlier: &Arc<Self>, dependency: Dependency) {
        // A task with several accesses to one handle may meet itself among the users.
        if Arc::ptr_eq(self, earlier) {
            return;
        }
        let mut state = earlier.state.lock();
        match &state.outcome {
            None => {
                self.blockers.fetch_add(1, Ordering::Relaxed);
                state.successors.push(Successor { node: self.clone(), dependency });
            }
            Some(Err(error)) if dependency == Dependency::OnResult => self.inherit_failure(error),
            Some(_) => {}
        }
    }

    /// Only the first cause is kept, so that a long chain of tasks does not nest as many errors.
    fn inherit_failure(&self, error: &Arc<Error>) {
        let first_cause = match &**error {
            Error::Dependency(cause) => cause,
            _ => error,
        };
        self.state.lock().failed_dependency = Some(first_cause.clone());
    }

    /// Returns the task if that was its last blocker. A node with no job wakes the host instead.
    fn remove_blocker(self: &Arc<Self>) -> Option<Ready> {
        if self.blockers.fetch_sub(1, Ordering::AcqRel) > 1 {
            return None;
        }
        let mut state = self.state.lock();
        let Some(job) = state.job.take() else {
            self.changed.notify_all();
            return None;
        };
        Some(Ready { node: self.clone(), job, failed_dependency: state.failed_dependency.take() })
    }
}

fn keep_as_recent(node: &Arc<Node>) {
    // The oldest node is dropped only after the borrow has ended. It may hold a codelet's error,
    // whose destructor is free to submit a task.
    let _oldest = RECENT_NODES.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        let oldest = if recent.len() == MAX_RECENT_NODES { recent.pop_front() } else { None };
        recent.push_back(node.clone());
        oldest
    });
}
