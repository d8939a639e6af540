//! What is wrong with an installation of NVIDIA's driver, whichever API it is used through.

use std::path::Path;

use super::{DriverProblem, DriverStatus};
use crate::settings::Settings;
use crate::topology::Sysroot;

/// The problem of a `library` that is of another release than the loaded kernel module, as it is
/// between an upgrade and the next boot. Ask only if the library shows no device, because some
/// pairs of releases do work together.
pub(super) fn version_mismatch(
    library: &Path,
    status: DriverStatus,
    root: &Sysroot,
) -> Option<DriverProblem> {
    let module = module_version(root)?;
    let file = library.canonicalize().ok()?;
    let (_, library) = file.file_name()?.to_str()?.split_once(".so.")?;
    if !is_release(library) || library == module {
        return None;
    }
    let cause = format!("is of release {library}, while the loaded kernel module is of {module}");
    let fix = "Reboot, or reload the nvidia modules, to finish the upgrade. In a container, use \
               the host's libraries instead of the image's.";
    Some(DriverProblem::new(status, cause, fix))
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
