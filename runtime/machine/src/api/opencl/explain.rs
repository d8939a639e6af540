//! Says why an OpenCL driver is missing or unusable, and how to mend that.

use std::path::Path;

use super::bad_loader;
use super::loader::Loader;
use super::registry::{
    self, FILENAMES_VARIABLE, Flaw, ICD_FLAG, Registration, UnusableValue, VENDOR_PATH_VARIABLE,
    VENDORS_VARIABLE,
};
use crate::api::{Cause, Driver, DriverProblem, DriverStatus, Reach, Survey, Unregistered};
use crate::finding::{Code, Finding, Fix, Severity};
use crate::settings::Settings;
use crate::shell;
use crate::topology::pci::Vendor;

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
pub(super) fn registration(survey: &Survey, settings: &Settings) -> Vec<Cause> {
    let vendors = registry::vendors_path(settings);
    let has_drivers = !survey.drivers.is_empty();
    if let Some(finding) = unusable_variable(survey, settings) {
        return vec![Cause::new(finding, Reach::EveryGpu)];
    }
    if !has_drivers && let Some(finding) = redirected_to_nothing(&vendors, settings) {
        return vec![Cause::new(finding, Reach::EveryGpu)];
    }
    let mut causes = Vec::from_iter(ignored_vendor_path(settings));
    causes.extend(ignored_filenames(settings));
    if !has_drivers && survey.unregistered.is_empty() {
        let finding = Finding::warning(
            Code::OpenclAbsent,
            format!("No OpenCL driver is registered in {}", vendors.display()),
            "Install your GPU's OpenCL driver, or PoCL (pocl-opencl-icd) for the CPU.",
        );
        causes.push(Cause::new(finding, Reach::NoGpu).unless_explained());
    }
    if !has_drivers && Loader::find().is_none() {
        let finding = bad_loader::missing().into_finding();
        causes.push(Cause::new(finding.with_severity(Severity::Warning), Reach::NoGpu));
    }
    let folder = if vendors.is_dir() {
        vendors.components().as_path().display().to_string()
    } else {
        Loader::default_vendors_folder().into()
    };
    let explain = |library: &&Unregistered| unregistered(library, &folder, survey, settings);
    causes.extend(survey.unregistered.iter().map(explain));
    causes
}

/// The finding for a value of `OCL_ICD_VENDORS` that only another loader would understand. It is
/// only a warning if the drivers that other means name have devices.
fn unusable_variable(survey: &Survey, settings: &Settings) -> Option<Finding> {
    let value = settings.environment.raw(VENDORS_VARIABLE)?;
    let (rule, fix) = match UnusableValue::find(settings)? {
        UnusableValue::Empty => (
            "takes an empty value for a folder's name",
            Fix::with_command("Unset it:", format!("unset {VENDORS_VARIABLE}")),
        ),
        UnusableValue::NotAFolder => (
            "takes only a folder there",
            Fix::from(format!(
                "Name a folder of .icd files, with a final slash, or list libraries in \
                 {FILENAMES_VARIABLE}."
            )),
        ),
        UnusableValue::NoFinalSlash => (
            "puts no slash between that folder and its files",
            Fix::with_command(
                "End the value with a slash:",
                format!("export {VENDORS_VARIABLE}={}", shell::quote(Path::new(value).join(""))),
            ),
        ),
    };
    let summary = format!(
        "Programs find no driver through {VENDORS_VARIABLE}={}: the loader {} {rule}",
        value.display(),
        Loader::find()?.path
    );
    let severity = if survey.has_devices { Severity::Warning } else { Severity::Error };
    Some(Finding::note(Code::LoaderVariable, summary, fix).with_severity(severity))
}

fn ignored_filenames(settings: &Settings) -> Option<Cause> {
    let loader = Loader::find().filter(|_| Loader::ignores_filenames(settings))?;
    let finding = Finding::warning(
        Code::LoaderVariable,
        format!("The loader {} ignores {FILENAMES_VARIABLE}", loader.path),
        "Name each of its libraries in an .icd file of the vendors folder, or give it to --icd.",
    );
    Some(Cause::new(finding, Reach::Unknown).only_for_a_gpu())
}

fn ignored_vendor_path(settings: &Settings) -> Option<Cause> {
    let folder = Path::new(settings.environment.get(VENDOR_PATH_VARIABLE)?);
    if !Loader::is_from_khronos() || settings.environment.raw(VENDORS_VARIABLE).is_some() {
        return None;
    }
    let finding = Finding::warning(
        Code::LoaderVariable,
        format!("The loader {} ignores {VENDOR_PATH_VARIABLE}", Loader::find()?.path),
        Fix::with_command(
            "Name the folder in the variable that it reads:",
            format!("export {VENDORS_VARIABLE}={}", shell::quote(folder.join(""))),
        ),
    );
    Some(Cause::new(finding, Reach::Unknown))
}

/// The finding for a variable that sends the loader to a path that does not exist.
fn redirected_to_nothing(vendors: &Path, settings: &Settings) -> Option<Finding> {
    let names_it = |name: &&str| settings.environment.get(name) == Some(vendors.as_os_str());
    let variable = [VENDORS_VARIABLE, VENDOR_PATH_VARIABLE].into_iter().find(names_it)?;
    let summary = format!(
        "{variable}={} names a path that does not exist, so no driver is loaded",
        vendors.display()
    );
    (!vendors.exists())
        .then(|| Finding::error(Code::LoaderVariable, summary, "Correct or unset the variable."))
}

/// The cause for a library that no `.icd` file in `folder` names. It becomes an error if a GPU has
/// no device for want of it.
fn unregistered(
    library: &Unregistered,
    folder: &str,
    survey: &Survey,
    settings: &Settings,
) -> Cause {
    let mut summary = format!(
        "{} is installed but unregistered: no .icd file in {folder} names it",
        library.path
    );
    if Loader::ignores_filenames(settings) {
        summary += ", and this loader ignores OCL_ICD_FILENAMES";
    }
    let finding =
        Finding::warning(Code::DriverUnregistered, summary, registering_fix(library, folder));
    let cause = Cause::new(finding, library.vendor.map_or(Reach::NoGpu, Reach::Vendor));
    // People set this variable precisely in order to leave drivers out.
    let is_left_out_on_purpose =
        settings.environment.get(VENDORS_VARIABLE).is_some() && survey.has_devices;
    if is_left_out_on_purpose { cause.only_for_a_gpu() } else { cause }
}

fn registering_fix(library: &Unregistered, folder: &str) -> Fix {
    let file = format!("{folder}/{}.icd", library.icd_name);
    let mut command = shell::write_as_root(&library.path, file);
    if !Path::new(folder).is_dir() {
        command = format!("sudo mkdir -p {} && {command}", shell::quote(folder));
    }
    Fix::with_command("Give its path to --icd, or register it for every program:", command)
}
