//! Says why an OpenCL driver is missing or unusable, and how to mend that.

use std::path::Path;

use super::loader::Loader;
use super::registry::{
    self, FILENAMES_VARIABLE, Flaw, ICD_FLAG, Registration, VENDOR_PATH_VARIABLE, VENDORS_VARIABLE,
};
use crate::api::{Driver, DriverProblem, DriverStatus, Survey, Unregistered};
use crate::finding::{Check, Finding, Fix};
use crate::settings::Settings;
use crate::shell;
use crate::topology::pci::Vendor;

pub(super) fn missing_loader() -> Option<DriverProblem> {
    if Loader::find().is_some() {
        return None;
    }
    Some(DriverProblem::new(
        DriverStatus::NoLoader,
        "cannot be used: there is no OpenCL loader (libOpenCL.so.1)",
        "Install one: ocl-icd-libopencl1 on Debian and Ubuntu, ocl-icd elsewhere.",
    ))
}

pub(super) fn driver_package(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "NVIDIA's OpenCL driver (nvidia-opencl-icd)",
        Vendor::Amd => "ROCm's OpenCL runtime (rocm-opencl-runtime)",
        Vendor::Intel => "Intel's compute runtime (intel-opencl-icd)",
        Vendor::Other => "its vendor's OpenCL driver",
    }
}

/// The problem of a driver whose `.icd` file has a flaw.
pub(super) fn flawed_file(driver: &Driver, flaw: &Flaw) -> DriverProblem {
    let file = shell::quote(&driver.source);
    let (cause, fix) = match flaw {
        Flaw::Empty => ("is empty".into(), driver.reinstall_fix()),
        Flaw::Unreadable(error) => (
            format!("cannot be read: {error}"),
            Fix::with_command("Make it readable:", format!("sudo chmod a+r -- {file}")),
        ),
        Flaw::NotAFile(error) => (
            format!("cannot be read: {error}"),
            Fix::with_command("Remove it:", format!("sudo rm -d -- {file}")),
        ),
        Flaw::StrayCharacters => (
            "is skipped by loaders: its file has CRLF line ends or other stray characters".into(),
            Fix::with_command(
                "Write the file again:",
                shell::write_as_root(&driver.library, &driver.source),
            ),
        ),
    };
    DriverProblem::new(DriverStatus::BadIcdFile, cause, fix)
}

/// The problem of a driver that `first`, one of `all` the registrations, has named already.
pub(super) fn duplicate(
    driver: &Driver,
    first: &Registration,
    all: &[Registration],
) -> DriverProblem {
    let problem = DriverProblem::new(
        DriverStatus::Duplicate,
        format!("is registered twice, first by {}", first.source),
        format!("Remove {}: other programs may count each device twice.", driver.source),
    );
    // Naming a registered driver again, with the flag or the variable, leaves no file to remove.
    let uses_variable = all.iter().any(|registration| registration.source == FILENAMES_VARIABLE);
    if driver.source == ICD_FLAG || uses_variable { problem.harmless() } else { problem }
}

/// What is wrong with the registrations as a whole.
pub(super) fn registration(survey: &Survey, settings: &Settings) -> Vec<Finding> {
    let vendors = registry::vendors_path(settings);
    if !survey.has_drivers {
        if let Some(finding) = redirected_to_nothing(&vendors, settings) {
            return vec![finding];
        }
        if survey.unregistered.is_empty() {
            return vec![Finding::warning(
                Check::Registration,
                format!("No OpenCL driver is registered in {}", vendors.display()),
                "Install your GPU's OpenCL driver, or PoCL (pocl-opencl-icd) for the CPU.",
            )];
        }
    }
    let folder = if vendors.is_dir() {
        vendors.display().to_string()
    } else {
        Loader::default_vendors_folder().into()
    };
    let explain = |library: &&Unregistered| unregistered(library, &folder, survey, settings);
    survey.unregistered.iter().filter_map(explain).collect()
}

/// The finding for a variable that sends the loader to a path that does not exist.
fn redirected_to_nothing(vendors: &Path, settings: &Settings) -> Option<Finding> {
    if vendors.exists() {
        return None;
    }
    let assignments = settings.environment.assignments(&[VENDORS_VARIABLE, VENDOR_PATH_VARIABLE]);
    let has_value = |assignment: &&String| !assignment.ends_with('=');
    let assignment = assignments.iter().find(has_value)?;
    Some(Finding::error(
        Check::Loader,
        format!("{assignment} names a path that does not exist, so no driver is loaded"),
        "Correct or unset the variable.",
    ))
}

/// The finding for a library that no `.icd` file in `folder` names. It is an error only if a GPU
/// has no device for want of it.
fn unregistered(
    library: &Unregistered,
    folder: &str,
    survey: &Survey,
    settings: &Settings,
) -> Option<Finding> {
    let mut summary = format!(
        "{} is installed but unregistered: no .icd file in {folder} names it",
        library.path
    );
    if Loader::ignores_filenames(settings) {
        summary += ", and this loader ignores OCL_ICD_FILENAMES";
    }
    let fix = registering_fix(library, folder);
    let is_needed = survey.missing_gpus.iter().any(|gpu| Some(gpu.vendor) == library.vendor);
    // People set this variable precisely in order to leave drivers out.
    let is_left_out_on_purpose =
        settings.environment.get(VENDORS_VARIABLE).is_some() && survey.has_devices;
    if is_needed {
        Some(Finding::error(Check::Registration, summary, fix))
    } else if is_left_out_on_purpose {
        None
    } else {
        Some(Finding::warning(Check::Registration, summary, fix))
    }
}

fn registering_fix(library: &Unregistered, folder: &str) -> Fix {
    let file = format!("{folder}/{}.icd", library.icd_name);
    let mut command = shell::write_as_root(&library.path, file);
    if !Path::new(folder).is_dir() {
        command = format!("sudo mkdir -p {} && {command}", shell::quote(folder));
    }
    Fix::with_command("Give its path to --icd, or register it for every program:", command)
}
