//! Says which OpenCL loader is in use.

use starpu_machine::api::{Api, DriverStatus};
use starpu_machine::finding::{Code, Finding};
use starpu_machine::inventory::Machine;
use starpu_machine::settings::Settings;

/// These variables change which loader is used, or where it looks for drivers.
const REDIRECTING_VARIABLES: [&str; 4] =
    ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_VENDOR_PATH", "OPENCL_DYLIB_PATH"];

/// Returns nothing if the inventory has found the loader missing or broken.
pub(super) fn check(machine: &Machine, settings: &Settings) -> Option<Finding> {
    let is_bad = machine.drivers.iter().any(|driver| driver.status == DriverStatus::BadLoader);
    let path = machine.loader(Api::OpenCl).filter(|_| !is_bad)?;
    let mut summary = format!("The loader is {path}");
    let redirects = settings.environment.assignments(&REDIRECTING_VARIABLES);
    if !redirects.is_empty() {
        summary += &format!(", with {}", redirects.join(", "));
    }
    Some(Finding::ok(Code::LoaderFound, summary))
}
