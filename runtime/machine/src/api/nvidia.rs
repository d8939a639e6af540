//! What is known of NVIDIA's driver, whichever API it is used through.

use std::path::Path;

use super::{DriverProblem, DriverStatus};
use crate::finding::Code;
use crate::helper::Variables;
use crate::settings::Settings;
use crate::topology::Sysroot;

pub(super) const MISMATCH_FIX: &str = "Reboot, or reload the nvidia modules, to finish the upgrade. \
                                       In a container, use the host's libraries instead of the \
                                       image's.";

/// A context gets eight channels to its GPU by default, and queues that share one wait for each
/// other.
const CHANNELS: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

/// Setting the channels up is half the time that a context takes to open, and most helpers never
/// have more than two queues at work.
pub(super) fn variables_to_start_fast() -> Variables {
    vec![(CHANNELS, Some("2".into()))]
}

/// For a helper whose queues must all run side by side.
pub fn variables_for_many_queues() -> Variables {
    vec![(CHANNELS, Some("8".into()))]
}

/// The release that the real name of a library's file ends in.
pub(super) fn release_of(library: &Path) -> Option<String> {
    let file = library.canonicalize().ok()?;
    let (_, release) = file.file_name()?.to_str()?.split_once(".so.")?;
    is_release(release).then(|| release.into())
}

/// The problem of a `library` that is of another release than the loaded kernel module, as it is
/// between an upgrade and the next boot. Ask only if the library shows no device, because some
/// pairs of releases do work together.
pub(super) fn version_mismatch(
    library: &Path,
    status: DriverStatus,
    root: &Sysroot,
) -> Option<DriverProblem> {
    let module = module_version(root)?;
    let library = release_of(library)?;
    if library == module {
        return None;
    }
    let cause = format!("is of release {library}, while the loaded kernel module is of {module}");
    Some(DriverProblem::new(status, cause, MISMATCH_FIX).coded(Code::DriverMismatch))
}

/// The cause and the fix, if NVIDIA's container runtime was told to leave out the libraries that
/// compute.
pub(super) fn withheld_libraries(settings: &Settings) -> Option<(String, &'static str)> {
    let granted = settings.environment.get("NVIDIA_DRIVER_CAPABILITIES")?.to_string_lossy();
    granted.split(',').all(|capability| !["compute", "all"].contains(&capability)).then(|| {
        (
            format!("with NVIDIA_DRIVER_CAPABILITIES={granted}, this container gets no library that computes"),
            "Start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
        )
    })
}

fn module_version(root: &Sysroot) -> Option<String> {
    ["/sys/module/nvidia/version", "/proc/driver/nvidia/version"].into_iter().find_map(|file| {
        let text = std::fs::read_to_string(root.join(file)).ok()?;
        text.split_whitespace().find(|word| is_release(word)).map(Into::into)
    })
}

/// A release is written like `570.86.15`. A library's name may end in `1` or `1.0.0` instead.
fn is_release(word: &str) -> bool {
    word.split_once('.').is_some_and(|(major, _)| major.len() == 3 && major.parse::<u16>().is_ok())
}
