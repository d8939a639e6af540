//! Describing a task, submitting it, and waiting for it.

use std::any::{Any, type_name};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use crate::graph::Node;
use crate::grid::Rect;
use crate::runtime::Shared;
use crate::storage::{Access, Mode, Storage};
use crate::{Codelet, Data, Error, TaskProfile, coherence, worker};
use starpu_machine::inventory::WorkerId;
use starpu_machine::units::size;

const ACCESS_LIMIT: usize = 64;

/// The workers that may run a task.
#[derive(Clone, Copy)]
pub(crate) struct Eligible {
    pub cpus: bool,
    /// A bit for each device's worker.
    pub devices: u64,
    pub only: Option<usize>,
}

pub(crate) struct Job {
    pub codelet: Codelet,
    pub accesses: Vec<Access>,
    value: Option<Box<dyn Any + Send>>,
    pub priority: i32,
    pub eligible: Eligible,
    pub submitted: Instant,
    /// What `dmda` expects it to add to its worker's day.
    pub expected: Duration,
}

impl Job {
    pub fn access(&self, index: usize) -> Result<&Access, Error> {
        self.accesses.get(index).ok_or_else(|| {
            Error::Misuse(format!(
                "the task has no data {index}: it was submitted with {}",
                self.accesses.len()
            ))
        })
    }

    pub fn value<V: 'static>(&self) -> Result<&V, Error> {
        let value = self.value.as_ref().and_then(|value| value.downcast_ref());
        value.ok_or_else(|| {
            Error::Misuse(format!("the task was not given a value of type {}", type_name::<V>()))
        })
    }
}

/// A task being described. Its data is numbered from 0, in the order it is added.
#[must_use = "a task does nothing until it is submitted"]
pub struct TaskBuilder<'a> {
    runtime: &'a Arc<Shared>,
    job: Job,
    foreign_data: bool,
}

impl<'a> TaskBuilder<'a> {
    pub(crate) fn new(runtime: &'a Arc<Shared>, codelet: &Codelet) -> Self {
        let eligible = Eligible { cpus: false, devices: 0, only: None };
        let job = Job {
            codelet: codelet.clone(),
            accesses: Vec::new(),
            value: None,
            priority: 0,
            eligible,
            submitted: runtime.started,
            expected: Duration::ZERO,
        };
        Self { runtime, job, foreign_data: false }
    }

    fn with<T: Pod>(mut self, data: &Data<T>, mode: Mode) -> Self {
        self.foreign_data |= !Arc::ptr_eq(&data.runtime, self.runtime);
        self.job.accesses.push(data.access(mode));
        self
    }

    /// Adds data that the task reads.
    pub fn read<T: Pod>(self, data: &Data<T>) -> Self {
        self.with(data, Mode::Read)
    }

    /// Adds data that the task writes in full. Its old values are not brought, so any element
    /// that the task skips is left with an arbitrary one.
    pub fn write<T: Pod>(self, data: &Data<T>) -> Self {
        self.with(data, Mode::Write)
    }

    /// Adds data that the task reads and changes.
    pub fn read_write<T: Pod>(self, data: &Data<T>) -> Self {
        self.with(data, Mode::ReadWrite)
    }

    /// Adds space for `count` elements that is this task's alone, and is never moved.
    pub fn scratch<T: Pod>(mut self, count: usize) -> Self {
        let storage = Arc::new(Storage::new::<T>(&[], 1, count, count));
        self.job.accesses.push(Access {
            storage,
            rect: Rect { rows: 0..1, columns: 0..count },
            mode: Mode::Write,
        });
        self
    }

    /// Gives the codelet a value, such as a factor.
    pub fn value(mut self, value: impl Any + Send) -> Self {
        self.job.value = Some(Box::new(value));
        self
    }

    /// Among ready tasks, a higher priority runs first. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.job.priority = priority;
        self
    }

    /// Runs the task on this worker only.
    pub fn on(mut self, worker: WorkerId) -> Self {
        self.job.eligible.only = Some(worker.0);
        self
    }

    /// Queues the task behind the earlier ones whose data it shares, and returns at once.
    pub fn submit(mut self) -> Result<Task, Error> {
        self.check_data()?;
        self.job.eligible = self.eligible().map_err(|reason| Error::NoWorker {
            codelet: self.job.codelet.0.name.to_string(),
            reason,
        })?;
        self.job.submitted = Instant::now();
        self.runtime.submitted.0.fetch_add(1, Ordering::SeqCst);
        let node = Node::new();
        node.link(&self.job.accesses, &self.runtime.order);
        node.arm(self.job).into_iter().for_each(|ready| self.runtime.scheduler.push(ready));
        Ok(Task(node))
    }

    /// Submits the task and waits for it.
    pub fn run(self) -> Result<TaskProfile, Error> {
        worker::refuse_to_wait_in_a_task()?;
        self.submit()?.wait()
    }

    fn check_data(&self) -> Result<(), Error> {
        let accesses = &self.job.accesses;
        if self.foreign_data {
            return Err(Error::Misuse("the data belongs to another runtime".into()));
        } else if accesses.len() > ACCESS_LIMIT {
            return Err(Error::Misuse(format!(
                "a task takes at most {ACCESS_LIMIT} pieces of data"
            )));
        }
        for (second, b) in accesses.iter().enumerate() {
            let clash = |a: &Access| {
                Arc::ptr_eq(&a.storage, &b.storage)
                    && a.rect.overlaps(&b.rect)
                    && (a.writes() || b.writes())
            };
            if let Some(first) = accesses[..second].iter().position(clash) {
                return Err(Error::Misuse(format!(
                    "data {first} and {second} overlap and one is written; add it once, with `read_write`"
                )));
            }
        }
        Ok(())
    }

    fn eligible(&self) -> Result<Eligible, String> {
        let (runtime, codelet, only) = (self.runtime, &self.job.codelet.0, self.job.eligible.only);
        let (devices, workers) = (runtime.devices.len(), runtime.workers.len());
        let cpus = codelet.cpu.is_some()
            && only.map_or(workers > devices, |only| (devices..workers).contains(&only));
        let asked = (0..devices)
            .filter(|&device| codelet.opencl.is_some() && only.is_none_or(|only| only == device));
        let roomy = asked.filter(|&device| {
            coherence::windows(&self.job.accesses, &runtime.devices[device]).is_some()
        });
        let eligible =
            Eligible { cpus, devices: roomy.fold(0, |set, device| set | 1 << device), only };
        if cpus || eligible.devices != 0 {
            return Ok(eligible);
        }
        let on_cpus = match (&codelet.cpu, only) {
            (None, _) => "it has no CPU implementation",
            (_, Some(_)) => "the worker asked for is not a CPU worker",
            _ => "there is no CPU worker (see STARPU_NCPU)",
        };
        let on_devices = match &codelet.opencl {
            None => "it has no OpenCL implementation".into(),
            _ if devices == 0 => format!("there is no OpenCL worker ({})", runtime.why_no_device),
            _ if only.is_some_and(|only| only >= devices) => {
                "the worker asked for is not an OpenCL worker".into()
            }
            _ => {
                let bytes = self.job.accesses.iter().map(|access| access.span().len() as u64).sum();
                format!(
                    "its {} of data fit no device (split it, or raise STARPU_LIMIT_OPENCL_MEM)",
                    size(bytes)
                )
            }
        };
        Err(format!("{on_cpus}, and {on_devices}"))
    }
}

/// A submitted task. Dropping this does not cancel it.
#[derive(Clone)]
pub struct Task(Arc<Node>);

impl Task {
    /// Waits until the task has run or failed. While the runtime is paused, that is until another
    /// thread resumes it.
    pub fn wait(&self) -> Result<TaskProfile, Error> {
        worker::refuse_to_wait_in_a_task()?;
        loop {
            if let Some(outcome) = self.0.wait(Duration::from_secs(3600)) {
                return outcome;
            }
        }
    }

    /// Whether it has run or failed.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Task")
            .field("finished", &self.is_finished())
            .finish_non_exhaustive()
    }
}
