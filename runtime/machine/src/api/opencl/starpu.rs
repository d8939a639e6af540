//! What StarPU does with OpenCL devices: their order, which of them it counts, and its variables.

use std::cmp::Ordering;

use super::loader::Loader;
use crate::api::{
    Api, CoreSharing, DeviceInfo, DeviceKind, Exclusion, ListedPlatform, PlatformInfo, WorkerLimits,
};
use crate::settings::Settings;

/// SOCL is StarPU itself, presented as an OpenCL platform on top of the real ones.
const SOCL_PLATFORM: &str = "SOCL Platform";

/// StarPU takes the platforms in the loader's order. ocl-icd puts first the platform with the most
/// GPUs, and breaks a tie by the most CPUs and then by the most devices.
pub(super) fn compare_platforms(
    first: &ListedPlatform,
    second: &ListedPlatform,
    settings: &Settings,
) -> Ordering {
    if !Loader::sorts_platforms(settings) {
        return Ordering::Equal;
    }
    let more_first = |kind| count_of(second, kind).cmp(&count_of(first, kind));
    more_first(DeviceKind::Gpu)
        .then(more_first(DeviceKind::Cpu))
        .then(second.devices.len().cmp(&first.devices.len()))
}

/// A simulator claims to be of every kind, so the loader counts it as each.
fn count_of(platform: &ListedPlatform, kind: DeviceKind) -> usize {
    let kinds = platform.devices.iter().map(|device| device.info.kind);
    kinds.filter(|&found| found == kind || found == DeviceKind::Simulator).count()
}

pub(super) fn exclusion(
    device: &DeviceInfo,
    platform: &PlatformInfo,
    settings: &Settings,
) -> Option<Exclusion> {
    if device.kind == DeviceKind::Custom || !device.compiler || platform.name == SOCL_PLATFORM {
        return Some(Exclusion::NotProgrammable);
    }
    if !device.available {
        return Some(Exclusion::Unavailable);
    }
    let only_cpus = settings.opencl_only_on_cpus;
    let allows_cpus = settings.opencl_on_cpus || only_cpus;
    match device.kind {
        DeviceKind::Cpu if !allows_cpus => Some(Exclusion::CpuIsOptIn),
        DeviceKind::Gpu | DeviceKind::Accelerator if only_cpus => Some(Exclusion::NotACpu),
        _ => None,
    }
}

pub(super) fn worker_limits(settings: &Settings) -> WorkerLimits<'_> {
    WorkerLimits {
        count: settings.opencl_workers,
        count_variable: "STARPU_NOPENCL",
        list: settings.worker_devices.as_ref(),
        list_variable: "STARPU_WORKERS_OPENCLID",
        workers_per_device: None,
        core_sharing: CoreSharing::WithinDevice,
    }
}

/// StarPU takes an OpenCL device for the CUDA device that has the same number, whatever it is.
pub(super) fn yields_to(ordinal: usize, driven: &[(Api, usize)]) -> Option<Exclusion> {
    driven.contains(&(Api::Cuda, ordinal)).then_some(Exclusion::NumberTaken(Api::Cuda, ordinal))
}

/// As in StarPU, the limit for all devices wins over the limit for one.
pub(super) fn memory_limit_mib(ordinal: usize, settings: &Settings) -> Option<usize> {
    settings.device_memory_mib.or(settings.device_memory_mib_by_index.get(&ordinal).copied())
}
