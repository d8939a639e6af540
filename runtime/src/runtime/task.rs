//! Describing a task, submitting it, and waiting for it.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;
use starpu_machine::units;

use super::data::Data;
use super::shared::Shared;
use super::thread_role::check_may_wait_for_tasks;
use crate::dataflow::{
    Access, Codelet, Eligible, Inputs, Job, MAX_ACCESSES, Mode, Node, Storage, fits_on_device,
};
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
    pub(super) fn new(runtime: &'a Arc<Shared>, codelet: &Codelet) -> Self {
        let job = Job {
            codelet: codelet.clone(),
            inputs: Inputs::default(),
            priority: 0,
            // These two are settled by `submit`.
            eligible: Eligible::default(),
            submitted_at: runtime.started_at,
            expected_time: Duration::ZERO,
        };
        Self { runtime, job, mistake: None }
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
        self.job.eligible.only = Some(worker.index());
        self
    }

    /// Queues the task behind the earlier ones whose data it shares. It returns at once, unless so
    /// many tasks are unfinished that some must end first (`STARPU_LIMIT_MAX_SUBMITTED_TASKS`).
    pub fn submit(mut self) -> Result<Task, Error> {
        self.check_data()?;
        self.job.eligible = self.eligible_workers();
        if self.job.eligible.includes_nobody() {
            return Err(Error::NoWorker {
                codelet: self.job.codelet.name().to_string(),
                reason: format!("{}, and {}", self.why_no_cpu(), self.why_no_device()),
            });
        }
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
        let accesses = &self.job.inputs.accesses;
        if accesses.len() > MAX_ACCESSES {
            let message = format!("a task takes at most {MAX_ACCESSES} pieces of data");
            return Err(Error::Misuse(message));
        }
        for (second, access) in accesses.iter().enumerate() {
            let earlier = &accesses[..second];
            if let Some(first) = earlier.iter().position(|other| other.conflicts_with(access)) {
                return Err(Error::Misuse(format!(
                    "data {first} and {second} overlap and one is written; add it once, with \
                     `read_write`"
                )));
            }
        }
        Ok(())
    }

    fn eligible_workers(&self) -> Eligible {
        let Job { codelet, inputs, eligible: Eligible { only, .. }, .. } = &self.job;
        let mut eligible = Eligible { only: *only, ..Eligible::default() };
        if codelet.runs_on_cpus() {
            let cpu_workers = self.runtime.devices.len()..self.runtime.workers.len();
            eligible.cpus = match only {
                Some(worker) => cpu_workers.contains(worker),
                None => !cpu_workers.is_empty(),
            };
        }
        if codelet.runs_on_devices() {
            for (worker, device) in self.runtime.devices.iter().enumerate() {
                let is_allowed = only.is_none_or(|only| only == worker);
                if is_allowed && fits_on_device(&inputs.accesses, device) {
                    eligible.devices |= 1 << worker;
                }
            }
        }
        eligible
    }

    fn why_no_cpu(&self) -> &'static str {
        if !self.job.codelet.runs_on_cpus() {
            "it has no CPU implementation"
        } else if self.job.eligible.only.is_some() {
            "the worker asked for is not a CPU worker"
        } else {
            "there is no CPU worker (see STARPU_NCPU)"
        }
    }

    fn why_no_device(&self) -> String {
        let device_count = self.runtime.devices.len();
        if !self.job.codelet.runs_on_devices() {
            "it has no OpenCL implementation".into()
        } else if device_count == 0 {
            format!("there is no OpenCL worker ({})", self.runtime.why_no_device)
        } else if self.job.eligible.only.is_some_and(|worker| worker >= device_count) {
            "the worker asked for is not an OpenCL worker".into()
        } else {
            let spans = self
                .job
                .inputs
                .accesses
                .iter()
                .map(|access| access.storage.span_of(&access.rect) as u64);
            let size = units::size(spans.fold(0, u64::saturating_add));
            format!("its {size} of data fit no device (split it, or raise STARPU_LIMIT_OPENCL_MEM)")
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
        Ok(self.0.wait()?.expect("a task that ran has a profile"))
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
