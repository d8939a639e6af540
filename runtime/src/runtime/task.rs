//! Describing a task, submitting it, and waiting for it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use bytemuck::Pod;

use super::data::Data;
use super::eligibility;
use super::shared::Shared;
use super::thread_role::check_may_wait_for_tasks;
use crate::dataflow::{Access, Codelet, Job, Mode, Node, Reduction, Storage, find_conflict};
use crate::error::Error;
use crate::profile::TaskProfile;
use crate::worker::WorkerId;

/// A task being described. Its data is numbered from 0, in the order it is added.
#[must_use = "a task does nothing until it is submitted"]
pub struct TaskBuilder<'a> {
    runtime: &'a Arc<Shared>,
    job: Job,
    /// A mistake in the description, which only `submit` can report.
    mistake: Option<Error>,
}

impl<'a> TaskBuilder<'a> {
    #[inline]
    pub(super) fn new(runtime: &'a Arc<Shared>, codelet: &Codelet) -> Self {
        Self { runtime, job: Job::new(codelet.clone(), runtime.started_at), mistake: None }
    }

    /// Adds data that the task reads.
    pub fn read<T: Pod>(self, data: &Data<T>) -> Self {
        self.add_data(data, Mode::Read)
    }

    /// Adds data that the task writes in full. Its old values are not brought, so any element
    /// that the task skips is left with an arbitrary one.
    pub fn write<T: Pod>(self, data: &Data<T>) -> Self {
        self.add_data(data, Mode::Write)
    }

    /// Adds data that the task reads and changes.
    pub fn read_write<T: Pod>(self, data: &Data<T>) -> Self {
        self.add_data(data, Mode::ReadWrite)
    }

    /// Adds data that the task reads and changes, where the order does not matter. Tasks that
    /// commute on the same piece run one at a time, each as soon as its other data is ready.
    pub fn commute<T: Pod>(self, data: &Data<T>) -> Self {
        self.add_data(data, Mode::Commute)
    }

    /// Adds data that the task contributes to. Tasks of one reduction into the same piece run side
    /// by side.
    ///
    /// The codelet gets its worker's partial result to write, in place of the data, and must
    /// combine its own contribution into that. The data's next other user finds them all combined
    /// with the old values.
    pub fn reduce<T: Pod>(self, data: &Data<T>, reduction: &Reduction<T>) -> Self {
        self.add_data(data, Mode::Reduce(reduction.operator.clone()))
    }

    /// Adds space for `count` elements that is this task's alone, and is never moved. It is
    /// allocated when the task is about to run, and the task fails if it cannot be.
    pub fn scratch<T: Pod>(mut self, count: usize) -> Self {
        match Storage::scratch::<T>(count) {
            Ok(storage) => self.job.inputs.add(Access {
                rect: storage.whole.clone(),
                storage: Arc::new(storage),
                mode: Mode::Write,
            }),
            Err(mistake) => self.mistake = Some(mistake),
        }
        self
    }

    /// Gives the codelet a value, such as a factor.
    pub fn value(mut self, value: impl Any + Send) -> Self {
        self.job.inputs.value = Some(Box::new(value));
        self
    }

    /// Sets the priority, which is 0 by default. Among ready tasks, a higher one runs first.
    pub fn priority(mut self, priority: i32) -> Self {
        self.job.priority = priority;
        self
    }

    /// Runs the task on this worker only.
    pub fn on(mut self, worker: WorkerId) -> Self {
        self.job.eligible.tie_to(worker.index());
        self
    }

    /// Queues the task behind the earlier ones whose data it shares. It returns at once, unless so
    /// many tasks are unfinished that some must end first (`STARPU_LIMIT_MAX_SUBMITTED_TASKS`).
    #[inline]
    pub fn submit(mut self) -> Result<Task, Error> {
        self.check_data()?;
        eligibility::settle(&mut self.job, self.runtime)?;
        self.job.submitted_at = Instant::now();
        let number = self.runtime.pending.count_submitted();
        let node = Node::new();
        node.link(&self.job.inputs.accesses, &self.runtime.link_lock);
        if let Some(ready) = node.start(self.job) {
            self.runtime.dispatcher.push(ready);
        }
        self.runtime.throttle.admit(number, self.runtime);
        Ok(Task(node))
    }

    /// Submits the task and waits for it.
    pub fn run(self) -> Result<TaskProfile, Error> {
        check_may_wait_for_tasks()?;
        self.submit()?.wait()
    }

    fn add_data<T: Pod>(mut self, data: &Data<T>, mode: Mode) -> Self {
        if !data.belongs_to(self.runtime) {
            self.mistake = Some(Error::Misuse("the data belongs to another runtime".into()));
        }
        self.job.inputs.add(data.access(mode));
        self
    }

    /// Refuses data that the graph could not order, or that would give the codelet two references
    /// to an element that it writes.
    fn check_data(&self) -> Result<(), Error> {
        if let Some(mistake) = &self.mistake {
            return Err(mistake.clone());
        }
        match find_conflict(&self.job.inputs.accesses) {
            Some((first, second)) => Err(Error::Misuse(format!(
                "data {first} and {second} overlap and one is written; add it once, with `read_write`"
            ))),
            None => Ok(()),
        }
    }
}

/// A submitted task. Dropping this does not cancel it.
#[derive(Clone)]
pub struct Task(Arc<Node>);

impl Task {
    /// Waits until the task has run or failed. While the runtime is paused, that is until another
    /// thread resumes it.
    pub fn wait(&self) -> Result<TaskProfile, Error> {
        check_may_wait_for_tasks()?;
        Ok(self
            .0
            .wait()
            .map_err(|failure| failure.receive())?
            .expect("a task that ran has a profile"))
    }

    /// Tells whether the task has run or failed.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Task")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
