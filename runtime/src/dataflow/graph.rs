//! The graph of who waits for whom. `users` decides on its edges.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use smallvec::SmallVec;

use super::access::Access;
use super::failures::Failure;
use super::job::Job;
use super::recent_nodes;
use crate::profile::TaskProfile;
use crate::sync::{AtomicBool, AtomicUsize, Condvar, Mutex};

/// A place in the graph: a task's, the host's when it uses data between tasks, or a gate's. A gate
/// does nothing, and finishes as soon as its predecessors have.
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
    is_gate: bool,
    successors: SmallVec<[Arc<Node>; 2]>,
    /// How the node ended, once it has. Only a task has a profile.
    outcome: Option<Result<Option<TaskProfile>, Failure>>,
}

/// A task whose predecessors are done.
pub(crate) struct Ready {
    pub node: Arc<Node>,
    pub job: Job,
}

/// What is to be done for a node that has lost a blocker.
enum Next {
    Nothing,
    Run(Ready),
    PassGate,
}

impl Node {
    pub fn new() -> Arc<Self> {
        let node = Self::unstarted(false);
        recent_nodes::keep(&node);
        node
    }

    pub(super) fn gate() -> Arc<Self> {
        Self::unstarted(true)
    }

    /// Returns a node that finishes when all of these have, if there are any.
    pub(super) fn one_for(mut nodes: Vec<Arc<Self>>) -> Option<Arc<Self>> {
        if nodes.len() <= 1 {
            return nodes.pop();
        }
        let gate = Self::gate();
        nodes.iter().for_each(|node| gate.follow(node));
        gate.start_gate();
        Some(gate)
    }

    fn unstarted(is_gate: bool) -> Arc<Self> {
        let state = State { is_gate, ..State::default() };
        Arc::new(Self {
            blockers: AtomicUsize::new(1),
            finished: AtomicBool::new(false),
            state: Mutex::new(state),
            changed: Condvar::new(),
        })
    }

    /// Puts the node behind the earlier users of its data. `link_lock` is held meanwhile, or two
    /// threads could link two tasks in opposite orders on two handles, and each wait for the other.
    pub fn link(self: &Arc<Self>, accesses: &[Access], link_lock: &Mutex<()>) {
        if accesses.is_empty() {
            return;
        }
        let _guard = link_lock.lock();
        for access in accesses.iter().filter(|access| !access.storage.is_scratch) {
            access.storage.users.lock().get_or_insert_default().add(self, access);
        }
    }

    /// Gives a linked node its job. Returns the task if it has nobody to wait for; otherwise the
    /// last predecessor to finish releases it.
    #[inline]
    pub fn start(self: &Arc<Self>, job: Job) -> Option<Ready> {
        if job.inputs.accesses.is_empty() {
            return Some(Ready { node: self.clone(), job });
        }
        self.state.lock().job = Some(job);
        match self.remove_blocker() {
            Next::Run(ready) => Some(ready),
            Next::Nothing | Next::PassGate => None,
        }
    }

    /// Starts a gate that has all its predecessors, and no successor yet.
    pub(super) fn start_gate(self: &Arc<Self>) {
        if let Next::PassGate = self.remove_blocker() {
            self.finish(Ok(None), &mut Vec::new());
        }
    }

    /// Starts a linked node that is the host's.
    pub fn ask_for_turn(self: &Arc<Self>) {
        self.remove_blocker();
    }

    /// Waits for at most `time`, and tells whether the host's turn has come.
    pub fn wait_for_turn(&self, time: Duration) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |_| self.is_blocked(), time);
        !self.is_blocked()
    }

    /// Gives up waiting, unless the turn has come after all, and tells whether it did. The node
    /// stays as a gate, because later users rely on it to come after the earlier ones.
    pub fn give_up_turn(&self) -> bool {
        let mut state = self.state.lock();
        state.is_gate = self.is_blocked();
        state.is_gate
    }

    /// Records how the node ended. The tasks that waited for nothing else are added to `released`.
    pub fn finish(&self, outcome: Result<Option<TaskProfile>, Failure>, released: &mut Vec<Ready>) {
        // A chain of gates can be long, so they are passed in a loop and not by recursion.
        let mut gates = Vec::new();
        self.release_successors(outcome, released, &mut gates);
        while let Some(gate) = gates.pop() {
            gate.release_successors(Ok(None), released, &mut gates);
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Ordering::Acquire)
    }

    /// Tells whether all the predecessors of a node that has not been started have finished.
    pub(super) fn waits_for_nobody(&self) -> bool {
        self.blockers() == 1
    }

    /// Waits until the node has finished, and returns what [`Self::finish`] was given.
    pub fn wait(&self) -> Result<Option<TaskProfile>, Failure> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.outcome.is_none());
        state.outcome.clone().expect("the node has finished")
    }

    /// Has this node, which has not been started, wait for `earlier` unless that has finished.
    pub(super) fn follow(self: &Arc<Self>, earlier: &Self) {
        let mut state = earlier.state.lock();
        let is_known = state.successors.last().is_some_and(|last| Arc::ptr_eq(last, self));
        if state.outcome.is_none() && !is_known {
            self.blockers.fetch_add(1, Ordering::Relaxed);
            state.successors.push(self.clone());
        }
    }

    /// Returns the number of unfinished predecessors, plus one until the node has been started.
    pub(super) fn blockers(&self) -> usize {
        self.blockers.load(Ordering::Acquire)
    }

    pub(super) fn is_gate(&self) -> bool {
        self.state.lock().is_gate
    }

    pub(super) fn successors(&self) -> SmallVec<[Arc<Self>; 2]> {
        self.state.lock().successors.clone()
    }

    /// Has the processor load the first successor, which was written long ago and on another core.
    pub fn prefetch_successor(&self) {
        #[cfg(target_arch = "x86_64")]
        if let Some(next) = self.state.lock().successors.first() {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            const LINE_BYTES: isize = 64;
            // The counts of references lie just before the node.
            for offset in (-LINE_BYTES / 4..size_of::<Self>() as isize + LINE_BYTES)
                .step_by(LINE_BYTES as usize)
            {
                // SAFETY: a prefetch reads nothing, so any address will do.
                unsafe {
                    _mm_prefetch::<_MM_HINT_T0>(
                        Arc::as_ptr(next).cast::<i8>().wrapping_offset(offset),
                    )
                };
            }
        }
    }

    /// Shows `look` the job, if it is waiting here.
    pub(super) fn with_job<T>(&self, look: impl FnOnce(&Job) -> T) -> Option<T> {
        self.state.lock().job.as_ref().map(look)
    }

    /// Takes a job that is still waiting, if `accept` agrees. Its predecessors then release
    /// nothing. The caller must run it after them, and finish it after them.
    pub(super) fn take_early(self: &Arc<Self>, accept: impl FnOnce(&Job) -> bool) -> Option<Ready> {
        let job = self.state.lock().job.take_if(|job| accept(job))?;
        Some(Ready { node: self.clone(), job })
    }

    fn is_blocked(&self) -> bool {
        self.blockers() > 0
    }

    fn release_successors(
        &self,
        outcome: Result<Option<TaskProfile>, Failure>,
        tasks: &mut Vec<Ready>,
        gates: &mut Vec<Arc<Self>>,
    ) {
        let successors = {
            let mut state = self.state.lock();
            state.outcome = Some(outcome);
            self.finished.store(true, Ordering::Release);
            std::mem::take(&mut state.successors)
        };
        self.changed.notify_all();
        for node in successors {
            match node.remove_blocker() {
                Next::Nothing => {}
                Next::Run(ready) => tasks.push(ready),
                Next::PassGate => gates.push(node),
            }
        }
    }

    /// If that was the last blocker of the host's node, this wakes the host.
    fn remove_blocker(self: &Arc<Self>) -> Next {
        if self.blockers.fetch_sub(1, Ordering::AcqRel) > 1 {
            return Next::Nothing;
        }
        let mut state = self.state.lock();
        if let Some(job) = state.job.take() {
            Next::Run(Ready { node: self.clone(), job })
        } else if state.is_gate {
            Next::PassGate
        } else {
            self.changed.notify_all();
            Next::Nothing
        }
    }
}
