//! Checks that an OpenCL loader is installed, and says which one is in use.

use starpu_machine::api::Api;
use starpu_machine::finding::{Check, Finding};
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;

/// These variables change which loader is used, or where it looks for drivers.
const REDIRECTING_VARIABLES: [&str; 4] =
    ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "OPENCL_DYLIB_PATH"];

pub(super) fn check(machine: &Machine, settings: &Settings) -> Option<Finding> {
    let Some(path) = machine.loader(Api::OpenCl) else { return missing_loader(machine) };
    let mut summary = format!("The loader is {path}");
    let redirects = settings.environment.assignments(&REDIRECTING_VARIABLES);
    if !redirects.is_empty() {
        summary += &format!(", with {}", redirects.join(", "));
    }
    Some(Finding::ok(Check::Loader, summary))
}

/// Returns nothing if the inventory has already said that the loader is missing.
fn missing_loader(machine: &Machine) -> Option<Finding> {
    if machine.findings.iter().any(|finding| finding.check == Check::Loader) {
        return None;
    }
    Some(Finding::error(
        Check::Loader,
        "There is no OpenCL loader (libOpenCL.so.1)",
        "Install one: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
    ))
}
