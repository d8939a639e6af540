//! The settings that a runtime starts with.

use std::ffi::OsStr;
use std::fmt;

use starpu_machine::settings as machine;

/// What a runtime may use, and how. Settings go by the names of their `STARPU_*` variables, which
/// `docs/settings.md` lists.
///
/// ```
/// let settings = starpu_runtime::Settings::from_env()?.cpu_workers(2).with("STARPU_TRACE", "1")?;
/// # Ok::<(), starpu_runtime::SettingError>(())
/// ```
#[derive(Clone, Default)]
pub struct Settings(pub(crate) machine::Settings);

impl Settings {
    /// Returns the defaults, changed by this process's `STARPU_*` variables.
    pub fn from_env() -> Result<Self, SettingError> {
        machine::Settings::from_env().map(Self).map_err(SettingError::from_machine)
    }

    /// Changes one setting, as its variable would.
    pub fn with(self, name: &str, value: impl AsRef<OsStr>) -> Result<Self, SettingError> {
        self.0.with(name, value).map(Self).map_err(SettingError::from_machine)
    }

    /// Sets the number of CPU workers, as `STARPU_NCPU` does.
    #[must_use]
    pub fn cpu_workers(mut self, count: usize) -> Self {
        self.0.cpu_workers = Some(count);
        self
    }

    /// Sets the most OpenCL devices to use, as `STARPU_NOPENCL` does. With 0, no OpenCL driver is
    /// loaded.
    #[must_use]
    pub fn opencl_workers(mut self, count: usize) -> Self {
        self.0.opencl_workers = Some(count);
        self
    }

    /// Sets the most CUDA cards to use, as `STARPU_NCUDA` does. With 0, CUDA is not loaded.
    #[must_use]
    pub fn cuda_devices(mut self, count: usize) -> Self {
        self.0.cuda.device_count = Some(count);
        self
    }

    /// Chooses the scheduler, as `STARPU_SCHED` does.
    #[must_use]
    pub fn scheduler(mut self, scheduler: Scheduler) -> Self {
        self.0.scheduler = Some(scheduler.name().into());
        self
    }

    /// Refuses the counts of workers that their variables would not take.
    pub(crate) fn check_counts(&self) -> Result<(), SettingError> {
        let counts = [
            ("STARPU_NCPU", self.0.cpu_workers),
            ("STARPU_NOPENCL", self.0.opencl_workers),
            ("STARPU_NCUDA", self.0.cuda.device_count),
        ];
        for (name, count) in counts {
            Self::default().with(name, count.unwrap_or(0).to_string())?;
        }
        Ok(())
    }

    pub(crate) fn chosen_scheduler(&self) -> Result<Scheduler, SettingError> {
        let Some(name) = &self.0.scheduler else { return Ok(Scheduler::default()) };
        [Scheduler::Eager, Scheduler::Lws, Scheduler::Dmda]
            .into_iter()
            .find(|known| known.name() == name)
            .ok_or_else(|| {
                let problem = format!("there is no scheduler {name:?}; use eager, lws or dmda");
                SettingError::new("STARPU_SCHED", problem)
            })
    }

    /// Returns the limit on unfinished tasks, if one is set. StarPU's -1 for no limit becomes 0.
    pub(crate) fn task_limit(&self) -> Result<Option<u64>, SettingError> {
        let Some(text) = &self.0.task_limit else { return Ok(None) };
        let limit: i64 = text.parse().map_err(|_| {
            let problem = format!("{text:?} is not a number of tasks; give one, or 0 for no limit");
            SettingError::new("STARPU_LIMIT_MAX_SUBMITTED_TASKS", problem)
        })?;
        Ok(Some(limit.try_into().unwrap_or(0)))
    }
}

/// How ready tasks are given to workers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// The first idle worker that can run a task takes it.
    #[default]
    Eager,
    /// Each task goes to the worker that should finish it first, counting its queue and the copies.
    Dmda,
    /// A worker keeps the tasks that its own have released, and an idle one steals from its
    /// neighbours.
    Lws,
}

impl Scheduler {
    fn name(self) -> &'static str {
        match self {
            Self::Eager => "eager",
            Self::Dmda => "dmda",
            Self::Lws => "lws",
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A setting whose value cannot be used. Its text names the setting and says what to change.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SettingError {
    message: String,
}

impl SettingError {
    pub(crate) fn new(name: &str, problem: String) -> Self {
        Self::from_machine(machine::SettingError::new(name, problem))
    }

    pub(crate) fn from_machine(error: machine::SettingError) -> Self {
        Self { message: error.to_string() }
    }
}
