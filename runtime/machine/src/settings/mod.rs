//! Every setting in one value, whichever of a flag, a variable or the config file gave it.

mod config;
mod environment;
mod index_list;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::time::Duration;

pub use config::apply as apply_config;
pub use config::load;
pub use environment::Environment;
pub use index_list::IndexList;

/// More workers than this are taken for a mistake.
const WORKER_LIMIT: usize = 4096;

/// A setting whose value cannot be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name}: {problem}")]
pub struct SettingError {
    name: String,
    problem: String,
}

impl SettingError {
    pub fn new(name: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { name: name.into(), problem: problem.into() }
    }

    /// With one more sentence.
    pub fn and(self, sentence: &str) -> Self {
        Self { problem: format!("{}. {sentence}", self.problem), ..self }
    }
}

/// What the runtime and the commands may use and how. Settings go by the names of their
/// `STARPU_*` variables, which `docs/settings.md` lists.
///
/// ```
/// let settings = starpu_runtime::Settings::from_env()?.with("STARPU_NCPU", "2")?;
/// # Ok::<(), starpu_runtime::SettingError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub environment: Environment,
    pub config_file: Option<PathBuf>,
    pub cpu_workers: Option<usize>,
    pub reserved_cpus: usize,
    pub main_thread_bind: bool,
    pub threads_per_core: Option<usize>,
    pub worker_pus: Option<IndexList>,
    pub worker_cores: Option<IndexList>,
    pub ignore_cpu_mask: bool,
    pub unbound_workers: bool,
    pub opencl_workers: Option<usize>,
    pub worker_devices: Option<IndexList>,
    pub opencl_on_cpus: bool,
    pub opencl_only_on_cpus: bool,
    pub device_memory_mib: Option<usize>,
    pub device_memory_mib_by_index: BTreeMap<usize, usize>,
    pub copy_on_cpu_devices: bool,
    pub pipeline: Option<usize>,
    pub blocking_copies: bool,
    pub blocking_opencl_copies: bool,
    pub scheduler: Option<String>,
    pub trace: bool,
    pub program_dir: Option<PathBuf>,
    pub force_calibration: bool,
    pub silent: bool,
    pub use_numa: bool,
    pub hwloc_input: Option<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub home: Option<PathBuf>,
    pub model_dir: Option<PathBuf>,
    pub model_path: Vec<PathBuf>,
    pub hostname: Option<String>,
    pub mpi_hostnames: Vec<String>,
    pub extra_drivers: Vec<PathBuf>,
    pub timeout: Option<Duration>,
}

impl Settings {
    /// The defaults, changed by this process's `STARPU_*` variables.
    pub fn from_env() -> Result<Self, SettingError> {
        Self::default().with_environment(Environment::of_process())
    }

    /// Changes one setting, as its variable would.
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Result<Self, SettingError> {
        match self.set(name, value.as_ref()) {
            Ok(true) => Ok(self),
            Ok(false) => Err(SettingError::new(name, "there is no such setting")),
            Err(problem) => Err(SettingError::new(name, problem)),
        }
    }

    fn with_environment(mut self, environment: Environment) -> Result<Self, SettingError> {
        for (name, value) in environment.iter() {
            // StarPU has many more variables, which are no mistake.
            if name != "STARPU_NCPUS" || environment.raw("STARPU_NCPU").is_none() {
                self.set(name, value).map_err(|problem| SettingError::new(name, problem))?;
            }
        }
        Ok(Self { environment, ..self })
    }

    /// Returns whether `name` is a setting.
    fn set(&mut self, name: &str, value: &OsStr) -> Result<bool, String> {
        let Some(key) = name.strip_prefix("STARPU_") else { return Ok(false) };
        let text = value.to_string_lossy();
        let text = text.trim();
        let number = || whole_number(text, usize::MAX >> 21);
        let workers = || whole_number(text, WORKER_LIMIT);
        let switch = || {
            number()
                .map(|number| number > 0)
                .map_err(|_| format!("{text:?} is not a switch; write 1 or 0"))
        };
        let path = || (!value.is_empty()).then(|| PathBuf::from(value));
        let word = || (!text.is_empty()).then(|| text.to_owned());
        match key {
            "NCPU" | "NCPUS" => self.cpu_workers = Some(workers()?),
            "RESERVE_NCPU" => self.reserved_cpus = workers()?,
            "MAIN_THREAD_BIND" => self.main_thread_bind = switch()?,
            "NTHREADS_PER_CORE" => self.threads_per_core = Some(workers()?),
            "WORKERS_CPUID" => self.worker_pus = IndexList::parse(text)?,
            "WORKERS_COREID" => self.worker_cores = IndexList::parse(text)?,
            "WORKERS_GETBIND" => self.ignore_cpu_mask = !switch()?,
            "WORKERS_NOBIND" => self.unbound_workers = switch()?,
            "NOPENCL" => self.opencl_workers = Some(workers()?),
            "WORKERS_OPENCLID" => self.worker_devices = IndexList::parse(text)?,
            "OPENCL_ON_CPUS" => self.opencl_on_cpus = switch()?,
            "OPENCL_ONLY_ON_CPUS" => self.opencl_only_on_cpus = switch()?,
            "LIMIT_OPENCL_MEM" => self.device_memory_mib = Some(number()?),
            "OPENCL_ZERO_COPY" => self.copy_on_cpu_devices = !switch()?,
            "OPENCL_PIPELINE" => self.pipeline = Some(workers()?),
            "DISABLE_ASYNCHRONOUS_COPY" => self.blocking_copies = switch()?,
            "DISABLE_ASYNCHRONOUS_OPENCL_COPY" => self.blocking_opencl_copies = switch()?,
            // Checked when a runtime starts: the commands must work beside StarPU's other names.
            "SCHED" => self.scheduler = word(),
            "TRACE" => self.trace = switch()?,
            "OPENCL_PROGRAM_DIR" => self.program_dir = path(),
            "BUS_CALIBRATE" => self.force_calibration = switch()?,
            "SILENT" => self.silent = switch()?,
            "USE_NUMA" => self.use_numa = switch()?,
            "HWLOC_INPUT" => self.hwloc_input = path(),
            "SYSROOT" => self.sysroot = path(),
            "HOME" => self.home = path(),
            "PERF_MODEL_DIR" => self.model_dir = path(),
            "PERF_MODEL_PATH" => {
                let entries = text.split([':', ',']).filter(|entry| !entry.is_empty());
                self.model_path = entries.map(Into::into).collect();
            }
            "HOSTNAME" | "MPI_HOSTNAMES" if text.contains('/') => {
                return Err(format!("{text:?} cannot be part of a file name; remove the /"));
            }
            "HOSTNAME" => self.hostname = word(),
            "MPI_HOSTNAMES" => {
                self.mpi_hostnames = text.split_whitespace().map(Into::into).collect()
            }
            "ICD" => {
                let libraries = std::env::split_paths(value);
                self.extra_drivers =
                    libraries.filter(|path| !path.as_os_str().is_empty()).collect();
            }
            "TIMEOUT" => self.timeout = Some(crate::units::parse::duration(text)?),
            _ => {
                let index = key.strip_prefix("LIMIT_OPENCL_").and_then(|k| k.strip_suffix("_MEM"));
                let Some(Ok(index)) = index.map(str::parse) else { return Ok(false) };
                self.device_memory_mib_by_index.insert(index, number()?);
            }
        }
        Ok(true)
    }

    /// How long a driver or a kernel may go without answering.
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Duration::from_secs(10))
    }
}

/// Whether `STARPU_SILENT` asks for no progress and no notes.
pub fn is_silent(settings: &Settings) -> bool {
    settings.silent
}

/// As in StarPU, an empty value is 0.
fn whole_number(text: &str, limit: usize) -> Result<usize, String> {
    match if text.is_empty() { Ok(0) } else { text.parse() } {
        Ok(number) if number <= limit => Ok(number),
        Ok(_) => Err(format!("{text} is above the limit of {limit}")),
        Err(_) => Err(format!("{text:?} is not a whole number of 0 or more; correct or unset it")),
    }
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
