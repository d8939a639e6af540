//! Orders tasks by their data: a reader waits for the last writer, a writer for everyone before it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::storage::Access;
use crate::task::Job;
use crate::{Error, TaskProfile};

thread_local! {
    /// The nodes that this thread made last, kept so that it also frees them. A worker that frees
    /// another thread's memory takes that thread's allocator lock, and puts it to sleep.
    static RECENT: RefCell<VecDeque<Arc<Node>>> = const { RefCell::new(VecDeque::new()) };
}
const RECENT_LIMIT: usize = 1024;

/// A task, or the host's own turn at some data.
pub(crate) struct Node {
    /// Unfinished predecessors, plus one until it is linked.
    blockers: AtomicUsize,
    finished: AtomicBool,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<Job>,
    /// Each with whether it reads what this one writes.
    successors: Vec<(Arc<Node>, bool)>,
    /// The failure of a task whose result this one needs.
    inherited: Option<Arc<Error>>,
    outcome: Option<Result<Option<TaskProfile>, Arc<Error>>>,
}

/// The tasks that the next user of a part must wait for.
#[derive(Clone, Default)]
pub(crate) struct Users {
    writer: Option<Arc<Node>>,
    readers: Vec<Arc<Node>>,
}

/// A task whose predecessors are done.
pub(crate) struct Ready {
    pub node: Arc<Node>,
    pub job: Job,
    pub inherited: Option<Arc<Error>>,
}

fn root_cause(error: &Arc<Error>) -> Arc<Error> {
    if let Error::Dependency(cause) = &**error { cause.clone() } else { error.clone() }
}

impl Node {
    pub fn new() -> Arc<Self> {
        let node = Arc::new(Self {
            blockers: 1.into(),
            finished: false.into(),
            state: Mutex::default(),
            changed: Condvar::new(),
        });
        let _oldest = RECENT.try_with(|recent| {
            let mut recent = recent.borrow_mut();
            let oldest = if recent.len() == RECENT_LIMIT { recent.pop_front() } else { None };
            recent.push_back(node.clone());
            oldest
        });
        node
    }

    /// Takes its place behind the earlier users of the data. `order` is held meanwhile, or two
    /// threads could link two tasks in opposite orders on two handles.
    pub fn link(self: &Arc<Self>, accesses: &[Access], order: &Mutex<()>) {
        let _order = (!accesses.is_empty()).then(|| order.lock());
        for access in accesses {
            let mut users = access.storage.users.lock();
            users.visit(&access.rect, |_, users| {
                users.writer.iter().for_each(|writer| self.follow(writer, access.reads()));
                if access.writes() {
                    users.readers.iter().for_each(|reader| self.follow(reader, false));
                    return;
                }
                // Data that is only ever read must not keep every reader alive.
                if users.readers.len() == users.readers.capacity() {
                    users.readers.retain(|reader| !reader.is_finished());
                    users.readers.reserve(users.readers.len());
                }
                users.readers.push(self.clone());
            });
            if access.writes() {
                users.set(&access.rect, Users { writer: Some(self.clone()), readers: Vec::new() });
            }
        }
    }

    fn follow(self: &Arc<Self>, earlier: &Arc<Self>, needs_result: bool) {
        if Arc::ptr_eq(self, earlier) {
            return;
        }
        let mut state = earlier.state.lock();
        match &state.outcome {
            None => {
                self.blockers.fetch_add(1, Ordering::Relaxed);
                state.successors.push((self.clone(), needs_result));
            }
            Some(Err(error)) if needs_result => {
                self.state.lock().inherited = Some(root_cause(error))
            }
            Some(_) => {}
        }
    }

    /// Gives a linked node its job. It is ready at once unless it has to wait for others.
    pub fn arm(self: &Arc<Self>, job: Job) -> Option<Ready> {
        if job.accesses.is_empty() {
            return Some(Ready { node: self.clone(), job, inherited: None });
        }
        self.state.lock().job = Some(job);
        self.unblock(None)
    }

    fn unblock(self: &Arc<Self>, failure: Option<&Arc<Error>>) -> Option<Ready> {
        if let Some(error) = failure {
            self.state.lock().inherited = Some(root_cause(error));
        }
        if self.blockers.fetch_sub(1, Ordering::AcqRel) > 1 {
            return None;
        }
        let mut state = self.state.lock();
        let Some(job) = state.job.take() else {
            self.changed.notify_all();
            return None;
        };
        Some(Ready { node: self.clone(), job, inherited: state.inherited.take() })
    }

    /// For a linked node with no job: waits until the host may use the data.
    pub fn wait_for_turn(self: &Arc<Self>) -> Result<(), Error> {
        self.unblock(None);
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |_| self.blockers.load(Ordering::Acquire) > 0);
        state.inherited.take().map_or(Ok(()), |cause| Err(Error::Dependency(cause)))
    }

    /// Adds the tasks that this one was the last to hold back to `released`.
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
        released.extend(successors.iter().filter_map(|(next, needs_result)| {
            next.unblock(failure.as_ref().filter(|_| *needs_result))
        }));
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Acquire)
    }

    /// `None` if the time ran out.
    pub fn wait(&self, patience: Duration) -> Option<Result<TaskProfile, Error>> {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.outcome.is_none(), patience);
        state.outcome.clone()?.map_err(Arc::unwrap_or_clone).transpose()
    }
}
