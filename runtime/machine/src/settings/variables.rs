//! The settings, and the `STARPU_*` variable that sets each.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

use super::environment::Environment;
use super::error::{SettingError, ValueError};
use super::index_list::IndexList;
use super::starpu_build::BuildChoice;
use super::value::Value;
use crate::api_name::Api;
use crate::finding_code::Code;

/// What the name of every setting starts with.
pub(super) const PREFIX: &str = "STARPU_";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// With no persistence daemon, NVIDIA's driver takes 25 to 30 s to start eight cards.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(40);

/// What the runtime and the commands may use, and how. `docs/settings.md` explains each variable.
///
/// Every field is named so that its default is `false`, zero or empty.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The variables that the settings were read from, with all the others of the process.
    pub environment: Environment,
    /// The config file that was read, if any.
    pub config_file: Option<PathBuf>,

    // How many workers there are, and where they are bound.
    pub cpu_workers: Option<usize>,
    pub reserved_cpus: usize,
    pub main_thread_bind: bool,
    pub main_thread_pu: Option<usize>,
    pub main_thread_core: Option<usize>,
    pub threads_per_core: Option<usize>,
    pub worker_pus: Option<IndexList>,
    pub worker_cores: Option<IndexList>,
    pub ignore_cpu_mask: bool,
    pub unbound_workers: bool,

    // Which devices are used.
    /// Read this through [`Self::uses`], since an empty list means every API.
    pub apis: Vec<Api>,
    pub cuda: CudaSettings,
    pub opencl_workers: Option<usize>,
    pub worker_devices: Option<IndexList>,
    pub opencl_on_cpus: bool,
    pub opencl_only_on_cpus: bool,
    pub device_memory_mib: Option<usize>,
    pub device_memory_mib_by_index: BTreeMap<usize, usize>,
    pub extra_drivers: Vec<PathBuf>,
    /// Read this through [`Self::timeout`], which supplies the default.
    pub timeout: Option<Duration>,

    // How the task runtime works.
    pub copy_on_cpu_devices: bool,
    pub pipeline: Option<usize>,
    pub blocking_copies: bool,
    pub blocking_opencl_copies: bool,
    /// Only a starting runtime checks this name, because the commands must work in an environment
    /// that is set up for any of StarPU's schedulers.
    pub scheduler: Option<String>,
    /// How many tasks may be unfinished before a submitter waits, where 0 stands for any number.
    /// As with `scheduler`, only a starting runtime checks this.
    pub task_limit: Option<String>,
    pub trace: bool,
    pub program_dir: Option<PathBuf>,

    // Where the sampling files are, and what goes into them.
    pub force_calibration: bool,
    pub use_numa: bool,
    pub starpu_build: Option<BuildChoice>,
    pub home: Option<PathBuf>,
    pub model_dir: Option<PathBuf>,
    pub model_path: Vec<PathBuf>,
    pub hostname: Option<String>,
    pub mpi_hostnames: Vec<String>,

    // What a site makes of `doctor`'s findings.
    pub ignored_codes: Vec<Code>,
    pub required_codes: Vec<Code>,

    // Which machine is described, if it is not this one.
    pub hwloc_input: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,

    /// Whether the commands leave out progress and notes.
    pub silent: bool,
}

/// The settings for CUDA workers.
#[derive(Clone, Debug, Default)]
pub struct CudaSettings {
    pub device_count: Option<usize>,
    pub devices: Option<IndexList>,
    pub workers_per_device: Option<usize>,
    pub thread_per_worker: bool,
    pub one_thread_for_all: bool,
    pub pipeline: Option<usize>,
    pub memory_mib: Option<usize>,
    pub memory_mib_by_index: BTreeMap<usize, usize>,
}

/// Whether a name was that of a setting.
#[derive(PartialEq)]
pub(super) enum Name {
    Known,
    Unknown,
}

impl Settings {
    /// Returns the defaults, changed by this process's `STARPU_*` variables.
    pub fn from_env() -> Result<Self, SettingError> {
        Self::default().with_environment(Environment::of_process())
    }

    /// Changes one setting, as its variable would.
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Result<Self, SettingError> {
        match self.set(name, value.as_ref()) {
            Ok(Name::Known) => Ok(self),
            Ok(Name::Unknown) => Err(SettingError::Unknown { name: name.into() }),
            Err(problem) => Err(SettingError::BadValue { name: name.into(), problem }),
        }
    }

    /// Returns how long a driver or a kernel may go without answering.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Returns how long a driver may take to start.
    pub fn start_timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_START_TIMEOUT)
    }

    /// Tells whether devices are to be looked for through this API.
    pub fn uses(&self, api: Api) -> bool {
        self.apis.is_empty() || self.apis.contains(&api)
    }

    pub(super) fn with_environment(
        mut self,
        environment: Environment,
    ) -> Result<Self, SettingError> {
        for (name, value) in environment.iter() {
            let is_overruled = name == "STARPU_NCPUS" && environment.raw("STARPU_NCPU").is_some();
            if is_overruled {
                continue;
            }
            // An unknown name is no mistake here, since StarPU has many more variables than we do.
            self.set(name, value)
                .map_err(|problem| SettingError::BadValue { name: name.into(), problem })?;
        }
        Ok(Self { environment, ..self })
    }

    pub(super) fn set(&mut self, name: &str, value: &OsStr) -> Result<Name, ValueError> {
        let Some(key) = name.strip_prefix(PREFIX) else { return Ok(Name::Unknown) };
        let value = Value::new(value);
        match key {
            "NCPU" | "NCPUS" => self.cpu_workers = Some(value.count()?),
            "RESERVE_NCPU" => self.reserved_cpus = value.count()?,
            "MAIN_THREAD_BIND" => self.main_thread_bind = value.switch()?,
            "MAIN_THREAD_CPUID" => self.main_thread_pu = Some(value.count()?),
            "MAIN_THREAD_COREID" => self.main_thread_core = Some(value.count()?),
            "NTHREADS_PER_CORE" => self.threads_per_core = Some(value.count()?),
            "WORKERS_CPUID" => self.worker_pus = value.index_list()?,
            "WORKERS_COREID" => self.worker_cores = value.index_list()?,
            "WORKERS_GETBIND" => self.ignore_cpu_mask = !value.switch()?,
            "WORKERS_NOBIND" => self.unbound_workers = value.switch()?,
            "API" => self.apis = value.apis()?,
            "NCUDA" => self.cuda.device_count = Some(value.count()?),
            "WORKERS_CUDAID" => self.cuda.devices = value.index_list()?,
            "NWORKER_PER_CUDA" => self.cuda.workers_per_device = Some(value.count()?),
            "CUDA_THREAD_PER_WORKER" => self.cuda.thread_per_worker = value.switch()?,
            "CUDA_THREAD_PER_DEV" => self.cuda.one_thread_for_all = !value.switch()?,
            "CUDA_PIPELINE" => self.cuda.pipeline = Some(value.count()?),
            "LIMIT_CUDA_MEM" => self.cuda.memory_mib = Some(value.mebibytes()?),
            "NOPENCL" => self.opencl_workers = Some(value.count()?),
            "WORKERS_OPENCLID" => self.worker_devices = value.index_list()?,
            "OPENCL_ON_CPUS" => self.opencl_on_cpus = value.switch()?,
            "OPENCL_ONLY_ON_CPUS" => self.opencl_only_on_cpus = value.switch()?,
            "LIMIT_OPENCL_MEM" => self.device_memory_mib = Some(value.mebibytes()?),
            "ICD" => self.extra_drivers = value.paths(),
            "TIMEOUT" => self.timeout = Some(value.duration()?),
            "OPENCL_ZERO_COPY" => self.copy_on_cpu_devices = !value.switch()?,
            "OPENCL_PIPELINE" => self.pipeline = Some(value.count()?),
            "DISABLE_ASYNCHRONOUS_COPY" => self.blocking_copies = value.switch()?,
            "DISABLE_ASYNCHRONOUS_OPENCL_COPY" => self.blocking_opencl_copies = value.switch()?,
            "SCHED" => self.scheduler = value.text(),
            "LIMIT_MAX_SUBMITTED_TASKS" => self.task_limit = value.text(),
            "TRACE" => self.trace = value.switch()?,
            "OPENCL_PROGRAM_DIR" => self.program_dir = value.path(),
            "BUS_CALIBRATE" => self.force_calibration = value.switch()?,
            "USE_NUMA" => self.use_numa = value.switch()?,
            "BUILD" => self.starpu_build = value.starpu_build()?,
            "HOME" => self.home = value.path(),
            "PERF_MODEL_DIR" => self.model_dir = value.path(),
            "PERF_MODEL_PATH" => self.model_path = value.search_path(),
            "HOSTNAME" => self.hostname = value.hostname()?,
            "MPI_HOSTNAMES" => self.mpi_hostnames = value.hostnames()?,
            "IGNORE" => self.ignored_codes = value.codes()?,
            "REQUIRE" => self.required_codes = value.codes()?,
            "HWLOC_INPUT" => self.hwloc_input = value.path(),
            "SYSROOT" => self.sysroot = value.path(),
            "SILENT" => self.silent = value.switch()?,
            _ if let Some(device) = device_of_memory_limit(key, "LIMIT_OPENCL_") => {
                self.device_memory_mib_by_index.insert(device, value.mebibytes()?);
            }
            _ if let Some(device) = device_of_memory_limit(key, "LIMIT_CUDA_") => {
                self.cuda.memory_mib_by_index.insert(device, value.mebibytes()?);
            }
            _ => return Ok(Name::Unknown),
        }
        Ok(Name::Known)
    }
}

/// Returns the `n` of a key such as `LIMIT_OPENCL_n_MEM`.
fn device_of_memory_limit(key: &str, prefix: &str) -> Option<usize> {
    key.strip_prefix(prefix)?.strip_suffix("_MEM")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(variables: &[(&str, &str)]) -> Result<Settings, SettingError> {
        Settings::default().with_environment(variables.iter().copied().collect())
    }

    #[test]
    fn ncpu_wins_over_ncpus_and_empty_means_zero() {
        assert_eq!(from(&[("STARPU_NCPUS", "3")]).unwrap().cpu_workers, Some(3));
        assert_eq!(
            from(&[("STARPU_NCPU", ""), ("STARPU_NCPUS", "3")]).unwrap().cpu_workers,
            Some(0)
        );
    }

    #[test]
    fn a_bad_value_names_its_variable() {
        for (name, value) in
            [("STARPU_NCPU", "-1"), ("STARPU_LIMIT_OPENCL_2_MEM", "x"), ("STARPU_TIMEOUT", "0")]
        {
            assert!(from(&[(name, value)]).unwrap_err().to_string().starts_with(name));
        }
    }
}
