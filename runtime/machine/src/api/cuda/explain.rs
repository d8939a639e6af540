//! Says why CUDA shows no device, and how to mend that.

use std::path::Path;

use super::error::{
    COMPAT_NOT_SUPPORTED, INVALID_DEVICE, MPS_FAILURES, NOT_INITIALIZED, NOT_LICENSED,
    OPERATING_SYSTEM, OUT_OF_MEMORY, STUB_LIBRARY, SYSTEM_DRIVER_MISMATCH, SYSTEM_NOT_READY,
    UNKNOWN,
};
use super::loader::LIBRARY_NAME;
use crate::api::{Api, Cause, Driver, DriverProblem, DriverStatus, Listing, Reach, Survey, nvidia};
use crate::finding::{Code, Finding, Fix};
use crate::settings::Settings;
use crate::shell;
use crate::topology::Sysroot;
use crate::topology::pci::{self, Vendor};

pub(super) const PACKAGE: &str = "NVIDIA's CUDA driver library (libcuda1, or nvidia-driver-cuda)";

/// The problem of a library that did not start, if its answer or its files tell the cause.
pub(super) fn problem(
    driver: &Driver,
    listing: &Listing,
    settings: &Settings,
) -> Option<DriverProblem> {
    if driver.status == DriverStatus::Ok {
        return None;
    }
    let file = Path::new(&driver.source);
    let folder = file.parent()?;
    let root = Sysroot::new(settings);
    let not_found = format!("{LIBRARY_NAME}: cannot open shared object file");
    if listing.load_error.as_ref().is_some_and(|error| error.starts_with(&not_found)) {
        return Some(outside_the_search_path(folder));
    }
    let mismatch = || nvidia::version_mismatch(file, driver.status, &root);
    let failed = |code, cause: &str, fix: String| {
        let error = listing.error.as_deref().unwrap_or_default();
        DriverProblem::new(DriverStatus::Failed, format!("{cause} ({error})"), fix).coded(code)
    };
    match listing.error_code {
        Some(STUB_LIBRARY) => Some(DriverProblem::new(
            DriverStatus::NoDevices,
            "is the toolkit's stub, which programs are only linked with",
            format!(
                "Take {} out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, so that the driver's own \
                 library is found.",
                folder.display()
            ),
        ).coded(Code::DriverMisconfigured)),
        Some(code @ (COMPAT_NOT_SUPPORTED | SYSTEM_DRIVER_MISMATCH))
            if code == COMPAT_NOT_SUPPORTED || folder.ends_with("compat") =>
        {
            Some(failed(Code::DriverMismatch, "is from a compatibility package that does not suit this GPU or its kernel module",
                format!(
                    "Take {} out of the library path, or remove cuda-compat.",
                    folder.display()
                ),
            ))
        }
        Some(SYSTEM_NOT_READY) => Some(failed(Code::FabricManager, "waits for the fabric manager, which NVSwitches need",
            "Start nvidia-fabricmanager, in the driver's release.".into(),
        )),
        Some(SYSTEM_DRIVER_MISMATCH) => mismatch().or_else(|| {
            let cause = "has another version than the loaded kernel module";
            Some(failed(Code::DriverMismatch, cause, nvidia::MISMATCH_FIX.into()))
        }),
        // The driver answers like this to a list that names a GPU twice, which the inventory
        // explains.
        Some(INVALID_DEVICE) if settings.environment.get("CUDA_VISIBLE_DEVICES").is_some() => {
            Some(DriverProblem::no_devices())
        }
        // One image often serves the nodes with GPUs and those without.
        Some(UNKNOWN) if lacks_nvidia_gpus(&root) => Some(DriverProblem::no_devices()),
        code => mismatch().or_else(|| {
            let (cause, fix) = usual_cause(code?)?;
            Some(failed(Code::DriverFailed, cause, fix.into()))
        }),
    }
}

/// What usually lies behind a result of `cuInit` that the library's files do not explain.
fn usual_cause(code: i32) -> Option<(&'static str, &'static str)> {
    Some(match code {
        OUT_OF_MEMORY => (
            "cannot reserve its address space",
            "Lift the limit on virtual memory (`ulimit -v`). If there is none, reboot.",
        ),
        NOT_LICENSED => {
            ("has no licence for its virtual GPU", "Check nvidia-gridd and its server.")
        }
        OPERATING_SYSTEM => (
            "was refused a call by the system",
            "Look for a sandbox, a seccomp filter or a security module that confines this process.",
        ),
        code if MPS_FAILURES.contains(&code) => (
            "cannot use the Multi-Process Service",
            "Read the logs of nvidia-cuda-mps-control and restart it, or unset \
             CUDA_MPS_PIPE_DIRECTORY.",
        ),
        NOT_INITIALIZED | UNKNOWN => (
            "cannot start its kernel modules or one of the cards",
            "See whether `nvidia-smi` shows every card. If it does, reload nvidia_uvm; if not, \
             reboot.",
        ),
        _ => return None,
    })
}

fn lacks_nvidia_gpus(root: &Sysroot) -> bool {
    pci::is_visible(root) && pci::gpus(root).iter().all(|gpu| gpu.vendor != Vendor::Nvidia)
}

fn outside_the_search_path(folder: &Path) -> DriverProblem {
    let folder = shell::quote(folder);
    DriverProblem::new(
        DriverStatus::NoDevices,
        "is in a folder that the dynamic linker does not search",
        Fix::with_command(
            "Add the folder to /etc/ld.so.conf.d and run ldconfig, or for this shell:",
            format!("export LD_LIBRARY_PATH={folder}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"),
        ),
    )
    .coded(Code::DriverMisconfigured)
}

/// The cause for a library that is absent, although the user has asked for CUDA.
pub(super) fn missing_library(survey: &Survey, settings: &Settings) -> Option<Cause> {
    if !survey.drivers.is_empty() || !settings.apis.contains(&Api::Cuda) {
        return None;
    }
    let summary = format!("{LIBRARY_NAME} is not installed");
    let finding = match nvidia::withheld_libraries(settings) {
        Some((cause, fix)) => {
            Finding::warning(Code::LibrariesWithheld, format!("{summary}: {cause}"), fix)
        }
        None => Finding::warning(
            Code::CudaAbsent,
            summary,
            format!("Install {PACKAGE}. In a container, pass the GPU in (`docker --gpus all`)."),
        ),
    };
    Some(Cause::new(finding, Reach::Vendor(Vendor::Nvidia)))
}
