//! StarPU's variables for CUDA devices. It counts every device that CUDA shows, in CUDA's order.

use crate::api::{CoreSharing, WorkerLimits};
use crate::settings::Settings;

pub(super) fn worker_limits(settings: &Settings) -> WorkerLimits<'_> {
    let cuda = &settings.cuda;
    WorkerLimits {
        count: cuda.device_count,
        count_variable: "STARPU_NCUDA",
        list: cuda.devices.as_ref(),
        list_variable: "STARPU_WORKERS_CUDAID",
        workers_per_device: Some(cuda.workers_per_device.unwrap_or(1)),
        core_sharing: if cuda.thread_per_worker {
            CoreSharing::None
        } else if cuda.one_thread_for_all {
            CoreSharing::AllDevices
        } else {
            CoreSharing::WithinDevice
        },
    }
}

/// As in StarPU, the limit for all devices wins over the limit for one.
pub(super) fn memory_limit_mib(ordinal: usize, settings: &Settings) -> Option<usize> {
    settings.cuda.memory_mib.or(settings.cuda.memory_mib_by_index.get(&ordinal).copied())
}
