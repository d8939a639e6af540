//! A snapshot of the process's variables, and what they say about the job around it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

/// Variables with which vendors' drivers hide devices.
const DEVICE_FILTERS: [&str; 7] = [
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",
    "POCL_DEVICES",
];

/// Variables that Slurm, PBS and LSF set within a job.
const BATCH_JOB_IDS: [&str; 3] = ["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];

/// Variables in which MPI launchers and `srun` give a process its rank.
const RANKS: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

/// Variables in which MPI launchers name one launch.
const MPI_LAUNCH_IDS: [&str; 3] = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID"];

/// Environment variables by name. Code reads this instead of the process's, so tests can supply it.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, OsString>);

/// Leaves the variables out, because their values may be secrets.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Environment").finish_non_exhaustive()
    }
}

impl<N: Into<String>, V: Into<OsString>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl Environment {
    pub fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value)))
            .collect()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_os_str()))
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// Returns the value of a variable that is set, even to nothing.
    pub fn raw(&self, name: &str) -> Option<&OsStr> {
        self.0.get(name).map(OsString::as_os_str)
    }

    /// Returns the value of a variable that is set and not empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.raw(name).filter(|value| !value.is_empty())
    }

    /// Returns the value of the first of these variables that has one.
    fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name)?.to_str())
    }

    /// Returns `NAME=value` for those of `names` that are set.
    pub fn assignments(&self, names: &[&str]) -> Vec<String> {
        names
            .iter()
            .filter_map(|name| Some(format!("{name}={}", self.raw(name)?.display())))
            .collect()
    }

    /// Returns `NAME=value` for each variable with which a driver may be hiding devices.
    pub fn device_filters(&self) -> Vec<String> {
        let mut filters = self.assignments(&DEVICE_FILTERS);
        filters.retain(|filter| {
            !matches!(filter.as_str(), "NVIDIA_VISIBLE_DEVICES=all" | "NVIDIA_VISIBLE_DEVICES=void")
        });
        filters
    }

    /// Tells whether this process may have been granted only some of the node's devices.
    pub fn may_hide_devices(&self) -> bool {
        !self.device_filters().is_empty() || self.first(&BATCH_JOB_IDS).is_some()
    }

    /// Tells whether Slurm runs this process on a node just before or after a job.
    pub fn is_slurm_prolog_or_epilog(&self) -> bool {
        matches!(self.first(&["SLURM_SCRIPT_CONTEXT"]), Some("prolog_slurmd" | "epilog_slurmd"))
    }

    /// Returns this process's rank under an MPI launcher or `srun`.
    pub fn rank(&self) -> Option<usize> {
        self.first(&RANKS)?.parse().ok()
    }

    /// Returns a name that all the ranks of one launch share, and no other launch has.
    pub fn launch(&self) -> Option<String> {
        if let Some(launch) = self.first(&MPI_LAUNCH_IDS) {
            return Some(launch.into());
        }
        let job = self.first(&["SLURM_JOB_ID"])?;
        let step = self.first(&["SLURM_STEP_ID"])?;
        Some(format!("{job}.{step}"))
    }
}
